//! Field specs: which fields of which documents refer to other files, and the walk that finds them.

use crate::error::{Error, Result};
use crate::format::parse_yaml;
use crate::limits::Limits;
use crate::playbook::{builtin_name, one_or_many};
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
    /// Plugins' configurations, which have references of their own: inline, in a file or from a root.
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
    pub default: Option<String>,
    /// A field without which the default doesn't apply.
    with: Option<String>,
    /// The switches that must be written for the spec to apply. Their other positions are among `unless`.
    needs: Vec<String>,
    /// The switches that turn the spec off, each with the position in which it does.
    pub unless: Vec<(String, bool)>,
}

/// One reference in a document.
pub(super) struct Field<'a> {
    pub spec: &'a Spec,
    pub key: &'a str,
    /// Null where the spec's default applies.
    pub value: &'a Value,
}

impl Field<'_> {
    pub fn text(&self) -> String {
        self.spec
            .default
            .clone()
            .filter(|_| self.value.is_null())
            .unwrap_or_else(|| python::text(self.value).into())
    }
}

pub(super) struct Specs(Vec<Spec>);

impl Specs {
    /// The built-in specs, then those in the user's `kkvars.yml`.
    pub fn new(settings: &Value) -> Result<Self> {
        let built_in = parse_yaml(
            include_str!("specs.yml"),
            Source::named("built-in specs"),
            &Limits::default(),
        )?;
        let own = settings.get("localize").map(one_or_many).unwrap_or_default();
        built_in.children().chain(own).map(Spec::parse).collect::<Result<_>>().map(Self)
    }

    pub fn of_kind<'a>(&'a self, kind: &str, document: &'a Value) -> Result<Vec<Field<'a>>> {
        let version = document.get("apiVersion").map(Value::to_string).unwrap_or_default();
        self.fields(document, |spec| {
            spec.kinds.iter().any(|known| known == kind)
                && (spec.api_versions.is_empty() || spec.api_versions.contains(&version))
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
        let is_set = |name: &str| member(document, name).is_some_and(python::truthy);
        let mut fields = Vec::new();
        for spec in self.0.iter().filter(|spec| {
            applies(spec) && spec.needs.iter().all(|name| document.get(name).is_some())
        }) {
            spec.paths.iter().try_for_each(|path| spec.walk(document, path, &mut fields))?;
        }
        fields.retain(|field| {
            !field.value.is_null() || field.spec.with.as_deref().is_none_or(is_set)
        });
        Ok(fields)
    }
}

/// kustomize, like any Go program that reads JSON, ignores the letter case of a key.
fn member<'v>(map: &'v Value, name: &str) -> Option<&'v Value> {
    let is_spelt_like =
        |key: &Value| key.as_str().is_some_and(|key| key.eq_ignore_ascii_case(name));
    map.get(name).or_else(|| {
        map.as_map()?.iter().find(|(key, _)| is_spelt_like(key)).map(|(_, value)| value)
    })
}

impl Spec {
    fn parse(written: &Value) -> Result<Self> {
        let wrong = |message: String| Error::invalid(message).at(written.origin());
        let fields = written
            .as_map()
            .ok_or_else(|| wrong("a spec under 'localize' must be a map".into()))?;
        if let Some(key) =
            fields.keys().map(Value::to_string).find(|key| !KEYS.contains(&key.as_str()))
        {
            return Err(wrong(format!("a spec has no key '{key}'")).suggesting(&key, KEYS));
        }
        let texts = |name| {
            let items = fields.get(name).map(one_or_many).unwrap_or_default().iter();
            let texts: Option<Vec<_>> =
                items.map(|item| item.as_str().map(str::to_owned)).collect();
            texts.ok_or_else(|| wrong(format!("a spec's '{name}' must be text")))
        };
        let name = texts("reference")?.pop().unwrap_or_else(|| "file".into());
        let Some((_, reference)) = REFERENCES.into_iter().find(|(known, _)| *known == name) else {
            let known = REFERENCES.map(|(known, _)| known).join(", ");
            return Err(wrong(format!("'{name}' is not a kind of reference"))
                .with_hint(format!("use one of {known}")));
        };
        let usual_folder = match reference {
            Reference::Template => "templates",
            Reference::Vars => "vars",
            _ => "files",
        };
        let switches = |key| -> Result<Vec<(String, bool)>> {
            Ok(match fields.get(key).and_then(Value::as_map) {
                Some(switches) => switches
                    .iter()
                    .map(|(name, set)| (name.to_string(), python::truthy(set)))
                    .collect(),
                None => texts(key)?.into_iter().map(|name| (name, true)).collect(),
            })
        };
        let when = switches("when")?;
        let spec = Self {
            kinds: texts("kind")?,
            api_versions: texts("apiVersion")?,
            modules: texts("module")?,
            paths: texts("path")?,
            reference,
            under: texts("under")?.pop().unwrap_or_else(|| usual_folder.into()),
            default: texts("default")?.pop(),
            with: texts("with")?.pop(),
            needs: when.iter().map(|(name, _)| name.clone()).collect(),
            unless: when
                .into_iter()
                .map(|(name, on)| (name, !on))
                .chain(switches("unless")?)
                .collect(),
        };
        if spec.paths.is_empty() || spec.kinds.is_empty() == spec.modules.is_empty() {
            return Err(wrong("a spec needs a 'path', and either a 'kind' or a 'module'".into()));
        }
        Ok(spec)
    }

    /// Any step may hold one value or a list, so `[]` in a path is only for the reader.
    fn walk<'a>(
        &'a self,
        parent: &'a Value,
        path: &'a str,
        out: &mut Vec<Field<'a>>,
    ) -> Result<()> {
        static UNSET: Value = Value::NULL;
        let (step, rest) =
            path.split_once('.').map_or((path, None), |(step, rest)| (step, Some(rest)));
        let key = step.trim_end_matches("[]");
        let items = member(parent, key).map(one_or_many).filter(|items| !items.is_empty());
        for value in items.unwrap_or(std::slice::from_ref(&UNSET)) {
            let wrong = |wanted: &str| {
                let found =
                    if value.as_map().is_some() { "a map" } else { python::type_name(value) };
                Err(Error::invalid(format!("'{key}' must hold {wanted}, not {found}"))
                    .at(value.origin()))
            };
            match (rest, value.kind()) {
                (Some(rest), Kind::Map(_) | Kind::Null) => self.walk(value, rest, out)?,
                (Some(_), _) => return wrong("a map"),
                (None, Kind::Map(_) | Kind::List(_)) => return wrong("a path"),
                (None, _) if value.is_null() || value.as_str() == Some("") => {
                    out.extend(self.default.as_ref().map(|_| Field {
                        spec: self,
                        key,
                        value: &UNSET,
                    }));
                }
                (None, _) => out.push(Field { spec: self, key, value }),
            }
        }
        Ok(())
    }
}
