//! `Dechunker`: a chunked HTTP body in, its content out.

use blade_sse_core::dechunker::{self, BodyEnd};
use pyo3::prelude::*;
use pyo3::types::PyBytes;

#[pyclass(module = "blade_sse._native")]
#[derive(Default)]
pub struct Dechunker(dechunker::Dechunker);

#[pymethods]
impl Dechunker {
    #[new]
    fn new() -> Self {
        Self::default()
    }

    /// Return the content in `data`, up to any fault.
    #[pyo3(signature = (data, /))]
    fn feed<'py>(&mut self, py: Python<'py>, data: &[u8]) -> Bound<'py, PyBytes> {
        // A live read holds one chunk, which needs no joining.
        let (mut last, mut joined) = (&data[..0], Vec::new());
        self.0.feed(data, |piece| {
            if !last.is_empty() {
                joined.reserve(data.len() - joined.len());
                joined.extend_from_slice(last);
            }
            last = piece;
        });
        if joined.is_empty() {
            return PyBytes::new(py, last);
        }
        joined.extend_from_slice(last);
        PyBytes::new(py, &joined)
    }

    #[getter]
    fn has_ended(&self) -> bool {
        self.0.end().is_some()
    }

    #[getter]
    fn has_excess(&self) -> bool {
        self.0.end() == Some(BodyEnd::WithExcess)
    }

    #[getter]
    fn fault(&self) -> Option<String> {
        match self.0.end()? {
            BodyEnd::Broken(error) => Some(error.to_string()),
            _ => None,
        }
    }
}
