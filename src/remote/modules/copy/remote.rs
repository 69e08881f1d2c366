//! Copying a file or a folder that is already on the host.

use super::{Copier, describe};
use crate::remote::modules::support::mode::Mode;
use crate::remote::modules::support::shell::{Reply, Steps, unreadable};
use crate::remote::modules::support::status::{FOLDER, Node, Status};
use crate::remote::modules::support::tree::{self, Links, Pair};
use crate::remote::modules::support::words::{base_name, expanded, join, operand};
use crate::remote::modules::support::write::{Writer, written};
use crate::remote::modules::support::{Outcome, failure, map};
use crate::remote::quote;
use crate::value::Value;

impl Copier<'_> {
    pub(super) fn on_host(mut self, src: &str) -> Outcome {
        let links =
            if self.options.flag("local_follow", false)? { Links::Follow } else { Links::Keep };
        let mut steps = self.attributes.query();
        describe(&expanded(src), &mut steps);
        steps.add("k_s=$k_p; if [ -d \"$k_s\" ]; then");
        steps.add(format!("k_d={}", expanded(&self.dest)));
        steps.must("k_node \"$k_d\"");
        steps.must(format!("k_node \"${{k_d%/}}\"/{}", quote(base_name(src))));
        steps.add("k_d=$k_p; k_missing \"$k_d\"");
        steps.append(&tree::compare("\"$k_s\"", "\"$k_d\"", links));
        steps.add("else [ -f \"$k_s\" ] && k_from md5 k_sum md5 \"$k_s\" 2>/dev/null");
        self.describe_dest(base_name(src), &mut steps);
        let reply = steps.add("fi").run(self.task)?;
        self.attributes.learn(&reply)?;

        let nodes = Node::all(&reply)?;
        match (nodes.as_slice(), nodes.first().and_then(Node::followed)) {
            ([source, ..], None) => {
                Err(failure(format!("the source {} was not found", source.path)))
            }
            ([source, dest], Some(status)) => self.remote_file(source, status, dest),
            ([source, dest, root], Some(status)) => {
                self.remote_folder(source, status, dest, root, &reply)
            }
            _ => Err(unreadable("description of a file").into()),
        }
    }

    fn remote_file(&self, source: &Node, status: &Status, dest: &Node) -> Outcome {
        let Some(checksum) = source.records.word("checksum") else {
            return Err(failure(format!("the source {} is not a readable file", source.path)));
        };
        let (path, old) = dest.resolved(self.follow);
        let mut result = map! {"changed": false, "dest": path, "src": &source.path};
        if dest.followed().is_some() && !self.force {
            result.insert("msg", "file already exists");
            return Ok(dest.summarized(result));
        }
        self.verify(&checksum, false)?;
        result.insert("checksum", &checksum);
        result.insert("md5sum", source.records.word("md5"));
        let attributes = self.file_attributes(status.mode);
        if let Some(old) = self.holding(dest, &checksum) {
            self.keep(path, old, &attributes, &mut result)?;
            return Ok(result);
        }
        result.insert("changed", true);
        if self.task.settings.check {
            if let Some(old) = old {
                old.summarize(&mut result);
            }
            return Ok(result);
        }
        let mut steps = Steps::new();
        steps.must(format!("exec <{}", operand(&source.path)));
        steps.append(&self.write_steps(dest, &attributes, self.folders())?);
        let reply = written(steps.attempt(self.task, &[])?, false)?;
        if let Some(backup) = reply.text("backup") {
            result.insert("backup_file", backup);
        }
        Ok(Node::first(&reply)?.summarized(result))
    }

    /// The copies keep their modes. As in Ansible, `mode` is only for `dest` itself.
    fn remote_folder(
        &self,
        source: &Node,
        status: &Status,
        dest: &Node,
        root: &Node,
        reply: &Reply,
    ) -> Outcome {
        let mut steps = self.tree_steps(source, status, root, &tree::pairs(reply)?)?;
        let top = if dest.followed().is_some() { root } else { dest };
        let (path, old) = top.resolved(true);
        let start = old.cloned().unwrap_or(Status { uid: None, gid: None, ..status.clone() });
        self.attributes.change(&start)?.apply(&operand(path), &mut steps);
        let result = map! {
            "changed": !steps.is_empty(), "dest": &top.path, "src": &source.path,
            "checksum": Value::NULL, "md5sum": Value::NULL,
        };
        if steps.is_empty() || self.task.settings.check {
            return Ok(top.summarized(result));
        }
        Ok(Node::after(self.task, steps, path)?.summarized(result))
    }

    /// The steps that make `root` hold what the folder `source`, which has `status`, does.
    fn tree_steps(
        &self,
        source: &Node,
        status: &Status,
        root: &Node,
        pairs: &[Pair],
    ) -> Outcome<Steps> {
        let owned = self.attributes.and_mode(None);
        let mut steps = Steps::new();
        // A folder's own mode may forbid filling it.
        let mut afterwards = Steps::new();
        if let (path, Some(old)) = root.resolved(true) {
            afterwards.append(&owned.apply_all([(path.into(), old)])?);
        } else {
            steps.append(&self.folder_attributes().make_folders(&root.records)?);
            self.new_folder(root.path.as_bytes(), status, &mut steps, &mut afterwards)?;
        }
        let mut kept = Vec::new();
        for Pair { source: entry, other, same_content } in pairs {
            let from = operand(join(&source.path, &entry.name));
            let to = join(&root.path, &entry.name);
            match other {
                Some(old) if *same_content || !self.force => kept.push((to, old)),
                Some(old) if entry.is_folder() && old.is_link() => {}
                Some(old) if entry.is_folder() || old.is_folder() => {
                    let name = String::from_utf8_lossy(&to);
                    return Err(failure(format!(
                        "{name} can't change from a file to a folder, or back"
                    )));
                }
                _ if entry.is_folder() => {
                    self.new_folder(&to, entry, &mut steps, &mut afterwards)?
                }
                _ if entry.is_regular() => {
                    let attributes = owned.and_mode(Some(Mode::Bits(entry.mode)));
                    let write = Writer::default().steps(&to, other.as_ref(), &attributes)?;
                    steps.add("{").append(&write).must(format!("}} <{from}"));
                    steps.must(format!("touch -r {from} {}", operand(&to)));
                }
                _ => {
                    steps.must(format!("rm -f {0} && cp -RP {from} {0}", operand(&to)));
                    owned.change(&owned.fresh(entry.kind))?.apply(&operand(&to), &mut steps);
                }
            }
        }
        steps.append(&owned.apply_all(kept)?).append(&afterwards);
        Ok(steps)
    }

    /// A new folder is private until it has been filled, and then gets the mode of `model`.
    fn new_folder(
        &self,
        path: &[u8],
        model: &Status,
        steps: &mut Steps,
        afterwards: &mut Steps,
    ) -> Outcome<()> {
        steps.must(format!("mkdir -p -m 700 {}", operand(path)));
        let private = Status { mode: 0o700, ..self.attributes.fresh(FOLDER) };
        let mut change = self.attributes.and_mode(None).change(&private)?;
        change.mode = Some(model.mode);
        change.apply(&operand(path), afterwards);
        Ok(())
    }
}
