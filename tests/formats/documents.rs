//! The readers and writers, through the library.

use kkvars::format::{
    parse_data, parse_facts, parse_json, parse_toml, parse_yaml, write_json, write_yaml,
};
use kkvars::value::{Kind, Source};
use kkvars::{ErrorKind, Limits, Map, Result, Value};
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use crate::common::{Outcome, Project, tool};

type Reader = fn(&str, Source, &Limits) -> Result<Value>;

fn read(reader: Reader, text: &str) -> Result<Value> {
    reader(text, Source::named("input"), &Limits::default())
}

fn random_text(rng: &mut StdRng, pieces: &[&str], most: usize) -> String {
    (0..rng.random_range(0..=most)).map(|_| *pieces.choose(rng).unwrap()).collect()
}

const NUMBER_PIECES: &[&str] = &[
    "0",
    "1",
    "7",
    "9",
    "12",
    "60",
    "99999999999999999999",
    "_",
    ":",
    ".",
    "-",
    "+",
    "e",
    "E+",
    "e-",
    "0x",
    "0b",
    "0o",
    "f",
    "inf",
    "NaN",
    "2020-02-29",
    "2021-2-3",
    "T",
    " ",
    "10:20:30",
    "Z",
    "yes",
    "Off",
    "null",
    "~",
    "=",
    "y",
];

const TEXT_PIECES: &[&str] = &[
    "a",
    "word and more words ",
    " ",
    "\n",
    "\t",
    "\r",
    ": ",
    " #",
    "- ",
    "'",
    "\"",
    "\\",
    "é",
    "日",
    "😀",
    "\u{85}",
    "\u{a0}",
    "\u{2028}",
    "\u{feff}",
    "\0",
    "\u{7f}",
    "[",
    "}",
    ",",
    "?",
    "*",
    "!",
    "|",
    "%",
    "---",
    "...",
    "<<",
    "{{",
];

fn random_value(rng: &mut StdRng, depth: usize) -> Value {
    let size = 0..rng.random_range(0..4);
    match rng.random_range(0..if depth > 0 { 9 } else { 6 }) {
        0 => [Value::NULL, true.into(), (-7).into(), u128::MAX.into()].choose(rng).unwrap().clone(),
        1 => (*[0.1, -0.0, 1e16, 1.5e-7, 3.0, f64::INFINITY].choose(rng).unwrap()).into(),
        2 => random_text(rng, NUMBER_PIECES, 3).into(),
        3 => random_text(rng, &TEXT_PIECES[..4], 30).into(),
        4 | 5 => random_text(rng, TEXT_PIECES, 5).into(),
        6 => size.map(|_| random_value(rng, depth - 1)).collect(),
        _ => size
            .map(|_| (random_value(rng, 0).to_string(), random_value(rng, depth - 1)))
            .collect::<Map>()
            .into(),
    }
}

/// What a Python expression makes of each `item` in `items`, with `None` where it raises.
fn ask_ansible(imports: &str, expression: &str, items: &Value) -> Vec<Option<String>> {
    let program = format!(
        "import json\n{imports}\n\
         def answer(item):\n  try: return {expression}\n  except Exception: return None\n\
         print(json.dumps([answer(item) for item in json.load(open('items.json'))]))"
    );
    let mut json = String::new();
    write_json(&mut json, items, 0);
    let project = Project::new(&[("items.json", &json)]);
    let output = project.command(tool("ansible-python")).args(["-c", &program]).output().unwrap();
    serde_json::from_value(Outcome::from(output).json()).unwrap()
}

#[test_with::executable(target/tools/bin/ansible-python)]
#[test]
fn plain_scalars_are_typed_as_ansible_types_them() {
    let mut rng = StdRng::seed_from_u64(1);
    let documents: Vec<String> =
        (0..4000).map(|_| format!("- x\n- {}", random_text(&mut rng, NUMBER_PIECES, 5))).collect();
    let imports = "from ansible.parsing.dataloader import DataLoader";
    let answers =
        ask_ansible(imports, "repr(DataLoader().load(item))", &documents.iter().collect());
    for (document, answer) in documents.iter().zip(answers) {
        assert_eq!(
            read(parse_data, document).ok().map(|value| value.to_string()),
            answer,
            "{document:?}"
        );
    }
}

