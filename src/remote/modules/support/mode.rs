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

/// The owner, the group or the others.
struct Class {
    letter: char,
    /// The position of its three bits.
    shift: u32,
    special_letter: char,
    special_bit: u32,
}

const CLASSES: [Class; 3] = [
    Class { letter: 'u', shift: 6, special_letter: 's', special_bit: 0o4000 },
    Class { letter: 'g', shift: 3, special_letter: 's', special_bit: 0o2000 },
    Class { letter: 'o', shift: 0, special_letter: 't', special_bit: 0o1000 },
];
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
            return if bits <= 0o7777 { Some(Self::Bits(bits)) } else { None };
        }
        let mut actions = Vec::new();
        for clause in text.split(',') {
            let mut parts = clause.split(OPERATORS);
            let classes = parts.next()?;
            if !classes.chars().all(|c| "ugoa".contains(c)) {
                return None;
            }
            for operator in clause.chars().filter(|c| OPERATORS.contains(c)) {
                let permissions = parts.next()?;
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
                let mut mode = current;
                for action in actions {
                    mode = action.applied(mode, is_folder, umask);
                }
                mode
            }
        }
    }
}

impl Action {
    fn applied(&self, mut mode: u32, is_folder: bool, umask: u32) -> u32 {
        let everyone = self.classes.is_empty() || self.classes.contains('a');
        let allowed = if self.classes.is_empty() { !umask } else { !0 };
        for Class { letter, shift, special_letter, special_bit } in CLASSES {
            if !everyone && !self.classes.contains(letter) {
                continue;
            }
            let mut bits = 0;
            for permission in self.permissions.chars() {
                bits |= match permission {
                    'r' => 4 << shift & allowed,
                    'w' => 2 << shift & allowed,
                    'x' => 1 << shift & allowed,
                    'X' if is_folder || mode & 0o111 != 0 => 1 << shift,
                    // As in `g=u`, which copies another class's bits.
                    'u' => (mode >> 6 & 7) << shift,
                    'g' => (mode >> 3 & 7) << shift,
                    'o' => (mode & 7) << shift,
                    _ if permission == special_letter => special_bit,
                    _ => 0,
                };
            }
            mode = match self.operator {
                '+' => mode | bits,
                '-' => mode & !bits,
                _ => mode & !(7 << shift | special_bit) | bits,
            };
        }
        mode
    }
}
