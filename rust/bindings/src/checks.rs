//! Input checks and errors, which both backends take from `blade_sse._framing.checks`.

use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyBytes, PyList};

const MODULE: &str = "blade_sse._framing.checks";

/// Borrows `bytes`, and copies any other buffer, since Python code could change it mid-read.
#[inline(always)]
pub fn as_bytes<'py>(chunk: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyBytes>> {
    chunk.cast_exact::<PyBytes>().map_or_else(|_| copy(chunk), |bytes| Ok(bytes.clone()))
}

#[cold]
fn copy<'py>(chunk: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyBytes>> {
    static COPY: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    Ok(COPY.import(chunk.py(), MODULE, "copy_buffer")?.call1((chunk,))?.cast_into()?)
}

pub fn event_size(value: &Bound<'_, PyAny>) -> PyResult<usize> {
    match value.extract() {
        Ok(size @ 1..) => Ok(size),
        _ => {
            let module = value.py().import(MODULE)?;
            module.call_method1("size_limit", ("max_event_size", value))?.extract()
        }
    }
}

pub fn event_too_large(limit: usize, events: &Bound<'_, PyList>) -> PyErr {
    let module = events.py().import(MODULE);
    let error = module.and_then(|module| module.call_method1("event_too_large", (limit, events)));
    error.map_or_else(|failure| failure, PyErr::from_value)
}
