//! Values and errors as Python's own.

use kkvars::value::Kind;
use kkvars::{Error, ErrorKind, Value};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyInt, PyList, PyTuple};

/// Each part that the command would mask is a `kkvars.Secret`.
pub fn to_python<'py>(py: Python<'py>, value: &Value) -> PyResult<Bound<'py, PyAny>> {
    let has_secret_key = || value.as_map().is_some_and(|map| map.keys().any(Value::holds_secret));
    if value.is_secret() || (value.holds_secret() && has_secret_key()) {
        let clear = to_python(py, &value.revealed())?;
        return py.import("kkvars._secret")?.call_method1("Secret", (clear,));
    }
    match value.kind() {
        Kind::Null => Ok(py.None().into_bound(py)),
        Kind::Bool(flag) => flag.into_bound_py_any(py),
        Kind::Int(number) => number.into_bound_py_any(py),
        // Python limits the length of a decimal number.
        Kind::BigInt(number) => py.get_type::<PyInt>().call1((number.to_str_radix(16), 16)),
        Kind::Float(number) => number.into_bound_py_any(py),
        Kind::Bytes(bytes) => Ok(PyBytes::new(py, bytes).into_any()),
        Kind::Timestamp(moment) => {
            let text = moment.iso('T');
            let class = if text.contains('T') { "datetime" } else { "date" };
            py.import("datetime")?.getattr(class)?.call_method1("fromisoformat", (text,))
        }
        Kind::List(items) => {
            let list = PyList::empty(py);
            for item in items.iter() {
                list.append(to_python(py, item)?)?;
            }
            Ok(list.into_any())
        }
        Kind::Map(map) => {
            let dict = PyDict::new(py);
            for (key, item) in map.iter() {
                dict.set_item(to_key(py, key)?, to_python(py, item)?)?;
            }
            Ok(dict.into_any())
        }
        _ => value.text().into_bound_py_any(py),
    }
}

/// A list can't be a key in Python, so such a key was a tuple.
fn to_key<'py>(py: Python<'py>, key: &Value) -> PyResult<Bound<'py, PyAny>> {
    let Some(items) = key.as_list() else { return to_python(py, key) };
    let items = items.iter().map(|item| to_key(py, item)).collect::<PyResult<Vec<_>>>()?;
    Ok(PyTuple::new(py, items)?.into_any())
}

pub fn to_exception(py: Python, error: &Error) -> PyErr {
    match exception(py, error) {
        Ok(exception) => PyErr::from_value(exception),
        Err(failure) => failure,
    }
}

fn exception<'py>(py: Python<'py>, error: &Error) -> PyResult<Bound<'py, PyAny>> {
    let class = match error.kind() {
        ErrorKind::UnknownHost => "UnknownHostError",
        ErrorKind::Undefined => "UndefinedError",
        ErrorKind::Unknown => "NeedsRunError",
        ErrorKind::Vault => "VaultError",
        _ => "Error",
    };
    let exception = py.import("kkvars._errors")?.call_method1(class, (error.to_string(),))?;
    exception.setattr("message", error.message())?;
    exception.setattr("host", error.host())?;
    exception.setattr("variable", error.variable())?;
    exception.setattr("file", error.origin().source().short_name())?;
    exception.setattr("line", error.origin().line())?;
    exception.setattr("hint", error.hint())?;
    Ok(exception)
}
