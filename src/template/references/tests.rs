use super::*;

fn references(source: &str, form: Form) -> References {
    Template::references(source, form, &Loader::default()).unwrap()
}

/// Each read as `name.key`, with `?` for what is computed, and with its guard.
fn variables(source: &str, form: Form) -> Vec<String> {
    let mut lines = Vec::new();
    for read in references(source, form).variables {
        let mut line = String::from(if read.through_hostvars { "hostvars:" } else { "" });
        line += read.name.text().unwrap_or("?");
        for key in &read.keys {
            line += &match key {
                Some(Step::Key(key)) => format!(".{key}"),
                Some(Step::Index(index)) => format!("[{index}]"),
                None => ".?".to_owned(),
            };
        }
        if let Some(guard) = read.guard {
            line += &format!(" {guard:?}");
        }
        lines.push(line);
    }
    lines
}

#[track_caller]
fn assert_reads(source: &str, expected: &[&str]) {
    assert_eq!(variables(source, Form::Inline), expected, "{source}");
}

#[test]
fn paths_are_followed_through_keys_indexes_and_get() {
    assert_reads("{{ a.b['c'][0].1[-1] }}", &["a.b.c[0][1][-1]"]);
    assert_reads("{{ facts[nic].features }}", &["facts.?.features", "nic"]);
    assert_reads("{{ a.get('b', other).c }} {{ d.e.split(',') }}", &["a.b.c", "other", "d.e"]);
    assert_reads(
        "{{ range(n) }} {{ namespace }} {{ omit }} {{ dict(k=v) }}",
        &["n", "namespace", "v"],
    );
}

#[test]
fn text_that_only_looks_like_a_name_is_none() {
    assert_reads("a {# {{ b }} #} {% raw %}{{ c }}{% endraw %} {{ '{{ d }}' ~ e }}", &["e"]);
}

#[test]
fn locals_are_no_variables() {
    assert_reads("{% set a = a + 1 %}{{ a }}", &["a"]);
    assert_reads(
        "{% for k, v in m.items() if v %}{{ k }}{{ loop.index }}{% endfor %}{{ k }}",
        &["m", "k"],
    );
    assert_reads(
        "{% if c %}{% set a = 1 %}{% set b = 1 %}{% else %}{% set b = 2 %}{% endif %}{{ a }}{{ b }}",
        &["c", "a"],
    );
    assert_reads(
        "{% macro m(x, y=z) %}{{ x }}{{ late }}{{ w }}{% endmacro %}{% set late = 1 %}{{ m(1) }}",
        &["z", "w"],
    );
    assert_reads(
        "{% from 'f' import a as b %}{% import 'g' as g %}{{ a }}{{ b }}{{ g.h }}",
        &["a"],
    );
    assert_reads("{% with a = b %}{{ a }}{% endwith %}{{ a }}", &["b", "a"]);
}

#[test]
fn guards_are_told_apart() {
    assert_reads("{{ a.b | lower | default(c) }}", &["a.b Default", "c"]);
    assert_reads("{{ a[k] | d(1) }} {{ b | mandatory | d(1) }}", &["a.? Default", "k", "b"]);
    assert_reads("{{ a is defined and a.b }} {{ a }}", &["a Test", "a.b Branch", "a"]);
    assert_reads(
        "{% if a is not defined %}{{ a }}{% else %}{{ a }}{% endif %}",
        &["a Test", "a", "a Branch"],
    );
    assert_reads("{{ a if a | default(false) | bool else b }}", &["a Branch", "a Default", "b"]);
    assert_reads("{{ a if a | default(true) }}", &["a", "a Default"]);
    assert_reads(
        "{{ 'a' in vars and a }} {{ vars.get('b') }}",
        &["a Test", "a Branch", "b Default"],
    );
}

