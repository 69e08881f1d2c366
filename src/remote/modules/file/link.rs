//! The states `link` and `hard`.

use super::super::support::shell::Steps;
use super::super::support::status::{Node, Status};
use super::super::support::words::{expanded, operand};
use super::super::support::write::link_steps;
use super::super::support::{Outcome, failure, warn};
use super::{Plan, state_of};
use crate::error::Result;

/// Steps that describe `src`, for the link at `$k_p`. A symbolic link's target starts from the link's folder.
pub fn query(src: &str, hard: bool) -> Steps {
    let mut steps = Steps::new();
    steps.add(format!("k_s={}; k_put src \"$k_s\"", expanded(src)));
    if !hard {
        steps.add("case $k_s in /*) ;; *) case $k_p in */*) k_s=${k_p%/*}/$k_s ;; esac ;; esac");
    }
    steps.must("k_node \"$k_s\"");
    steps
}

impl Plan<'_> {
    fn source(&self) -> Result<Option<(String, Node)>> {
        Ok(self.reply.text("src").zip(Node::all(self.reply)?.into_iter().nth(1)))
    }

    pub(super) fn symbolic_link(mut self, force: bool) -> Outcome {
        let (node, source) = (self.node, self.source()?);
        let (path, old) = (&node.path, node.status.as_ref());
        let (src, target) = match (&source, &node.link) {
            (Some((src, target)), _) => (src, target),
            (None, Some(link)) => (&link.target, node),
            (None, None) => return Err(failure("a new link needs 'src'")),
        };
        if source.is_some() && target.followed().is_none() && !force {
            return Err(self.refusal(format!(
                "the target {} does not exist; force=true links to it anyway",
                target.path
            )));
        }
        let mut replacing = old.is_some();
        match old {
            Some(old) if !old.is_link() && !force => {
                return Err(self.refusal(format!(
                    "{path} is a {}; force=true replaces it with a link",
                    old.state()
                )));
            }
            Some(old) if old.is_folder() => {
                self.steps.must(format!("rmdir {}", operand(path)));
                replacing = false;
            }
            _ => {}
        }
        self.note_state(old, "link");
        let old_target = node.link.as_ref().map(|link| &link.target);
        let relinked = old_target != Some(src);
        if relinked {
            self.steps.append(&link_steps("-s", src.as_bytes(), path.as_bytes(), replacing));
            self.before.extend(old_target.map(|old_target| ("src", old_target)));
            self.after.extend(old_target.map(|_| ("src", src)));
        }

        let dangling = self.follow && target.followed().is_none();
        match (target.resolved(true), old) {
            _ if self.task.settings.check && old.is_none() => {}
            ((real, Some(status)), _) if self.follow => self.set_attributes(real, status)?,
            _ if self.follow => {}
            (_, Some(old)) if !relinked => self.set_attributes(path, old)?,
            _ => self.set_attributes(path, &Status::new_link())?,
        }
        let unapplied = dangling && !self.attributes.is_empty();
        let mut result = self.finish("dest", path)?;
        result.insert("src", src);
        if unapplied {
            warn(
                &mut result,
                "the link leads nowhere, so no attributes were set; follow=false sets those of the link",
            );
        }
        Ok(result)
    }

    pub(super) fn hard_link(mut self, force: bool) -> Outcome {
        let (node, source) = (self.node, self.source()?);
        let (path, old) = (&node.path, node.status.as_ref());
        let status = match (&source, old) {
            (None, Some(old)) if old.state() == "hard" => old,
            (None, _) => return Err(failure("a new hard link needs 'src'")),
            (Some((src, target)), _) => {
                let (real, Some(status)) = target.resolved(true) else {
                    return Err(failure(format!("the source {src} does not exist")));
                };
                if old.is_none_or(|old| (old.device, old.inode) != (status.device, status.inode)) {
                    if old.is_some_and(|old| old.is_folder() || !force && !old.is_link()) {
                        return Err(self
                            .refusal(format!("can't link: {path} exists as a {}", state_of(old))));
                    }
                    self.steps.append(&link_steps(
                        "",
                        real.as_bytes(),
                        path.as_bytes(),
                        old.is_some(),
                    ));
                }
                status
            }
        };
        self.note_state(old, "hard");
        if old.is_some() || !self.task.settings.check {
            self.set_attributes(path, status)?;
        }
        let mut result = self.finish("dest", path)?;
        result.insert("src", source.as_ref().map(|(src, _)| src));
        Ok(result)
    }
}
