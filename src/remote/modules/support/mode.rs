//! Permissions, in octal or in chmod's symbols.

use super::options::Options;
use crate::error::Result;

#[derive(Clone)]
pub enum Mode {
    Bits(u32),
    Symbolic(Vec<Action>),
}

/// One operator of a symbolic mode, such as `go-w`.
#[derive(Clone)]
pub struct Action {
    /// Empty for all classes, less the umask.
    classes: String,
    operator: char,
    permissions: String,
}

/// Each class's letter, the position of its bits, and the letter and bit of its special permission.
const CLASSES: [(char, u32, char, u32); 3] =
    [('u', 6, 's', 0o4000), ('g', 3, 's', 0o2000), ('o', 0, 't', 0o1000)];
const OPERATORS: [char; 3] = ['+', '-', '='];

impl Mode {
    pub fn option(options: &Options, name: &str) -> Result<Option<Self>> {
        let Some(text) = options.filled(name) else { return Ok(None) };
        let mode = match options.value(name).and_then(|value| value.as_i64()) {
            Some(number) => u32::try_from(number).ok().map(|bits| Self::Bits(bits & 0o7777)),
            None => Self::parse(&text),
        };
        mode.map(Some).ok_or_else(|| options.wrong(name, "in octal or symbolic form"))
    }

    fn parse(text: &str) -> Option<Self> {
        if let Ok(bits) = u32::from_str_radix(text.trim().trim_start_matches("0o"), 8) {
            return (bits <= 0o7777).then_some(Self::Bits(bits));
        }
        let mut actions = Vec::new();
        for clause in text.split(',') {
            let mut parts = clause.split(OPERATORS);
            let classes =
                parts.next().filter(|classes| classes.chars().all(|c| "ugoa".contains(c)))?;
            for (operator, permissions) in
                clause.chars().filter(|c| OPERATORS.contains(c)).zip(parts)
            {
                if !permissions.chars().all(|c| "rwxXstugo".contains(c)) {
                    return None;
                }
                actions.push(Action {
                    classes: classes.to_owned(),
                    operator,
                    permissions: permissions.to_owned(),
                });
            }
        }
        Some(Self::Symbolic(actions))
    }

    /// The mode that a file gets in place of `current`.
    pub fn applied(&self, current: u32, is_folder: bool, umask: u32) -> u32 {
        match self {
            Self::Bits(bits) => *bits,
            Self::Symbolic(actions) => {
                actions.iter().fold(current, |mode, action| action.on(mode, is_folder, umask))
            }
        }
    }
}

impl Action {
    fn on(&self, mut mode: u32, is_folder: bool, umask: u32) -> u32 {
        let everyone = self.classes.is_empty() || self.classes.contains('a');
        let allowed = if self.classes.is_empty() { !umask } else { !0 };
        for (class, shift, special, special_bit) in CLASSES {
            if !everyone && !self.classes.contains(class) {
                continue;
            }
            let bit = |permission| match permission {
                'r' => 4 << shift & allowed,
                'w' => 2 << shift & allowed,
                'x' => 1 << shift & allowed,
                'X' if is_folder || mode & 0o111 != 0 => 1 << shift,
                _ if permission == special => special_bit,
                _ => CLASSES
                    .iter()
                    .find(|other| other.0 == permission)
                    .map_or(0, |other| (mode >> other.1 & 7) << shift),
            };
            let bits = self.permissions.chars().map(bit).fold(0, |all, bit| all | bit);
            mode = match self.operator {
                '+' => mode | bits,
                '-' => mode & !bits,
                _ => mode & !(7 << shift | special_bit) | bits,
            };
        }
        mode
    }
}
