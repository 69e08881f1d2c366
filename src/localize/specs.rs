//! Field specs: which fields of which documents refer to other files, and the walk that finds them.

use crate::error::{Error, Result};
use crate::format::parse_yaml;
use crate::limits::Limits;
use crate::template::builtin_name;
use crate::value::{Kind, Source, Value, python};

/// What a field's text stands for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Reference {
    File,
    /// A file, perhaps after `key=`.
    KeyedFile,
    Folder,
    /// A file, or YAML written in its place.
    FileOrInline,
    /// Another kustomization, or a file.
    Root,
    /// Plugins' configurations, which have references of their own: inline, in a file or from a
    /// root.
    Plugins,
    /// A Jinja template, which may include others.
    Template,
    /// A file of variables.
    Vars,
    /// A command line whose first word is a file.
    Command,
}

const REFERENCES: [(&str, Reference); 9] = [
    ("file", Reference::File),
    ("key=path", Reference::KeyedFile),
    ("folder", Reference::Folder),
    ("file-or-inline", Reference::FileOrInline),
    ("root", Reference::Root),
    ("plugins", Reference::Plugins),
    ("template", Reference::Template),
    ("vars", Reference::Vars),
    ("command", Reference::Command),
];
const KEYS: [&str; 10] = [
    "kind",
    "apiVersion",
    "module",
    "path",
    "reference",
    "under",
    "default",
    "with",
    "when",
    "unless",
];

pub(super) struct Spec {
    kinds: Vec<String>,
    api_versions: Vec<String>,
    modules: Vec<String>,
    paths: Vec<String>,
    pub reference: Reference,
    /// The folder of a role or a playbook that a module looks in first.
    pub under: String,
    /// What is meant where the field is left out. It need not exist.
    default: Option<String>,
    /// A field without which the default doesn't apply.
    with: Option<String>,
    /// The switches that must be written for the spec to apply. Their other positions are among
    /// `unless`.
    needs: Vec<String>,
    /// The switches that turn the spec off.
    pub unless: Vec<Switch>,
}

/// A module's option, in one position.
pub(super) struct Switch {
    pub option: String,
    pub position: bool,
}

/// One reference in a document.
pub(super) struct Field<'a> {
    pub spec: &'a Spec,
    pub key: &'a str,
    /// Null where the spec's default applies.
    pub value: &'a Value,
    /// False if the field that the spec names under `with` is not set.
    pub is_used: bool,
}

impl Field<'_> {
    pub fn text(&self) -> String {
        match &self.spec.default {
            Some(default) if self.value.is_null() => default.clone(),
            _ => self.value.text().into_owned(),
        }
    }
}

pub(super) struct Specs(Vec<Spec>);

impl Specs {
    /// The built-in specs, then those in the user's `kkvars.yml`.
    pub fn new(settings: &Value) -> Result<Self> {
        let source = Source::named("built-in specs");
        let built_in = parse_yaml(include_str!("specs.yml"), source, &Limits::default())?;
        let own = settings.get("localize").map(Value::one_or_many).unwrap_or_default();
        let specs = built_in.children().chain(own).map(Spec::parse).collect::<Result<_>>()?;
        Ok(Self(specs))
    }

    pub fn of_kind<'a>(&'a self, kind: &str, document: &'a Value) -> Result<Vec<Field<'a>>> {
        let version = document.get("apiVersion").and_then(Value::as_str).unwrap_or_default();
        let lists = |names: &[String], name: &str| names.iter().any(|known| known == name);
        self.fields(document, |spec| {
            lists(&spec.kinds, kind)
                && (spec.api_versions.is_empty() || lists(&spec.api_versions, version))
        })
    }

    pub fn of_module<'a>(&'a self, module: &str, args: &'a Value) -> Result<Vec<Field<'a>>> {
        self.fields(args, |spec| spec.modules.iter().any(|known| builtin_name(known) == module))
    }

    fn fields<'a>(
        &'a self,
        document: &'a Value,
        applies: impl Fn(&Spec) -> bool,
    ) -> Result<Vec<Field<'a>>> {
        let mut fields = Vec::new();
        for spec in &self.0 {
            if !applies(spec) || spec.needs.iter().any(|name| document.get(name).is_none()) {
                continue;
            }
            let is_used = match &spec.with {
                Some(name) => member(document, name).is_some_and(python::truthy),
                None => true,
            };
            for path in &spec.paths {
                spec.walk(document, path, is_used, &mut fields)?;
            }
        }
        Ok(fields)
    }
}

/// kustomize, like any Go program that reads JSON, ignores the letter case of a key.
fn member<'v>(map: &'v Value, name: &str) -> Option<&'v Value> {
    if let Some(exact) = map.get(name) {
        return Some(exact);
    }
    let (_, value) = map.as_map()?.iter().find(|(key, _)| key.text().eq_ignore_ascii_case(name))?;
    Some(value)
}

