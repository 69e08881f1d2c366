//! Corners of the rules, through the library.

use kkvars::merge::{Rules, deep};
use kkvars::{Map, Value};

use crate::{file, rules, yaml};

const PORTS: &str = "{path: a, merge: keyed, keys: [port, protocol]}";
const USERS: &str = "{path: a, merge: keyed}";
const UNION: &str = "{path: a, merge: union}";

#[test]
fn two_way_corners() {
    for (rule, base, patch, expected) in [
        (
            PORTS,
            "[{port: 1, protocol: T}, {port: 1}]",
            "[{port: 1, x: 1}]",
            "[{port: 1, protocol: T}, {port: 1, x: 1}]",
        ),
        (
            PORTS,
            "[{port: 1, x: 1}]",
            "[{port: 1, protocol: T}, {port: 1, protocol: U}]",
            "[{port: 1, x: 1, protocol: T}, {port: 1, protocol: U}]",
        ),
        (PORTS, "[{x: 1}]", "[{port: 1}]", "[{x: 1}, {port: 1}]"),
        (
            USERS,
            "[{name: 1}]",
            "[{name: '1'}, {name: true}]",
            "[{name: 1}, {name: '1'}, {name: true}]",
        ),
        (
            USERS,
            "[{name: a, x: 1}]",
            "[{name: a, $patch: delete}, {name: a, y: 1}]",
            "[{name: a, y: 1}]",
        ),
        (
            USERS,
            "null",
            "[{name: a, x: 1}, {name: a, y: {$patch: replace}}]",
            "[{name: a, x: 1, y: {}}]",
        ),
        (USERS, "[{name: a}]", "null", "null"),
        (UNION, "[1, {k: v}, 1]", "[{k: v}, 1.0, true]", "[1, {k: v}, 1.0, true]"),
        (
            "{path: 'a.**', merge: append}",
            "{x: [1], y: {z: [1], n: 1}}",
            "{y: {z: [2], n: 2}}",
            "{x: [1], y: {z: [1, 2], n: 2}}",
        ),
        ("{path: a.80, merge: append}", "{80: [a]}", "{80: [b]}", "{80: [a, b]}"),
        (
            "{path: a, merge: deep}",
            "[1]",
            "[{$patch: replace}, {k: {$patch: delete}, $ref: x}]",
            "[{$ref: x}]",
        ),
    ] {
        let merged =
            rules(rule).combine_variable("a", Some(&yaml(base)), &yaml(patch)).unwrap().unwrap();
        assert_eq!(merged.to_string(), yaml(expected).to_string(), "{base} + {patch}");
    }
}

#[test]
fn three_way_corners() {
    for (rule, old, live, new, expected) in [
        ("{path: a, merge: append}", "[x, y]", "[y, other, x, y]", "[y, z]", "[other, y, y, z]"),
        ("{path: a, merge: replace}", "{x: 1}", "{x: 1, other: 1}", "{y: 1, z: null}", "{y: 1}"),
        (UNION, "[1]", "[1.0, 1, true, 1.0]", "[true, 2, true]", "[1.0, true, 2]"),
        (PORTS, "[{x: 1}]", "[{port: 1}]", "[{port: 2}]", "[{port: 2}, {port: 1}]"),
        (UNION, "[a, b]", "[a, other, b, gone]", "[b, {$remove: gone}]", "[other, b]"),
        (
            PORTS,
            "[{port: 1}]",
            "[{port: 1, x: 1}]",
            "[{port: 1, protocol: U}, {port: 1}]",
            "[{port: 1, protocol: U}, {port: 1, x: 1}]",
        ),
        (
            PORTS,
            "[{port: 1, protocol: T}]",
            "[{port: 1, protocol: T}]",
            "[{port: 1, protocol: U}]",
            "[{port: 1, protocol: U}]",
        ),
        (
            USERS,
            "[]",
            "[{name: a, x: 1}, {name: b}]",
            "[{name: a, $patch: replace}, {name: b, $patch: delete}]",
            "[{name: a}]",
        ),
    ] {
        let [old, live, new, expected] =
            [old, live, new, expected].map(|text| yaml(&format!("a: {text}")));
        assert_eq!(
            rules(rule).three_way(&old, &live, &new).unwrap(),
            expected,
            "{old} {live} {new}"
        );
    }
}

#[test]
fn long_lists_merge_as_short_ones_do() {
    let number: fn(usize) -> Value = Value::from;
    let user = |name: usize| Map::from_iter([("name", name)]).into();
    for (rule, element) in [(UNION, number), (USERS, user)] {
        let document = |range: std::ops::Range<usize>| {
            Map::from_iter([("a", range.map(element).collect::<Value>())])
        };
        let [old, live, new] =
            [0..5_000, 0..20_000, 10_000..30_000].map(|range| document(range).into());
        assert!(rules(rule).combine(Some(&live), &new).unwrap() == document(0..30_000).into());
        assert!(
            rules(rule).three_way(&old, &live, &new).unwrap() == document(5_000..30_000).into()
        );
    }
}

