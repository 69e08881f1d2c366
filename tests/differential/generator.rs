//! Makes random templates from the rules in `grammar/`.
//!
//! `[name]` starts a rule, or adds to it. Each line is an alternative, or several parted by ` ;; `. In one:
//!
//! | notation | meaning |
//! | --- | --- |
//! | `<name>` | An expression from that rule. Now and then it is one of any type instead. |
//! | `<NAME>` | A fragment from that rule, exactly as it is. |
//! | `<?text?>` | The text, half of the time. |
//! | `<(a\|b)>` | One of the choices. |

use std::collections::HashMap;
use std::fs;

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use crate::folder;

const WRONG_TYPE: f64 = 0.07;

enum Part {
    Text(String),
    Rule(String),
    /// An optional part is a choice with an empty branch.
    Choice(Vec<Vec<Part>>),
}

#[derive(Default)]
struct Rule {
    /// The alternatives that use no other rule, with which every expansion ends.
    leaves: Vec<Vec<Part>>,
    branches: Vec<Vec<Part>>,
}

pub struct Grammar(HashMap<String, Rule>);

/// The text of every grammar file.
pub fn source() -> String {
    let files = glob::glob(folder().join("grammar/*.txt").to_str().unwrap()).unwrap();
    files.map(|file| fs::read_to_string(file.unwrap()).unwrap()).collect()
}

fn heading(line: &str) -> Option<&str> {
    let name = line.strip_prefix('[')?.strip_suffix(']')?;
    let is_name = name.starts_with(char::is_alphabetic)
        && name.chars().all(|c| c.is_alphanumeric() || c == '_');
    if is_name { Some(name) } else { None }
}

impl Grammar {
    pub fn load() -> Self {
        let source = source();
        let names: Vec<_> = source.lines().filter_map(heading).collect();
        let (mut rules, mut current) = (HashMap::<_, Rule>::new(), "");
        for line in source.lines().filter(|line| !line.is_empty() && !line.starts_with("# ")) {
            if let Some(name) = heading(line) {
                current = name;
                continue;
            }
            let rule = rules.entry(current.to_owned()).or_default();
            for mut alternative in line.split(" ;; ") {
                let is_leaf = !names.iter().any(|name| alternative.contains(&format!("<{name}>")));
                let parts = parse(&mut alternative, &names, &[]);
                if is_leaf { rule.leaves.push(parts) } else { rule.branches.push(parts) }
            }
        }
        Self(rules)
    }

    /// Case `number` of a seed is the same however many are asked for.
    pub fn generate(&self, start: &str, seed: u64, number: u64) -> String {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(seed << 32 | number);
        let depth = [1, 1, 1, 2, 2, 3][random.random_range(0..6)];
        self.expand(start, depth, true, &mut random)
    }

    fn expand(
        &self,
        name: &str,
        depth: u32,
        outermost: bool,
        random: &mut Xoshiro256PlusPlus,
    ) -> String {
        let rule = &self.0[name];
        let is_fragment = name.starts_with(char::is_uppercase);
        let wants_leaf = match depth {
            0 => true,
            _ if is_fragment => {
                random.random_range(0..rule.leaves.len() + rule.branches.len()) < rule.leaves.len()
            }
            _ => !outermost && random.random_bool(0.35),
        };
        let is_leaf = rule.branches.is_empty() || (wants_leaf && !rule.leaves.is_empty());
        let choices = if is_leaf { &rule.leaves } else { &rule.branches };
        let parts = &choices[random.random_range(0..choices.len())];
        // A fragment, or a rule that only hands over to another, adds no depth to the expression.
        let hands_over = is_fragment || parts.len() == 1;
        let text = self.write(
            parts,
            depth.saturating_sub((!hands_over).into()),
            outermost && hands_over,
            random,
        );
        // Without its brackets, an expression tries the order of the operators.
        let is_bare = hands_over || outermost || random.random_bool(0.03);
        let is_signed_or_number = text.starts_with(|c: char| c == '-' || c.is_ascii_digit());
        if is_fragment || (is_bare && !is_leaf) || (is_leaf && !is_signed_or_number) {
            text
        } else {
            format!("({text})")
        }
    }

    fn write(
        &self,
        parts: &[Part],
        depth: u32,
        outermost: bool,
        random: &mut Xoshiro256PlusPlus,
    ) -> String {
        let write = |part: &Part| match part {
            Part::Text(text) => text.clone(),
            Part::Choice(choices) => self.write(
                &choices[random.random_range(0..choices.len())],
                depth,
                outermost,
                random,
            ),
            Part::Rule(name) => {
                let is_wrong =
                    name.starts_with(char::is_lowercase) && random.random_bool(WRONG_TYPE);
                self.expand(if is_wrong { "any" } else { name }, depth, outermost, random)
            }
        };
        parts.iter().map(write).collect()
    }
}

/// Reads parts off `rest`, up to one of `ends`.
fn parse(rest: &mut &str, names: &[&str], ends: &[&str]) -> Vec<Part> {
    let mut parts = Vec::new();
    while !rest.is_empty() && !ends.iter().any(|end| rest.starts_with(end)) {
        let rule = rest
            .strip_prefix('<')
            .and_then(|tail| tail.split_once('>'))
            .filter(|(name, _)| names.contains(name));
        if let Some((name, tail)) = rule {
            *rest = tail;
            parts.push(Part::Rule(name.to_owned()));
        } else if take(rest, "<?") {
            parts.push(Part::Choice(vec![parse(rest, names, &["?>"]), Vec::new()]));
            assert!(take(rest, "?>"), "an optional part is not closed");
        } else if take(rest, "<(") {
            let mut choices = vec![parse(rest, names, &["|", ")>"])];
            while take(rest, "|") {
                choices.push(parse(rest, names, &["|", ")>"]));
            }
            assert!(take(rest, ")>"), "a choice is not closed");
            parts.push(Part::Choice(choices));
        } else {
            let (character, tail) = rest.split_at(rest.ceil_char_boundary(1));
            *rest = tail;
            match parts.last_mut() {
                Some(Part::Text(text)) => text.push_str(character),
                _ => parts.push(Part::Text(character.to_owned())),
            }
        }
    }
    parts
}

fn take(rest: &mut &str, mark: &str) -> bool {
    let Some(tail) = rest.strip_prefix(mark) else { return false };
    *rest = tail;
    true
}
