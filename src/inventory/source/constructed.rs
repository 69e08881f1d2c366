//! The `constructed` plugin: variables and groups that are computed from the earlier sources.

use std::sync::Arc;

use super::Reader;
use super::edit::{identifier, wrong_type};
use crate::error::{Error, ErrorKind, Result};
use crate::inventory::stack::{self, MAGIC_NAMES, Stack};
use crate::inventory::tree::{ALL, HostId};
use crate::layer::Dialect;
use crate::value::{Kind, Map, Origin, Value, python};
use crate::{merge, template};

struct Options<'d> {
    strict: bool,
    leading_separator: bool,
    use_extra_vars: bool,
    use_vars_plugins: bool,
    compose: Option<&'d Map>,
    groups: Option<&'d Map>,
    keyed_groups: Vec<KeyedGroup<'d>>,
}

struct KeyedGroup<'d> {
    key: &'d Value,
    prefix: String,
    separator: String,
    parent_group: Option<&'d Value>,
    default_value: Option<&'d Value>,
    trailing_separator: bool,
}

fn option<'d>(settings: &'d Value, name: &str) -> Option<&'d Value> {
    settings.get(name).filter(|value| !value.is_null())
}

impl<'d> Options<'d> {
    fn parse(document: &'d Value, use_extra_vars: bool) -> Result<Self> {
        let flag = |name, default| match option(document, name) {
            Some(flag) => python::boolean(flag) == Some(true),
            None => default,
        };
        let map = |name| {
            let Some(value) = option(document, name) else { return Ok(None) };
            value.as_map().map(Some).ok_or_else(|| wrong_type(value, name, "a map"))
        };
        let keyed_groups = match option(document, "keyed_groups") {
            Some(list) => {
                list.as_list().ok_or_else(|| wrong_type(list, "keyed_groups", "a list"))?
            }
            None => &[],
        };
        Ok(Self {
            strict: flag("strict", false),
            leading_separator: flag("leading_separator", true),
            use_extra_vars: flag("use_extra_vars", use_extra_vars),
            use_vars_plugins: flag("use_vars_plugins", false),
            compose: map("compose")?,
            groups: map("groups")?,
            keyed_groups: keyed_groups.iter().map(KeyedGroup::parse).collect::<Result<_>>()?,
        })
    }

    /// Skips a failure unless `strict` is on. What Ansible could do and kkvars can't is never
    /// skipped.
    fn attempt<T>(&self, outcome: Result<T>) -> Result<Option<T>> {
        use ErrorKind::{Limit, Refused, Unsupported, Vault};
        match outcome {
            Ok(value) => Ok(Some(value)),
            Err(error) if self.strict => Err(error),
            Err(error) if matches!(error.kind(), Limit | Refused | Unsupported | Vault) => {
                Err(error)
            }
            Err(_) => Ok(None),
        }
    }
}

impl<'d> KeyedGroup<'d> {
    fn parse(entry: &'d Value) -> Result<Self> {
        if entry.as_map().is_none() {
            return Err(wrong_type(entry, "an item of keyed_groups", "a map"));
        }
        let text = |name, default: &str| match entry.get(name) {
            Some(value) => value.text().into_owned(),
            None => default.to_owned(),
        };
        let default_value = option(entry, "default_value");
        let trailing = option(entry, "trailing_separator");
        if default_value.is_some() && trailing.is_some() {
            return Err(Error::invalid("default_value and trailing_separator exclude each other")
                .at(entry.origin()));
        }
        Ok(Self {
            key: entry.get("key").unwrap_or(entry),
            prefix: text("prefix", ""),
            separator: text("separator", "_"),
            parent_group: option(entry, "parent_group"),
            default_value,
            trailing_separator: trailing.and_then(Value::as_bool).unwrap_or(true),
        })
    }

    /// The names that a key gives, before the prefix. `None` if the key is empty.
    fn names(&self, key: &Value) -> Result<Option<Vec<String>>> {
        let is_blank = |value: &Value| value.is_null() || value.as_str() == Some("");
        let text = |value: &Value| match self.default_value {
            Some(default) if is_blank(value) => default.text().into_owned(),
            _ => value.text().into_owned(),
        };
        let pair = |(name, value): (&Value, &Value)| {
            if is_blank(value) && !self.trailing_separator {
                name.text().into_owned()
            } else {
                format!("{}{}{}", name.text(), self.separator, text(value))
            }
        };
        Ok(Some(match key.kind() {
            Kind::List(items) => items.iter().map(text).collect(),
            Kind::Map(map) => map.iter().map(pair).collect(),
            _ if is_blank(key) && self.default_value.is_some() => vec![text(key)],
            _ if !python::truthy(key) => return Ok(None),
            Kind::Str(name) => vec![name.to_string()],
            _ => return Err(wrong_type(key, "a group's key", "text, a list or a map")),
        }))
    }
}

