//! The states `link` and `hard`.

use super::Plan;
use crate::error::Result;
use crate::remote::modules::support::shell::Steps;
use crate::remote::modules::support::status::{Node, Status};
use crate::remote::modules::support::words::{expanded, operand};
use crate::remote::modules::support::write::link_steps;
use crate::remote::modules::support::{Outcome, failure, map, warn};

/// Steps that describe `src`, for the link at `$k_p`. A symbolic link's target starts from the
/// link's folder.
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
    /// The option `src` as the host expanded it, and what is there.
    fn source(&self) -> Result<Option<(String, Node)>> {
        let Some(src) = self.reply.text("src") else { return Ok(None) };
        let node = Node::all(self.reply)?.into_iter().nth(1);
        Ok(node.map(|node| (src, node)))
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
            if let Some(old_target) = old_target {
                self.before.insert("src", old_target);
                self.after.insert("src", src);
            }
        }

        let dangling = self.follow && target.followed().is_none();
        if old.is_some() || !self.task.settings.check {
            self.set_link_attributes(target, if relinked { None } else { old })?;
        }
        let unapplied = dangling && !self.attributes.is_empty();
        let mut result = self.finish("dest", path)?;
        result.insert("src", src);
        if unapplied {
            let warning = "the link leads nowhere, so no attributes were set; follow=false sets \
                those of the link";
            warn(&mut result, warning);
        }
        Ok(result)
    }

    /// `kept` is the link's status if it isn't made anew.
    fn set_link_attributes(&mut self, target: &Node, kept: Option<&Status>) -> Outcome<()> {
        if !self.follow {
            return self.set_attributes(&self.node.path, kept.unwrap_or(&Status::new_link()));
        }
        match target.resolved(true) {
            (real, Some(status)) => self.set_attributes(real, status),
            (_, None) => Ok(()),
        }
    }

    pub(super) fn hard_link(mut self, force: bool) -> Outcome {
        let (node, source) = (self.node, self.source()?);
        let (path, old) = (&node.path, node.status.as_ref());
        let status = match (&source, old) {
            (None, Some(old)) if old.state() == "hard" => old,
            (None, _) => return Err(failure("a new hard link needs 'src'")),
            (Some((src, target)), _) => {
                let (real, Some(status)) = target.resolved(true) else {
                    let details = map! {"dest": path, "src": src};
                    return Err(failure(format!("the source {src} does not exist")).with(details));
                };
                self.link_to(src, real, status, force)?;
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

    /// Plans a hard link to `src`, which leads to `target`, unless the path is that file already.
    fn link_to(&mut self, src: &str, target: &str, status: &Status, force: bool) -> Outcome<()> {
        let (path, old) = (&self.node.path, self.node.status.as_ref());
        if let Some(old) = old {
            if old.device == status.device && old.inode == status.inode {
                return Ok(());
            }
            if old.is_folder() || !(force || old.is_link()) {
                let message = format!("can't link: {path} exists as a {}", old.state());
                let details = self.node.summarized(map! {"dest": path, "src": src});
                return Err(failure(message).with(details));
            }
        }
        self.steps.append(&link_steps("", target.as_bytes(), path.as_bytes(), old.is_some()));
        Ok(())
    }
}
