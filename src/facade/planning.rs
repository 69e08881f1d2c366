//! What a playbook's tasks would do.

use super::Project;
use crate::error::Result;
use crate::inspect::{self, Plan, PlanOptions};

impl Project {
    /// What the project's playbook would do on each host. The selection's limit narrows the plays
    /// as in a run, while its condition only leaves hosts out of the answer.
    pub fn plan(&self, options: &PlanOptions) -> Result<Plan> {
        let snapshot = self.snapshot();
        let mut hidden = Vec::new();
        if self.selection.condition.is_some() {
            hidden = snapshot.inventory().hosts().collect();
            let kept = self.selection.narrow(&snapshot, hidden.clone())?;
            let kept: foldhash::HashSet<_> = kept.into_iter().collect();
            hidden.retain(|host| !kept.contains(host));
        }
        inspect::plan(&snapshot, self.selection.limit.clone(), &hidden, options)
    }
}
