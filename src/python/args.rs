//! The arguments of a call, bound to names as Python binds them.

use arcstr::ArcStr;

use crate::error::{Error, Result};
use crate::value::Value;

#[derive(Clone, Copy, Default)]
pub(crate) struct Args<'a> {
    pub positional: &'a [Value],
    pub named: &'a [(ArcStr, Value)],
}

impl<'a> Args<'a> {
    pub fn positional(positional: &'a [Value]) -> Self {
        Self { positional, named: &[] }
    }

    /// One slot per name, filled by position or by keyword. Any other argument is an error.
    pub fn bind<const N: usize>(self, names: [&str; N]) -> Result<[Option<&'a Value>; N]> {
        if self.positional.len() > N {
            let given = self.positional.len();
            return Err(Error::template(format!(
                "it takes at most {N} arguments, but got {given}"
            )));
        }
        let mut slots = std::array::from_fn(|index| self.positional.get(index));
        for (name, value) in self.named {
            let Some(index) = names.iter().position(|known| known == name) else {
                return Err(
                    Error::template(format!("it has no argument '{name}'")).suggesting(name, names)
                );
            };
            if slots[index].replace(value).is_some() {
                return Err(Error::template(format!("the argument '{name}' is given twice")));
            }
        }
        Ok(slots)
    }

    /// Like [`bind`](Self::bind), for arguments that must all be given.
    pub fn require<const N: usize>(self, names: [&str; N]) -> Result<[&'a Value; N]> {
        static UNSET: Value = Value::NULL;
        let slots = self.bind(names)?;
        match slots.iter().position(Option::is_none) {
            Some(missing) => Err(Self::missing(names[missing])),
            None => Ok(slots.map(|slot| slot.unwrap_or(&UNSET))),
        }
    }

    pub fn missing(name: &str) -> Error {
        Error::template(format!("it needs the argument '{name}'"))
    }

    pub fn keyword(self, name: &str) -> Option<&'a Value> {
        self.named.iter().find(|(given, _)| given == name).map(|(_, value)| value)
    }

    pub fn values(self) -> impl Iterator<Item = &'a Value> + Clone {
        self.positional.iter().chain(self.named.iter().map(|(_, value)| value))
    }
}

/// The arguments of a method that takes none by keyword, of which the first `required` must be
/// there.
pub(super) fn by_position<'a, const N: usize>(
    args: Args<'a>,
    required: usize,
) -> Result<[Option<&'a Value>; N]> {
    if let Some((name, _)) = args.named.first() {
        return Err(Error::template(format!("it takes no arguments by name, but got '{name}'")));
    }
    if args.positional.len() < required {
        return Err(Error::template(format!(
            "it needs {required} arguments, but got {}",
            args.positional.len()
        )));
    }
    args.bind([""; N])
}

/// The first argument and up to `N - 1` more, all by position.
pub(super) fn first_and<'a, const N: usize>(
    args: Args<'a>,
) -> Result<(&'a Value, [Option<&'a Value>; N])> {
    let all = by_position::<N>(args, 1)?;
    Ok((args.positional.first().ok_or_else(|| Args::missing("first"))?, all))
}

/// The only argument, by position.
pub(crate) fn only(args: Args<'_>) -> Result<&Value> {
    Ok(first_and::<1>(args)?.0)
}
