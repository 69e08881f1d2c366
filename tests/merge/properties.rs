//! Laws that hold for any documents, on seeded random ones.

use kkvars::Value;
use kkvars::merge::Rules;
use rand::prelude::*;

use crate::yaml;

const SEEDS: u64 = 300;

struct Documents {
    random: StdRng,
    directives: bool,
}

impl Documents {
    /// A random few of `names`, in a random order, each written out by `entry`.
    fn some(&mut self, names: &str, entry: fn(&mut Self, &str) -> String) -> String {
        let mut names: Vec<_> = names.split(' ').filter(|_| self.random.random_bool(0.6)).collect();
        names.shuffle(&mut self.random);
        names.into_iter().map(|name| entry(self, name)).collect::<Vec<_>>().join(", ")
    }

    fn directs(&mut self) -> bool {
        self.directives && self.random.random_bool(0.15)
    }

    fn field(&mut self, name: &str) -> String {
        let value = match name {
            "users" | "tags" if self.directs() => "[{$patch: replace}]".to_owned(),
            _ if self.directs() => {
                ["null", "{$patch: delete}"].choose(&mut self.random).unwrap().to_string()
            }
            "users" => format!("[{}]", self.some("a b c d e", Self::user)),
            "ports" => {
                format!("[{}]", self.some("1,protocol:T 1,protocol:U 2 3,protocol:T", Self::port))
            }
            "tags" => format!("[{}]", self.some("p q r s", Self::tag)),
            "limits" => format!("{{{}}}", self.some("x y z", Self::field)),
            _ => self.random.random_range(0..4).to_string(),
        };
        format!("{name}: {value}")
    }

    fn user(&mut self, name: &str) -> String {
        let fields = if self.directs() {
            "$patch: delete".to_owned()
        } else {
            self.some("x ports tags limits", Self::field)
        };
        format!("{{name: {name}, {fields}}}")
    }

    fn port(&mut self, keys: &str) -> String {
        format!("{{port: {}, {}}}", keys.replace(':', ": "), self.some("x y", Self::field))
    }

    fn tag(&mut self, name: &str) -> String {
        if self.directs() { format!("{{$remove: {name}}}") } else { name.to_owned() }
    }

    fn document(&mut self, directives: bool) -> Value {
        self.directives = directives;
        yaml(&format!("{{{}}}", self.some("x users tags limits", Self::field)))
    }
}

/// Checks `law` on a base and two patches, under both orders.
fn check(law: impl Fn(&Rules, &Value, &Value, &Value)) {
    for order in ["append", "prepend"] {
        let rules = Rules::parse(&yaml(&format!(
            "{{nulls: delete, rules: [{{path: '**.users', merge: keyed, order: {order}}},
              {{path: '**.ports', merge: keyed, keys: [port, protocol], order: {order}}},
              {{path: '**.tags', merge: union, order: {order}}}]}}"
        )))
        .unwrap();
        for seed in 0..SEEDS {
            let mut documents =
                Documents { random: StdRng::seed_from_u64(seed), directives: false };
            let [base, first, second] =
                [false, true, true].map(|directives| documents.document(directives));
            law(&rules, &base, &first, &second);
        }
    }
}

#[test]
fn an_empty_patch_changes_nothing() {
    check(|rules, base, _, _| {
        let empty = yaml("{}");
        assert_eq!(rules.combine(Some(base), &empty).unwrap().to_string(), base.to_string());
        assert_eq!(rules.three_way(&empty, base, &empty).unwrap().to_string(), base.to_string());
        for (name, list) in
            base.as_map().unwrap().iter().filter(|(_, value)| value.as_list().is_some())
        {
            assert_eq!(
                rules
                    .combine_variable(name.as_str().unwrap(), Some(list), &yaml("[]"))
                    .unwrap()
                    .unwrap(),
                *list
            );
        }
    });
}

#[test]
fn merging_twice_equals_merging_once_and_leaves_no_directive() {
    check(|rules, base, patch, _| {
        let once = rules.combine(Some(base), patch).unwrap();
        assert_eq!(rules.combine(Some(&once), patch).unwrap(), once, "{base} + {patch}");
        assert!(!once.to_string().contains(['$', 'N']), "a directive or a None is left in {once}");
    });
}

#[test]
fn merging_three_ways_twice_equals_merging_once() {
    check(|rules, live, old, new| {
        let once = rules.three_way(old, live, new).unwrap();
        for recorded in [old, new] {
            assert_eq!(rules.three_way(recorded, &once, new).unwrap(), once, "{old} {live} {new}");
        }
        assert!(!once.to_string().contains('$'), "{once}");
    });
}

#[test]
fn elements_that_a_patch_does_not_name_survive_in_their_order() {
    check(|rules, base, patch, _| {
        for name in ["users", "tags"] {
            let Some(changes) = patch.get(name).and_then(Value::as_list) else { continue };
            if changes == [yaml("{$patch: replace}")] {
                continue;
            }
            let identity = |element: &Value| {
                element.get("name").or(element.get("$remove")).unwrap_or(element).clone()
            };
            let others = |document: &Value| -> Vec<Value> {
                let elements = document.get(name).into_iter().flat_map(Value::children);
                elements
                    .filter(|it| !changes.iter().any(|change| identity(change) == identity(it)))
                    .cloned()
                    .collect()
            };
            assert_eq!(
                others(&rules.combine(Some(base), patch).unwrap()),
                others(base),
                "{base} + {patch}"
            );
            assert_eq!(
                others(&rules.three_way(&Value::NULL, base, patch).unwrap()),
                others(base),
                "{base} + {patch}"
            );
        }
    });
}

#[test]
fn stacked_patches_do_what_they_would_do_in_turn() {
    check(|rules, base, first, second| {
        let apply = |base: &Value, patch: &Value| {
            rules.combine_variable("v", Some(base), patch).unwrap().unwrap()
        };
        let stacked = rules.stack_variable("v", first, second).unwrap();
        assert_eq!(
            apply(base, &stacked),
            apply(&apply(base, first), second),
            "{base} + {first} + {second}"
        );
    });
}
