//! Variables files that are past a limit. The tests and the benchmark of refusals share them.

/// Each input's name, the limit that refuses it, and its text.
pub fn inputs() -> Vec<(&'static str, &'static str, String)> {
    let lines = |count: usize, line: &dyn Fn(usize) -> String| {
        (1..=count).map(line).collect::<Vec<_>>().join("\n")
    };
    let template = |text: &str| format!("x: \"{text}\"");
    let nested =
        |open: &str, close: &str| format!("{}1{}", open.repeat(100_000), close.repeat(100_000));
    let looping = |body: &str| {
        template(&format!(
            "{{% set n = namespace(v=[1]) %}}{{% for i in range(9999) %}}{body}{{% endfor %}}{{{{ n.v }}}}"
        ))
    };
    vec![
        ("deep YAML brackets", "nesting", format!("x: {}", nested("[", "]"))),
        ("deep JSON objects", "nesting", nested("{\"a\":", "}")),
        ("deep template brackets", "nesting", template(&format!("{{{{ {} }}}}", nested("(", ")")))),
        ("deep blocks", "nesting", template(&nested("{% if 1 %}", "{% endif %}"))),
        ("a chain of operators", "nesting", template(&format!("{{{{ {} }}}}", nested("-", "+1")))),
        (
            "a chain of elif",
            "nesting",
            template(&format!("{{% if 0 %}}{}{{% endif %}}", nested("{% elif 0 %}", ""))),
        ),
        (
            "aliases that multiply",
            "aliases",
            format!(
                "a0: &a0 [x, x]\n{}",
                lines(60, &|n| format!("a{n}: &a{n} [*a{0}, *a{0}, *a{0}]", n - 1))
            ),
        ),
        (
            "text that doubles",
            "value-size",
            format!(
                "a0: xx\n{}",
                lines(60, &|n| format!("a{n}: '{{{{ a{0} }}}}{{{{ a{0} }}}}'", n - 1))
            ),
        ),
        (
            "lists that double",
            "value-size",
            format!(
                "a0: xx\n{}",
                lines(60, &|n| format!("a{n}: ['{{{{ a{0} }}}}', '{{{{ a{0} }}}}']", n - 1))
            ),
        ),
        ("a list that doubles in a loop", "value-size", looping("{% set n.v = [n.v, n.v] %}")),
        ("a list that deepens in a loop", "nesting", looping("{% set n.v = [n.v] %}")),
        (
            "nested loops",
            "work",
            looping("{% for j in range(9999) %}{% for k in range(9999) %}{% endfor %}{% endfor %}"),
        ),
        (
            "a loop that feeds itself",
            "work",
            template("{% set l = [1] %}{% for i in l %}{{ l.append(1) }}{% endfor %}"),
        ),
        (
            "a macro that never ends",
            "template-depth",
            template("{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}"),
        ),
        (
            "a macro that forks",
            "work",
            template(
                "{% macro m(n) %}{% if n %}{{ m(n - 1) }}{{ m(n - 1) }}{% endif %}{% endmacro %}{{ m(99) }}",
            ),
        ),
        ("repeated text", "value-size", template("{{ 'ab' * 10**11 }}")),
        ("a huge range", "value-size", template("{{ range(10**12) | list }}")),
        ("a huge power", "value-size", template("{{ 9 ** (9 ** 12) }}")),
        ("backtracking", "backtracking", template("{{ ('a' * 60) is match('(a*)*(?=b)') }}")),
        (
            "a chain of 50,000 variables",
            "template-depth",
            lines(50_000, &|n| format!("v{n}: '{{{{ v{} }}}}'", n + 1)),
        ),
    ]
}