#[test_with::executable(target/tools/bin/ansible-python)]
#[test]
fn key_values_split_as_ansible_splits_them() {
    let pieces = [
        "a", "b=", "=", " ", " ", "  ", "\n", "\"", "'", "\\", "\\n", "\\x41", "{{", "}}", "{%",
        "%}", "é",
    ];
    let mut rng = StdRng::seed_from_u64(2);
    let lines: Vec<String> = (0..4000).map(|_| random_text(&mut rng, &pieces, 9)).collect();
    let imports = "from ansible.parsing.splitter import parse_kv";
    let expression = "(lambda pairs: repr([pairs.pop('_raw_params', ''), pairs]))(parse_kv(item))";
    let answers = ask_ansible(imports, expression, &lines.iter().collect());
    for (line, answer) in lines.iter().zip(answers) {
        let parsed = kkvars::format::parse_key_values(line).ok();
        let shown = parsed.map(|parsed| {
            Value::from(vec![parsed.free_form.into(), parsed.pairs.into()]).to_string()
        });
        assert_eq!(shown, answer, "{line:?}");
    }
}

#[test_with::executable(target/tools/bin/ansible-python)]
#[test]
fn filters_write_the_bytes_that_ansible_writes() {
    let mut rng = StdRng::seed_from_u64(3);
    let items: Value = (0..600).map(|_| random_value(&mut rng, 3)).collect();
    let imports = "from ansible.plugins.filter.core import *";
    let expression = "'|'.join([to_yaml(item), to_nice_yaml(item, indent=3, width=30), to_yaml(item, default_style='|'), \
                      to_yaml(item, default_style='>', sort_keys=False), to_json(item), to_nice_json(item, ensure_ascii=False)])";
    let answers = ask_ansible(imports, expression, &items);
    let template = "{% set all = [] %}{% for item in lookup('file', 'items.json') | from_json %}{% set _ = all.append([\
        item | to_yaml, item | to_nice_yaml(indent=3, width=30), item | to_yaml(default_style='|'), \
        item | to_yaml(default_style='>', sort_keys=false), item | to_json, item | to_nice_json(ensure_ascii=false)\
        ] | join('|')) %}{% endfor %}{{ all | to_json }}";
    let mut json = String::new();
    write_json(&mut json, &items, 0);
    let project = Project::new(&[("items.json", &json), ("all.j2", template)]);
    let written: Vec<Option<String>> =
        serde_json::from_value(project.kkvars("render h all.j2 -i h,").json()).unwrap();
    assert_eq!(written.len(), answers.len());
    for ((item, written), answer) in items.children().zip(written).zip(answers) {
        assert_eq!(written, answer, "{item:?}");
    }
}

#[test]
fn output_reads_back_equal() {
    let mut rng = StdRng::seed_from_u64(4);
    for _ in 0..3000 {
        let value = random_value(&mut rng, 3);
        let (mut yaml, mut json) = (String::new(), String::new());
        write_yaml(&mut yaml, &value);
        write_json(&mut json, &value, 0);
        assert_eq!(read(parse_yaml, &yaml).unwrap().into_plain(), value, "{yaml}");
        assert_eq!(read(parse_json, &json).unwrap().into_plain(), value, "{json}");
        if !yaml.contains(&u128::MAX.to_string()) {
            let as_yaml_1_2: serde_yaml::Value = serde_yaml::from_str(&yaml).unwrap();
            assert_eq!(Value::from(as_yaml_1_2).into_plain(), value, "{yaml}");
        }
    }
}

#[test]
fn merge_keys_and_tags_follow_ansible() {
    for (text, expected) in [
        (
            "[&x {p: 1, q: 1}, &y {q: 2, r: 2}, {z: 0, p: 9, <<: [*x, *y]}]",
            "{'q': 1, 'r': 2, 'p': 9, 'z': 0}",
        ),
        ("[&x {q: 1}, &y {q: 2}, {<<: *x, <<: *y}]", "{'q': 2}"),
        ("[{'<<': 1, =: 2}]", "{'<<': 1, '=': 2}"),
        (
            "[[!!str 12, !!int '0x1f', !!float 1, !unsafe '12', !!binary aGk=]]",
            "['12', 31, 1.0, 12, b'hi']",
        ),
        ("[!!omap [x: 1, y: 2]]", "[('x', 1), ('y', 2)]"),
    ] {
        assert_eq!(
            read(parse_yaml, text).unwrap().children().last().unwrap().to_string(),
            expected
        );
    }
    for text in [
        "!foo x",
        "a: =",
        "&x [*x]",
        "[&x 1, &x 2]",
        "*x",
        "{<<: 1}",
        "a: {{ b }}",
        "a\n---\nb",
        "2020-13-45",
    ] {
        assert_eq!(read(parse_yaml, text).unwrap_err().kind(), ErrorKind::Syntax, "{text}");
    }
}