/// What a spec has under `key`: nothing, a text or a list of them.
fn texts(spec: &Value, key: &str) -> Result<Vec<String>> {
    let mut texts = Vec::new();
    for item in spec.get(key).map(Value::one_or_many).unwrap_or_default() {
        match item.as_str() {
            Some(text) => texts.push(text.to_owned()),
            None => return Err(Error::invalid(format!("a spec's '{key}' must be text"))),
        }
    }
    Ok(texts)
}

/// What a spec has under `key`: a map from options to positions, or the options that are on.
fn switches(spec: &Value, key: &str) -> Result<Vec<Switch>> {
    let mut switches = Vec::new();
    if let Some(positions) = spec.get(key).and_then(Value::as_map) {
        for (option, position) in positions.iter() {
            switches
                .push(Switch { option: option.text().into(), position: python::truthy(position) });
        }
    } else {
        for option in texts(spec, key)? {
            switches.push(Switch { option, position: true });
        }
    }
    Ok(switches)
}

impl Reference {
    fn named(name: &str) -> Result<Self> {
        match REFERENCES.into_iter().find(|(known, _)| *known == name) {
            Some((_, reference)) => Ok(reference),
            None => {
                let known = REFERENCES.map(|(known, _)| known).join(", ");
                let error = Error::invalid(format!("'{name}' is not a kind of reference"));
                Err(error.with_hint(format!("use one of {known}")))
            }
        }
    }

    fn usual_folder(self) -> &'static str {
        match self {
            Self::Template => "templates",
            Self::Vars => "vars",
            _ => "files",
        }
    }
}

impl Spec {
    fn parse(written: &Value) -> Result<Self> {
        Self::from_keys(written).map_err(|error| error.at(written.origin()))
    }

    fn from_keys(written: &Value) -> Result<Self> {
        let Some(fields) = written.as_map() else {
            return Err(Error::invalid("a spec under 'localize' must be a map"));
        };
        for key in fields.keys().map(Value::shown) {
            if !KEYS.contains(&key.as_str()) {
                let error = Error::invalid(format!("a spec has no key '{key}'"));
                return Err(error.suggesting(&key, KEYS));
            }
        }
        let reference = match texts(written, "reference")?.last() {
            Some(name) => Reference::named(name)?,
            None => Reference::File,
        };
        let mut spec = Self {
            kinds: texts(written, "kind")?,
            api_versions: texts(written, "apiVersion")?,
            modules: texts(written, "module")?,
            paths: texts(written, "path")?,
            reference,
            under: texts(written, "under")?.pop().unwrap_or(reference.usual_folder().into()),
            default: texts(written, "default")?.pop(),
            with: texts(written, "with")?.pop(),
            needs: Vec::new(),
            unless: switches(written, "unless")?,
        };
        for Switch { option, position } in switches(written, "when")? {
            spec.needs.push(option.clone());
            spec.unless.push(Switch { option, position: !position });
        }
        if spec.paths.is_empty() || spec.kinds.is_empty() == spec.modules.is_empty() {
            return Err(Error::invalid("a spec needs a 'path', and either a 'kind' or a 'module'"));
        }
        Ok(spec)
    }

    /// Any step may hold one value or a list, so `[]` in a path is only for the reader.
    fn walk<'a>(
        &'a self,
        parent: &'a Value,
        path: &'a str,
        is_used: bool,
        fields: &mut Vec<Field<'a>>,
    ) -> Result<()> {
        static UNSET: Value = Value::NULL;
        let (step, rest) = path.split_once('.').unwrap_or((path, ""));
        let key = step.trim_end_matches("[]");
        let values = match member(parent, key).map(Value::one_or_many) {
            None | Some([]) => std::slice::from_ref(&UNSET),
            Some(values) => values,
        };
        for value in values {
            match value.kind() {
                Kind::Map(_) | Kind::Null if !rest.is_empty() => {
                    self.walk(value, rest, is_used, fields)?;
                }
                _ if !rest.is_empty() => return Err(wrong_type(key, "a map", value)),
                Kind::Map(_) | Kind::List(_) => return Err(wrong_type(key, "a path", value)),
                _ if value.is_null() || value.as_str() == Some("") => {
                    if self.default.is_some() && is_used {
                        fields.push(Field { spec: self, key, value: &UNSET, is_used });
                    }
                }
                _ => fields.push(Field { spec: self, key, value, is_used }),
            }
        }
        Ok(())
    }
}

fn wrong_type(key: &str, wanted: &str, value: &Value) -> Error {
    let found = if value.as_map().is_some() { "a map" } else { python::type_name(value) };
    Error::invalid(format!("'{key}' must hold {wanted}, not {found}")).at(value.origin())
}
