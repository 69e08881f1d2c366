//! What `check` needs to know about a scope, beyond its variables.

use super::Scope;
use crate::error::Result;
use crate::layer::Layer;
use crate::playbook::Play;
use crate::value::Value;

impl<'r> Scope<'r> {
    /// The play that it is resolved in.
    pub(crate) fn play(&self) -> Result<Option<&'r Play>> {
        let Some(plays) = &self.snapshot().project.plays else { return Ok(None) };
        Ok(plays
            .play_of(self.resolver, self.host())?
            .and_then(|index| plays.playbook().plays().get(index)))
    }

    /// The scope that a task with these layers of its own would have.
    pub(crate) fn with_layers(&self, layers: Vec<Layer>) -> Self {
        self.extended(layers, Value::NULL)
    }
}
