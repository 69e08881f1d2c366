//! `kkvars._native`: [`kkvars::Project`] for Python. The package beside this folder is its public,
//! typed face.

mod convert;

use std::path::PathBuf;
use std::sync::Arc;

use kkvars::inspect::Finding;
use kkvars::loader::{Loader, LoaderOptions};
use kkvars::{Dialect, Map, ProjectOptions, Value};
use pyo3::prelude::*;

use convert::{to_exception, to_python};

/// The arguments of `kkvars.Project`.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct Options {
    root: PathBuf,
    inventories: Vec<String>,
    playbook: Option<PathBuf>,
    play_number: Option<usize>,
    play_name: Option<String>,
    task: Option<String>,
    extra_vars: Vec<String>,
    facts: Option<PathBuf>,
    config: Option<PathBuf>,
    is_kubekey: bool,
    ansible_version: Option<String>,
    /// Each with its label.
    vault_password_files: Vec<(String, PathBuf)>,
    skip_locked: bool,
    allow_exec: bool,
    untrusted: bool,
    /// Where this Python's packages put their commands.
    scripts: PathBuf,
}

impl Options {
    fn loader(&self) -> kkvars::Result<Loader> {
        let mut options = LoaderOptions::default();
        options.root = self.root.clone();
        options.installed_in = Some(self.scripts.clone());
        options.ansible_version = self.ansible_version.as_deref().map(str::parse).transpose()?;
        options.permissions.exec = self.allow_exec;
        options.permissions.untrusted = self.untrusted;
        options.permissions.skip_locked = self.skip_locked;
        for (label, file) in &self.vault_password_files {
            options.keyring.add_file(label, self.root.join(file));
        }
        Loader::open(options)
    }

    fn open(self) -> kkvars::Result<kkvars::Project> {
        let loader = Arc::new(self.loader()?);
        let mut options = ProjectOptions::default();
        options.task = self.task;
        options.sources.inventories = self.inventories;
        options.sources.playbook = self.playbook;
        options.sources.play = self.play_number;
        options.sources.play_name = self.play_name;
        options.sources.extra_vars = self.extra_vars;
        options.sources.facts = self.facts;
        options.sources.kubekey_config = self.config;
        if self.is_kubekey {
            options.sources.dialect = Some(Dialect::KubeKey);
        }
        kkvars::Project::open_with(loader, &options)
    }
}

/// In a box, since it needs more alignment than Python gives an object.
#[pyclass(frozen, module = "kkvars._native")]
struct Project(Box<kkvars::Project>);

type Answer<'py> = PyResult<Bound<'py, PyAny>>;

/// Does `work` without the GIL, and gives its result as Python's values.
fn answer<'py>(
    py: Python<'py>,
    work: impl FnOnce() -> kkvars::Result<Value> + Send,
) -> Answer<'py> {
    match py.detach(work) {
        Ok(value) => to_python(py, &value),
        Err(error) => Err(to_exception(py, &error)),
    }
}

#[pymethods]
impl Project {
    #[new]
    fn new(py: Python, options: Options) -> PyResult<Self> {
        match py.detach(|| options.open()) {
            Ok(project) => Ok(Self(Box::new(project))),
            Err(error) => Err(to_exception(py, &error)),
        }
    }

    fn hosts<'py>(&self, py: Python<'py>, pattern: &str) -> Answer<'py> {
        answer(py, || Ok(self.0.hosts(pattern)?.into_iter().collect()))
    }

    fn groups<'py>(&self, py: Python<'py>) -> Answer<'py> {
        answer(py, || {
            let groups = self.0.groups()?.into_iter();
            Ok(groups.map(|(name, hosts)| (name, Value::from_iter(hosts))).collect::<Map>().into())
        })
    }

    fn get<'py>(&self, py: Python<'py>, host: &str, path: &str) -> Answer<'py> {
        answer(py, || self.0.get(host, path))
    }

    fn variables<'py>(&self, py: Python<'py>, host: &str) -> Answer<'py> {
        answer(py, || {
            let resolved = self.0.variables(host)?;
            for failure in resolved.failures {
                self.0.snapshot().loader().warn(failure);
            }
            Ok(resolved.values.into())
        })
    }

    fn eval<'py>(&self, py: Python<'py>, host: &str, expression: &str) -> Answer<'py> {
        answer(py, || self.0.eval(host, expression))
    }

    fn render<'py>(&self, py: Python<'py>, host: &str, file: &str) -> Answer<'py> {
        answer(py, || self.0.render(host, file))
    }

    fn explain<'py>(&self, py: Python<'py>, host: &str, path: &str) -> Answer<'py> {
        answer(py, || Ok(self.0.explain(host, path)?.to_value()))
    }

    fn check<'py>(&self, py: Python<'py>, pattern: &str) -> Answer<'py> {
        answer(py, || Ok(self.0.check(pattern)?.iter().map(Finding::to_value).collect()))
    }

    fn take_warnings(&self) -> Vec<String> {
        self.0.take_warnings().iter().map(ToString::to_string).collect()
    }
}

#[pymodule]
fn _native(module: &Bound<PyModule>) -> PyResult<()> {
    module.add("MASK", kkvars::value::MASK)?;
    module.add("VERSION", env!("CARGO_PKG_VERSION"))?;
    module.add_class::<Project>()
}
