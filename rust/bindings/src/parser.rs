//! `Parser`: bytes in, `ServerSentEvent`s out.

use blade_sse_core::{FeedError, Tokenizer};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyList, PyString};

use crate::events::Events;
use crate::raw::SlotClass;
use crate::{shared, text};

const MAX_EVENT_SIZE: usize = 64 << 20;

/// An incremental WHATWG event-stream parser.
#[pyclass(module = "blade_sse", subclass)]
pub struct Parser {
    tokenizer: Tokenizer,
    #[pyo3(get)]
    last_event_id: Py<PyString>,
    over_limit: bool,
}

#[pymethods]
impl Parser {
    #[new]
    #[pyo3(signature = (max_event_size = MAX_EVENT_SIZE))]
    fn new(py: Python<'_>, #[pyo3(from_py_with = event_size)] max_event_size: usize) -> Self {
        Self {
            tokenizer: Tokenizer::new(max_event_size),
            last_event_id: intern!(py, "").clone().unbind(),
            over_limit: false,
        }
    }

    #[getter]
    fn retry(&self) -> Option<u64> {
        self.tokenizer.retry()
    }

    /// Return the events that this chunk completes.
    #[pyo3(signature = (chunk, /))]
    fn feed<'py>(&mut self, chunk: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyList>> {
        let py = chunk.py();
        let chunk = shared::as_bytes(chunk)?;
        let event_class = event_class(py)?;
        let mut events = Events::new(py);
        if !self.over_limit {
            let last_event_id = &mut self.last_event_id;
            let outcome = self.tokenizer.feed(chunk.as_bytes(), |block| {
                if let Some(id) = block.id {
                    *last_event_id = text::decode(py, id)?.unbind();
                }
                let Some(data) = block.data else { return Ok(()) };
                let name = match block.name {
                    [] => intern!(py, "message").clone(),
                    name => text::decode(py, name)?,
                };
                let (id, retry) = (last_event_id.bind(py), block.retry.into_pyobject(py)?);
                let size = block.name.len() + data.len() + block.id.map_or(0, <[u8]>::len);
                let data = text::decode(py, data)?;
                events.add(event_class, size, [name.as_any(), data.as_any(), id.as_any(), &retry])
            });
            match outcome {
                Ok(()) => return events.finish(),
                Err(FeedError::Sink(error)) => return Err(error),
                Err(FeedError::TooLarge) => self.over_limit = true,
            }
        }
        Err(shared::event_too_large(self.tokenizer.max_event_size(), events.finish()?.as_any()))
    }
}

pub fn event_size(value: &Bound<'_, PyAny>) -> PyResult<usize> {
    shared::size_limit("max_event_size", value)
}

#[inline]
fn event_class(py: Python<'_>) -> PyResult<&'static SlotClass> {
    static CLASS: PyOnceLock<SlotClass> = PyOnceLock::new();
    CLASS.get_or_try_init(py, || {
        SlotClass::new(py.import("blade_sse._events")?.getattr("ServerSentEvent")?.cast()?)
    })
}