impl Reader<'_> {
    pub(super) fn read_constructed(&mut self, document: &Value) -> Result<()> {
        self.use_dialect(Dialect::Ansible)?;
        let config = self.loader.config();
        let use_extra_vars = config.setting(
            &["ANSIBLE_INVENTORY_USE_EXTRA_VARS"],
            "inventory_plugins",
            "use_extra_vars",
        );
        let options =
            Options::parse(document, python::boolean(&use_extra_vars.into()) == Some(true))?;
        let source_dirs: &[_] = if options.use_vars_plugins { &self.dirs_read } else { &[] };
        let stack = Stack::new(source_dirs, &[], self.loader);
        self.tree.order_groups()?;
        for host in self.tree.host_ids() {
            let name = self.tree.host(host).name.clone();
            self.construct(host, &options, &stack).map_err(|error| error.for_host(&name))?;
        }
        Ok(())
    }

    fn construct(&mut self, host: HostId, options: &Options, stack: &Stack) -> Result<()> {
        let mut vars = self.vars_so_far(host, stack)?;
        if let Some(compose) = options.compose {
            let mut visible = vars.clone();
            if options.use_extra_vars {
                self.combine(&mut visible, self.extra_vars);
            }
            let mut composed = Map::new();
            for (name, expression) in compose.iter() {
                if let Some(value) = options.attempt(self.evaluate(expression, &visible))?
                    && !matches!(value.kind(), Kind::Omit)
                {
                    composed.insert(name, value.at(expression.origin()));
                }
            }
            let origin = compose.keys().next().map(Value::origin).unwrap_or_default();
            self.set_host_vars(host, &Arc::new(composed), origin)?;
            vars = self.vars_so_far(host, stack)?;
        }
        for (name, condition) in options.groups.into_iter().flat_map(Map::iter) {
            if options.attempt(self.holds(condition, &vars))? == Some(true) {
                self.join_named(host, &name.text(), None, name.origin())?;
            }
        }
        if options.use_extra_vars {
            self.combine(&mut vars, self.extra_vars);
        }
        for keyed in &options.keyed_groups {
            self.add_to_keyed(host, keyed, options, &vars)?;
        }
        Ok(())
    }

    fn add_to_keyed(
        &mut self,
        host: HostId,
        keyed: &KeyedGroup,
        options: &Options,
        vars: &Map,
    ) -> Result<()> {
        let origin = keyed.key.origin();
        let Some(key) = options.attempt(self.evaluate(keyed.key, vars))? else { return Ok(()) };
        let Some(names) = keyed.names(&key.clone().at(origin))? else {
            if options.strict {
                return Err(Error::invalid("the group's key is empty").at(origin));
            }
            return Ok(());
        };
        let parent = match keyed.parent_group {
            Some(parent) => template::render(self.loader, vars, parent),
            None => Ok(Value::NULL),
        };
        let Some(parent) = options.attempt(parent)? else { return Ok(()) };
        if key.holds_secret() || parent.holds_secret() {
            let error = Error::new(ErrorKind::Refused, "a group's name would show a secret");
            return Err(error.at(origin));
        }
        let has_parent = python::truthy(&parent) && !matches!(parent.kind(), Kind::Omit);
        let parent = if has_parent { Some(parent.text()) } else { None };
        let separator = if keyed.prefix.is_empty() && !options.leading_separator {
            ""
        } else {
            &keyed.separator
        };
        for name in names {
            let name = format!("{}{separator}{name}", keyed.prefix);
            self.join_named(host, &name, parent.as_deref(), origin)?;
        }
        Ok(())
    }

    fn join_named(
        &mut self,
        host: HostId,
        name: &str,
        parent: Option<&str>,
        origin: Origin,
    ) -> Result<()> {
        let group = self.add_group(&identifier(name), origin)?;
        self.tree.join(host, group);
        if let Some(parent) = parent {
            let parent = self.add_group(&identifier(parent), origin)?;
            self.tree.link(parent, group, origin);
        }
        Ok(())
    }

    /// The inventory is not complete yet, so `all` reaches only the hosts that a source put under
    /// it.
    fn vars_so_far(&self, host: HostId, stack: &Stack) -> Result<Map> {
        let (all, groups): (Vec<_>, Vec<_>) =
            self.tree.groups_of(host).into_iter().partition(|group| *group == ALL);
        let layers = stack.layers_through(&self.tree, host, &all, &groups, self.loader)?;
        let mut vars = Map::new();
        for layer in &layers {
            self.combine(&mut vars, &layer.vars);
        }
        for name in MAGIC_NAMES {
            if let Some(value) = stack::magic(&self.tree, host, name) {
                vars.insert(name, value);
            }
        }
        // A cache that kkvars lacks is reported when the store reads its facts.
        if let Ok(Some(cache)) = self.loader.fact_cache()
            && let file = cache.file(&self.tree.host(host).name)
            && let Some(facts) = self.loader.read_facts(&file, cache.timeout)?
        {
            self.combine(&mut vars, &facts);
        }
        Ok(vars)
    }

    fn combine(&self, vars: &mut Map, higher: &Map) {
        let merges = self.loader.config().merges_maps();
        for (name, value) in higher.iter() {
            let combined = match vars.get_key(name) {
                Some(lower) if merges => merge::deep(lower, value),
                _ => value.clone(),
            };
            vars.insert(name, combined);
        }
    }

    fn evaluate(&self, expression: &Value, vars: &Map) -> Result<Value> {
        let text = expression
            .as_written()
            .ok_or_else(|| wrong_type(expression, "an expression", "text"))?;
        template::evaluate(self.loader, vars, text, expression.origin())
    }

    fn holds(&self, condition: &Value, vars: &Map) -> Result<bool> {
        let is_wrapped = condition
            .as_written()
            .is_some_and(|text| text.starts_with("{{") && text.ends_with("}}"));
        let answer = match condition.kind() {
            Kind::Bool(_) => condition.clone(),
            _ if is_wrapped => template::render(self.loader, vars, condition)?,
            _ => self.evaluate(condition, vars)?,
        };
        let is_lenient =
            self.loader.config().allow_broken_conditionals || self.loader.has_older_templates();
        match answer.as_bool() {
            Some(holds) => Ok(holds),
            None if is_lenient => Ok(python::truthy(&answer)),
            None => Err(wrong_type(&answer.at(condition.origin()), "a condition", "a boolean")),
        }
    }
}
