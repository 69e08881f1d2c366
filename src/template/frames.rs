//! The local variables of one render.

use arcstr::ArcStr;

use crate::value::Value;

/// Scopes live in one arena and name their parent by index, so a macro can keep the scope that
/// defined it without a reference cycle.
#[derive(Clone, Default)]
pub(super) struct Frames {
    frames: Vec<Frame>,
    current: Parent,
    /// How many frames a macro or a recursive loop may still come back to.
    kept: usize,
}

#[derive(Clone)]
struct Frame {
    parent: Parent,
    locals: Vec<(ArcStr, Value)>,
}

/// Where a scope looks for a name that it lacks.
#[derive(Clone, Copy, Default)]
pub(super) enum Parent {
    /// The host's variables.
    #[default]
    Host,
    /// Nowhere, as in a file imported without context.
    Nothing,
    Frame(usize),
}

impl Frames {
    /// A local's value, or else where the search ended.
    #[inline]
    pub fn find(&self, name: &ArcStr) -> Result<&Value, Parent> {
        let mut place = self.current;
        while let Parent::Frame(index) = place {
            let frame = self.frames.get(index).ok_or(Parent::Nothing)?;
            if let Some((_, value)) = frame.locals.iter().find(|(local, _)| local == name) {
                return Ok(value);
            }
            place = frame.parent;
        }
        Err(place)
    }

    pub fn set(&mut self, name: &ArcStr, value: Value) {
        if !matches!(self.current, Parent::Frame(_)) {
            self.enter(self.current);
        }
        if let Some(frame) = self.innermost() {
            match frame.locals.iter_mut().find(|(local, _)| local == name) {
                Some((_, slot)) => *slot = value,
                None => frame.locals.push((name.clone(), value)),
            }
        }
    }

    fn innermost(&mut self) -> Option<&mut Frame> {
        if let Parent::Frame(index) = self.current { self.frames.get_mut(index) } else { None }
    }

    /// The names that the innermost scope has set.
    pub fn locals(&mut self) -> Vec<(ArcStr, Value)> {
        self.innermost().map(|frame| frame.locals.clone()).unwrap_or_default()
    }

    pub fn current(&self) -> Parent {
        self.current
    }

    /// The current scope, kept alive for the rest of the render.
    pub fn keep(&mut self) -> Parent {
        if !matches!(self.current, Parent::Frame(_)) {
            self.enter(self.current);
        }
        self.kept = self.frames.len();
        self.current
    }

    /// Opens a scope under `parent`, and returns what [`leave`](Self::leave) needs to close it.
    pub fn enter(&mut self, parent: Parent) -> (Parent, usize) {
        let outer = (self.current, self.frames.len());
        self.current = Parent::Frame(self.frames.len());
        self.frames.push(Frame { parent, locals: Vec::new() });
        outer
    }

    pub fn leave(&mut self, (current, count): (Parent, usize)) {
        self.current = current;
        self.frames.truncate(count.max(self.kept));
    }
}