#[test]
fn only_trusted_values_are_templates() {
    let yaml =
        read(parse_yaml, "{'{{ key }}': ['{{ a }}', !unsafe '{{ a }}', !unsafe {b: '{{ a }}'}]}")
            .unwrap();
    let pending: Vec<_> =
        yaml.get("{{ key }}").unwrap().children().map(Value::is_pending).collect();
    assert_eq!(pending, [true, false, false]);
    let json = read(
        parse_json,
        r#"["{{ a }}", {"__ansible_unsafe": "{{ a }}"}, {"__ansible_vault": "v"}]"#,
    )
    .unwrap();
    let kinds: Vec<_> = json.children().map(Value::kind).collect();
    assert!(matches!(kinds[..], [Kind::Template(_), Kind::Str(_), Kind::Vault(_)]), "{kinds:?}");
}

#[test]
fn keys_know_their_line_and_the_last_duplicate_wins() {
    let readers: [(Reader, &str); 3] = [
        (parse_yaml, "a: 1\nb: 2\na: 3\n"),
        (parse_json, "{\"a\": 1,\n\"b\": 2,\n\"a\": 3}"),
        (parse_toml, "\nb = 2\na = 3\n"),
    ];
    for (reader, text) in readers {
        let document = read(reader, text).unwrap();
        let (key, value) = document.as_map().unwrap().entry("a").unwrap();
        assert_eq!(
            (key.origin().line(), value.origin().line(), value.as_i64()),
            (Some(3), Some(3), Some(3)),
            "{text}"
        );
    }
}

#[test]
fn syntax_errors_name_their_line() {
    let readers: [(Reader, &str); 4] = [
        (parse_yaml, "a: 1\nb: c: d\n"),
        (parse_yaml, "a: 1\nb: \u{7}\n"),
        (parse_json, "[1,\n 01]"),
        (parse_toml, "a = 1\nb = \n"),
    ];
    for (reader, text) in readers {
        assert_eq!(read(reader, text).unwrap_err().origin().line(), Some(2), "{text}");
    }
}

#[test]
fn documents_past_a_limit_are_refused() {
    let chain = |link: fn(usize) -> String, links| {
        "- &a0 [x]\n".to_owned() + &(1..links).map(link).collect::<String>()
    };
    for (text, limit) in [
        ("[".repeat(1_000_000), "nesting"),
        ("{a: ".repeat(200_000), "nesting"),
        ("- ".repeat(200_000), "nesting"),
        (chain(|n| format!("- &a{n} [*a{}]\n", n - 1), 1000), "nesting"),
        (chain(|n| format!("- &a{n} [*a{0}, *a{0}, *a{0}]\n", n - 1), 100), "aliases"),
    ] {
        let error = read(parse_data, &text).unwrap_err();
        assert!(error.kind() == ErrorKind::Limit && error.message().contains(limit), "{error}");
    }
}

#[test_with::executable(target/tools/bin/ansible-playbook)]
#[test]
fn a_real_fact_cache_is_read_as_plain_text() {
    let playbook = tool("ansible-playbook");
    let play = "- hosts: all\n  gather_facts: false\n  tasks:\n  - set_fact:\n      cacheable: true\n      \
                fact: {list: [1, 2.5, true, ~], day: 2020-01-02, text: !unsafe '{{ a }}'}\n";
    let project = Project::new(&[("site.yml", play)]);
    let mut command = project.command(playbook);
    command.env("ANSIBLE_CACHE_PLUGIN", "jsonfile").env("ANSIBLE_CACHE_PLUGIN_CONNECTION", "cache");
    Outcome::from(command.args(["-i", "h,", "-c", "local", "site.yml"]).output().unwrap())
        .success();
    let facts =
        parse_facts(&project.read("cache/s1_h"), Source::named("h"), &Limits::default()).unwrap();
    let expected = "fact: {list: [1, 2.5, true, ~], day: 2020-01-02, text: !unsafe '{{ a }}'}";
    assert_eq!(Value::from(facts), read(parse_yaml, expected).unwrap());
}
