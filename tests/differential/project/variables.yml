# The variables that generated templates read. Some are broken on purpose.
word: hello
empty: ""
padded: "  two words \t\n"
sentence: "The well-known quick--brown fox, it's said, jumps over (the) lazy dog. See a-b-c-d or x_1-y_2."
block: "first line\n  second line\n\nfourth\tline\r\nlast\n"
unicode: "Grüße ΣΊΣΥΦΟΣ ǆ ﬁn İı 日本語 ²٣ 🙂\u00a0x\u2028y"
quotes: "it's \"quoted\" \\ back"
control: "a\x00b\x1b[0m\x7f\x85"
html: "<p class='a'>x &amp; y &lt;z&gt; &copy &#65;&#x42;&#150;&nosuch;</p><!-- note --> <br/> 1 < 2"
links: "see (https://example.com/a_(b)), www.example.org. me@example.com <example.net> mailto:a@b.co ftp://h/x http://10.0.0.1:80/p"
unsafe: !unsafe "{{ word }}"
port: 8080
zero: 0
negative: -17
huge: 123456789012345678901234567890
ratio: 2.675
tiny: 1.0e-7
vast: 1.5e+300
infinite: .inf
yes_flag: yes
no_flag: false
nothing: null
day: 2024-02-29
moment: 2021-01-03 04:05:06
zoned: 2020-12-31T23:59:59.25+05:30
utc: 2001-09-09T01:46:40Z
binary: !!binary aGVsbG8g/wA=
numbers: [3, 1, 2, 10, -4, 1]
floats: [0.1, 2.5, -1.5, 3]
words: [pear, Apple, fig, apple, Éclair, "", "10", "9"]
mixed: [1, a, null, true, 2.0, [], {}]
nested: [[1, 2], [3, [4, null, [5]]], [], 6]
pairs: [[b, 1], [a, 2], [c, 0]]
no_items: []
no_keys: {}
settings: {name: web, Port: 80, debug: false, tags: [a, b], limits: {cpu: 2, memory: 1Gi}, note: null}
overrides: {name: db, tags: [b, c], limits: {cpu: 4, disk: 10}, extra: 1.5}
scores: {b: 2, A: 3, c: 1, a: 2}
odd_keys: {1: one, 2.5: half, null: none, items: shadowed, "a.b": dotted, "yes": "no"}
users:
  - {name: ana, uid: 1002, team: Ops, active: true, keys: [k1, k2], home: {path: /home/ana}, shell: /bin/sh}
  - {name: Bo, uid: 1000, team: dev, active: false, keys: [], home: {path: /srv/bo}}
  - {name: cy, uid: 1001, team: ops, active: true, keys: [k3], home: {path: /home/cy}, shell: null}
entries: [{key: a, value: 1}, {key: b, value: [2]}]
outcome: {changed: true, failed: false, rc: 0, results: [{changed: false}, {changed: true}]}
lazy_text: "{{ word }}-{{ port }}"
lazy_number: "{{ port + 1 }}"
lazy_list: "{{ numbers | sort }}"
lazy_map: {a: "{{ word }}", b: ["{{ port }}", "{{ nothing }}"]}
lazy_tuple: "{{ (1, 2) }}"
lazy_escaped: "{{ '<' | e }}"
undefined_inside: "{{ missing }}"
half_list: [1, "{{ missing }}", 3]
half_map: {a: 1, b: "{{ missing }}"}
half_users: [{name: di, uid: 7, team: "{{ missing }}"}, {name: ed, uid: 5, team: dev}]
broken: "{{ 1 / 0 }}"
broken_list: [1, "{{ 1 / 0 }}"]
with_omit: {a: 1, b: "{{ omit }}"}
same_numbers: "{{ numbers }}"
repeats:
  by_alias: [&ports [80], *ports]
  by_reference: ["{{ numbers }}", "{{ numbers }}"]
  by_literal: "{% set one = [1] %}{{ [one, one] }}"
  by_template: "{{ pairs | map('first') | zip([settings, settings]) }}"
