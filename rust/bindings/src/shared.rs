//! Input checks and errors, which both backends take from `blade_sse._framing.checks`.

use pyo3::call::PyCallArgs;
use pyo3::prelude::*;
use pyo3::types::PyBytes;

fn call<'py>(
    py: Python<'py>,
    function: &str,
    arguments: impl PyCallArgs<'py>,
) -> PyResult<Bound<'py, PyAny>> {
    py.import("blade_sse._framing.checks")?.call_method1(function, arguments)
}

/// Borrows `bytes`, and copies any other buffer, since Python code could change it mid-read.
#[inline]
pub fn as_bytes<'py>(chunk: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyBytes>> {
    static COPY: pyo3::sync::PyOnceLock<Py<PyAny>> = pyo3::sync::PyOnceLock::new();
    if let Ok(bytes) = chunk.cast_exact::<PyBytes>() {
        return Ok(bytes.clone());
    }
    let copy = COPY.import(chunk.py(), "blade_sse._framing.checks", "copy_buffer")?;
    Ok(copy.call1((chunk,))?.cast_into()?)
}

pub fn size_limit(setting: &str, value: &Bound<'_, PyAny>) -> PyResult<usize> {
    match value.extract() {
        Ok(size @ 1..) => Ok(size),
        _ => call(value.py(), "size_limit", (setting, value))?.extract(),
    }
}

pub fn event_too_large<'py>(limit: usize, events: &Bound<'py, PyAny>) -> PyErr {
    call(events.py(), "event_too_large", (limit, events)).map_or_else(|e| e, PyErr::from_value)
}