#[test]
fn a_bad_patch_is_refused_with_its_line_and_path() {
    for (rule, base, patch, words) in [
        (
            PORTS,
            "[{port: 1, protocol: T}, {port: 1, protocol: U}]",
            "[{port: 1}]",
            "a[0]: the element with port 1 is ambiguous",
        ),
        (PORTS, "[]", "[{protocol: T}]", "a[0]: this element lacks the key 'port'"),
        (USERS, "[]", "[{name: a}, b]", "a[1]: the keyed rule needs a list of maps"),
        (USERS, "[]", "[{id: 1}]", "a[0]: no key can be inferred"),
        (USERS, "[]", "[{$remove: a}]", "a: $remove needs"),
        (UNION, "[]", "text", "a: the union rule needs a list, but this is text"),
        (
            UNION,
            "[]",
            "[{name: a, $patch: delete}]",
            "a: $patch: delete in an element needs a keyed rule",
        ),
        (UNION, "[]", "[{$remove: a, also: b}]", "a[0]: '$remove' must be the only key"),
        (UNION, "[]", "[{$remov: a}]", "a[0]: '$remov' is not a directive"),
        ("", "[a]", "[{$remove: a}]", "a: $remove needs"),
        ("", "{}", "{b.c: {$pacth: delete}}", "a[\"b.c\"]: '$pacth' is not a directive"),
        (
            "",
            "{}",
            "{$retainKeys: [a]}",
            "a: '$retainKeys' is a directive that kkvars does not support",
        ),
    ] {
        let patch = file("patch.yml", &format!("# A comment.\na: {patch}"));
        let error = rules(rule)
            .combine(Some(&yaml(&format!("a: {base}"))), &patch)
            .unwrap_err()
            .to_string();
        assert!(error.starts_with(&format!("patch.yml:2: {words}")), "{error}");
    }
}

#[test]
fn a_bad_rules_file_is_refused_with_its_line() {
    for (text, words) in [
        ("rule: []", "did you mean 'rules'"),
        ("nulls: drop", "keep, delete"),
        ("include: [pod]", "pod-spec, node-config"),
        ("rules: {path: a}", "must be a list"),
        ("rules: [{path: a}]", "'merge' is missing"),
        ("rules: [{merge: deep}]", "'path' is missing"),
        ("rules: [{path: 'a[0]', merge: deep}]", "'a[0]' is not a rule's path"),
        ("rules: [{path: a, merge: keyed, key: id}]", "did you mean 'keys'"),
        ("rules: [{path: a, merge: keyed, keys: []}]", "'keys' must be"),
        ("rules: [{path: a, merge: append, order: prepend}]", "'order' has no meaning"),
    ] {
        let error = Rules::parse(&file("kkvars.yml", &format!("limits: {{}}\n{text}")))
            .unwrap_err()
            .to_string();
        assert!(error.starts_with("kkvars.yml:2: ") && error.contains(words), "{error}");
    }
}

#[test]
fn only_a_literal_first_key_governs_a_variable() {
    let rules = rules(
        "{path: a.b, merge: union}, {path: '*.c', merge: union}, {path: '**.d', merge: union}",
    );
    assert_eq!(
        ["a", "b", "c", "d", "*"].map(|name| rules.governs(name)),
        [true, false, false, false, false]
    );
}

#[test]
fn each_leaf_keeps_its_origin() {
    let (base, patch) =
        (file("all.yml", "- name: a\n  uid: 1"), file("host.yml", "\n\n- name: a\n  shell: sh"));
    let merged = rules(USERS).combine_variable("a", Some(&base), &patch).unwrap().unwrap();
    let origins = ["uid", "shell"]
        .map(|key| merged.as_list().unwrap()[0].get(key).unwrap().origin().to_string());
    assert_eq!(origins, ["all.yml:2", "host.yml:4"]);
}

#[test]
fn what_was_merged_with_a_secret_stays_secret() {
    for (rule, secret, public) in [
        ("", "{k: hunter2}", "{x: 1}"),
        (UNION, "[hunter2]", "[x]"),
        (USERS, "[{name: hunter2}]", "[]"),
    ] {
        let (rules, secret, public) = (rules(rule), yaml(secret).secret_if(true), yaml(public));
        for (base, patch) in [(&secret, &public), (&public, &secret)] {
            let merged = [
                rules.combine_variable("a", Some(base), patch).unwrap().unwrap(),
                rules.stack_variable("a", base, patch).unwrap(),
                rules.three_way_variable("a", None, Some(base), patch).unwrap().unwrap(),
                deep(base, patch),
            ];
            assert!(!format!("{merged:?}").contains("hunter2"), "{merged:?}");
        }
    }
}

#[test]
fn an_error_never_quotes_a_secret() {
    let rules = rules("{path: 'a.*', merge: keyed}");
    let twice = "[{name: hunter2}, {name: hunter2}]";
    let base = yaml(&format!("{{x: {twice}, hunter2: {twice}}}"));
    for patch in [
        yaml("{hunter2: [{name: hunter2}]}").secret_if(true),
        yaml("{x: [{name: hunter2}]}").with_secret_leaves(),
        yaml("{$patch: hunter2}").secret_if(true),
        Value::from(Map::from_iter([(
            "x",
            yaml("[{name: a, hunter2: {$patch: hunter2}}]").secret_if(true),
        )])),
    ] {
        let error = rules.combine_variable("a", Some(&base), &patch).unwrap_err().to_string();
        assert!(!error.contains("hunter2"), "{error}");
    }
}
