//! JSON to Python objects, for the input that jiter and the standard module agree on.

use blade_sse_core::json::is_shallow;
use blade_sse_core::unicode::narrow_to_utf8;
use jiter::{PythonParse, StringCacheMode};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyString};

use crate::raw::narrow_units;

/// Parse `bytes` or a `str`. `None` leaves it to the standard module, which accepts a little more.
#[pyfunction]
#[pyo3(signature = (data, /))]
pub fn try_json<'py>(data: &Bound<'py, PyAny>) -> Option<Bound<'py, PyAny>> {
    match data.cast::<PyString>() {
        Ok(text) => match narrow_units(text) {
            Some(units) => parse(data.py(), &narrow_to_utf8(units)?),
            None => parse(data.py(), text.encode_utf8().ok()?.as_bytes()),
        },
        Err(_) => parse(data.py(), data.cast::<PyBytes>().ok()?.as_bytes()),
    }
}

fn parse<'py>(py: Python<'py>, bytes: &[u8]) -> Option<Bound<'py, PyAny>> {
    let cache_mode = StringCacheMode::Keys;
    let parser = PythonParse { allow_inf_nan: true, cache_mode, ..Default::default() };
    if is_shallow(bytes) {
        return parser.python_parse(py, bytes).ok();
    }
    // jiter allows one level more than our limit if that level is empty. A wrapper uses it up.
    let wrapper = parser.python_parse(py, &[b"[", bytes, b"]"].concat()).ok()?;
    wrapper.extract::<[_; 1]>().ok().map(|[value]| value)
}