#[test]
fn names_are_found_through_hostvars_vars_and_lookups() {
    assert_reads(
        "{{ hostvars[h].a.b }} {{ hostvars.web['c'] }}",
        &["h", "hostvars:a.b", "hostvars:c"],
    );
    assert_reads("{{ g | map('extract', hostvars, ['a', 'b']) }}", &["g", "hostvars:a.b"]);
    assert_reads("{{ g | map('extract', hostvars) }}", &["g", "hostvars:?"]);
    assert_reads("{% for h in hostvars %}{{ hostvars[h] }}{% endfor %}", &["hostvars:?"]);
    assert_reads(
        "{{ lookup('vars', 'a', default=1) }} {{ vars['x_' ~ b] }}",
        &["a Default", "?", "b"],
    );
    assert_reads("{{ q('ansible.builtin.varnames', '^x') }}", &["?"]);
}

#[test]
fn a_condition_is_an_expression_whose_strings_are_templates() {
    assert_eq!(
        variables("a == '{{ b }}' and c in ['{{ d }}']", Form::Condition),
        ["a", "b", "c", "d"]
    );
    assert_eq!(variables("{{ a }}", Form::Condition), ["a"]);
    assert_eq!(variables("a == '{{ b }}'", Form::Expression), ["a"]);
}

#[test]
fn spans_are_bytes_of_the_text_as_written() {
    let source = "#jinja2: variable_start_string: '[[', variable_end_string: ']]'\r\né\r\n\
                  [[- größe.x ]]\r\n{% if vars . b\r\n %}[[ lookup('file', '{{ c }}/x') ]]{% endif %}\r\n";
    let found = references(source, Form::File);
    let names: Vec<_> =
        found.variables.iter().map(|read| &source[read.name.span.clone()]).collect();
    assert_eq!(names, ["größe", "b", "c"]);
    assert_eq!(&source[found.plugins[0].span.clone()], "lookup('file', '{{ c }}/x')");
}

#[test]
fn an_argument_stands_alone() {
    for argument in [
        "(a + b) | f",
        "a * (b + 1)",
        "((a)).b[0](1)",
        "a if b else (c)",
        "not a",
        "a not in b",
        "a is not none",
        "-(1)",
        "(1, 2)",
        "'a' 'b'",
        "{'k': [1.5]}",
    ] {
        let source = format!("{{{{ x | no.such.filter( {argument} , 1) }}}}");
        let found = references(&source, Form::Inline);
        assert_eq!(&source[found.plugins[0].name.span.clone()], "no.such.filter");
        assert_eq!(&source[found.plugins[0].arguments[0].span.clone()], argument);
    }
}

#[test]
fn plugins_come_with_their_constant_arguments() {
    let source = "{{ q(which, 'a' ~ 'b', k=[1]) | selectattr('x', 'match', p) | map('upper') }}";
    let found = references(source, Form::Inline);
    let names: Vec<_> = found.plugins.iter().map(|call| (call.kind, call.name.text())).collect();
    let expected = [
        (PluginKind::Lookup, None),
        (PluginKind::Filter, Some("selectattr")),
        (PluginKind::Test, Some("match")),
        (PluginKind::Filter, Some("map")),
        (PluginKind::Filter, Some("upper")),
    ];
    assert_eq!(names, expected);
    assert_eq!(found.plugins[0].arguments[0].text(), Some("ab"));
    assert_eq!(found.plugins[0].options[0].1.constant, Some(vec![Value::from(1)].into()));
    assert_eq!(found.plugins[2].arguments[0].parts, [Part::Expression("p".into())]);
}

#[test]
fn computed_names_are_split_into_parts() {
    let text = |text: &str| Part::Text(text.into());
    let expression = |source: &str| Part::Expression(source.into());
    let source = "a/{{ b | f }}{% for i in c %}{% include d + '/' + i ignore missing %}{% endfor %}\
                  {{ lookup('file', '{{ e }}.txt') }}{% extends 'base' %}";
    let found = references(source, Form::Inline);
    assert_eq!(found.output[..3], [text("a/"), expression("b | f"), Part::Unknown]);
    assert_eq!(found.files[0].name.parts, [expression("d"), text("/"), Part::Unknown]);
    assert!(found.files[0].is_optional);
    assert_eq!(found.files[1].name.text(), Some("base"));
    assert_eq!(found.plugins[1].arguments[0].parts, [expression("e"), text(".txt")]);
}
