//! The variables that tell a template file about itself, such as `ansible_managed`.

use std::path::Path;
use std::time::SystemTime;

use arcstr::literal;
use chrono::{DateTime, Local};

use crate::error::{Error, ErrorKind, Result};
use crate::project::Metadata;
use crate::python::foreign;
use crate::template::globals::timestamp;
use crate::template::postponed::Postponed;
use crate::template::tree::Template;
use crate::template::{Runtime, evaluate};
use crate::value::{Map, Origin, Value};

impl Runtime<'_> {
    /// Sets those that the host doesn't define. One that can't be had fails only if it is read.
    pub(super) fn set_own_variables(&self, path: &Path, template: &Template) {
        let set = |name: &str, value: &dyn Fn() -> Result<Value>| {
            let name = name.into();
            if self.variables.lookup(None, &name).is_none() {
                self.set_local(&name, value().unwrap_or_else(Value::failed));
            }
        };
        set("ansible_managed", &|| self.managed_text(path));
        if !template.mentions_own_file {
            return;
        }
        self.mark_impure();
        set("template_path", &|| Ok(path.into()));
        set("template_fullpath", &|| Ok(path.into()));
        set("template_host", &|| Ok(host_name()));
        set("template_uid", &|| self.owner(path));
        set("template_mtime", &|| Ok(local_time(self.metadata(path)?.modified)));
        set("template_run_date", &|| Ok(local_time(SystemTime::now())));
    }

    /// The `ansible_managed` setting, with the file's name, owner and time of change filled in.
    fn managed_text(&self, path: &Path) -> Result<Value> {
        let setting = self.loader().config().ansible_managed.as_str();
        if !setting.contains(['{', '%']) {
            return Ok(setting.into());
        }
        self.mark_impure();
        let file = self.variables.lookup(None, &literal!("template_path"));
        let changed = DateTime::<Local>::from(self.metadata(path)?.modified);
        let mut file = file.unwrap_or_else(|| path.into());
        // The setting doubles its braces, as Python's `format` wants.
        let holds_jinja = setting.contains("{{{{") || setting.contains("{{%");
        if holds_jinja {
            file = Value::from(file.text().replace('{', "{{ '{' }}")).secret_if(file.is_secret());
        }
        let vars = Map::from_iter([
            ("setting", setting.into()),
            ("file", file),
            ("uid", self.owner(path)?),
            ("host", host_name()),
            ("changed", changed.timestamp().into()),
        ]);
        // A % in the file's name is no time format.
        let expression = "setting.format(file=file | replace('%', '%%'), uid=uid, host=host) \
            | strftime(changed)";
        let text = evaluate(self.loader(), &vars, expression, Origin::default())?;
        if !holds_jinja {
            return Ok(text);
        }
        // It often asks git, which a template that doesn't print it must not do.
        let node = Value::template(&*text.text()).secret_if(text.is_secret());
        Ok(foreign(Postponed { owner: None, node }))
    }

    fn metadata(&self, path: &Path) -> Result<Metadata> {
        self.loader().metadata(path)?.ok_or_else(|| {
            Error::new(ErrorKind::Io, format!("{} is no longer there", path.display()))
        })
    }

    /// The name of the file's owner, or else the number.
    fn owner(&self, path: &Path) -> Result<Value> {
        let uid = self.metadata(path)?.uid;
        Ok(match self.loader().user_name(uid)? {
            Some(name) => name.into(),
            None => uid.into(),
        })
    }
}

fn host_name() -> Value {
    rustix::system::uname().nodename().to_string_lossy().into()
}

fn local_time(time: SystemTime) -> Value {
    timestamp(DateTime::<Local>::from(time).naive_local())
}
