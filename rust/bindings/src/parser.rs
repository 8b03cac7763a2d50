//! `Parser`: bytes in, `ServerSentEvent`s out.

use blade_sse_core::{Block, FeedError, Tokenizer};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyDict, PyList, PyString, PyTuple, PyType};

use crate::events::Events;
use crate::raw::SlotClass;
use crate::{checks, text};

const MAX_EVENT_SIZE: usize = 64 << 20;
const EVENT_FIELDS: usize = 4;

/// An incremental WHATWG event-stream parser.
///
/// It raises `LimitError` for an event of more than `max_event_size` bytes. After
/// reconnecting, pass the old parser's `last_event_id`, which lasts until the server sets another.
#[pyclass(module = "blade_sse", subclass, weakref, dict)]
pub struct Parser {
    tokenizer: Tokenizer,
    /// The id to send as `Last-Event-ID` when reconnecting.
    #[pyo3(get)]
    last_event_id: Py<PyString>,
    is_over_limit: bool,
    /// If set, the class of every event, and a block that sets a field but no data is one too.
    every_block_as: Option<&'static SlotClass>,
}

#[pymethods]
impl Parser {
    /// The arguments are left to `__init__`, so that a subclass can have its own.
    #[new]
    #[pyo3(signature = (*_arguments, **_options), text_signature = "(max_event_size=67108864, *, last_event_id='')")]
    fn new(_arguments: &Bound<'_, PyTuple>, _options: Option<&Bound<'_, PyDict>>) -> Self {
        Self {
            tokenizer: Tokenizer::new(MAX_EVENT_SIZE),
            last_event_id: intern!(_arguments.py(), "").clone().unbind(),
            is_over_limit: false,
            every_block_as: None,
        }
    }

    #[pyo3(signature = (max_event_size = MAX_EVENT_SIZE, *, last_event_id = None))]
    fn __init__(
        &mut self,
        #[pyo3(from_py_with = checks::event_size)] max_event_size: usize,
        last_event_id: Option<Py<PyString>>,
    ) {
        self.tokenizer = Tokenizer::new(max_event_size);
        if let Some(id) = last_event_id {
            self.last_event_id = id;
        }
    }

    /// The latest reconnection time that the server sent, in milliseconds.
    #[getter]
    fn retry(&self) -> Option<u64> {
        self.tokenizer.retry()
    }

    /// Return the events that this chunk completes.
    #[pyo3(signature = (chunk, /))]
    fn feed<'py>(&mut self, chunk: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyList>> {
        let py = chunk.py();
        let chunk = checks::as_bytes(chunk)?;
        let class = self.every_block_as.map_or_else(|| event_class(py), Ok)?;
        let (last_id, needs_data) = (&mut self.last_event_id, self.every_block_as.is_none());
        let mut events = Events::new(py);
        if !self.is_over_limit {
            let outcome = self.tokenizer.feed(chunk.as_bytes(), |block| {
                if let Some(id) = block.id {
                    *last_id = text::decode(py, id)?.unbind();
                }
                let sets_field = !block.name.is_empty()
                    || block.id.is_some_and(|id| !id.is_empty())
                    || block.retry.is_some();
                if block.data.is_some() || (sets_field && !needs_data) {
                    add_event(&mut events, class, &block, last_id.bind(py))?;
                }
                Ok(())
            });
            match outcome {
                Ok(()) => return events.finish(),
                Err(FeedError::Sink(error)) => return Err(error),
                Err(FeedError::TooLarge) => self.is_over_limit = true,
            }
        }
        Err(checks::event_too_large(self.tokenizer.max_event_size(), &events.finish()?))
    }

    fn _yield_every_block(&mut self, event_class: &Bound<'_, PyType>) -> PyResult<()> {
        self.every_block_as = Some(SlotClass::of(event_class, EVENT_FIELDS)?);
        Ok(())
    }
}

#[inline(always)]
fn add_event<'py>(
    events: &mut Events<'py>,
    class: &SlotClass,
    block: &Block<'_>,
    last_id: &Bound<'py, PyString>,
) -> PyResult<()> {
    let (py, data) = (last_id.py(), block.data.unwrap_or_default());
    let name = match block.name {
        [] => intern!(py, "message").clone(),
        name => text::decode(py, name)?,
    };
    let size = block.name.len() + data.len() + block.id.map_or(0, <[u8]>::len);
    let (data, retry) = (text::decode(py, data)?, block.retry.into_pyobject(py)?);
    events.add(class, size, [name.as_any(), data.as_any(), last_id.as_any(), &retry])
}

#[inline]
fn event_class(py: Python<'_>) -> PyResult<&'static SlotClass> {
    static CLASS: PyOnceLock<&SlotClass> = PyOnceLock::new();
    CLASS
        .get_or_try_init(py, || {
            let class = py.import("blade_sse._framing.event")?.getattr("ServerSentEvent")?;
            SlotClass::of(class.cast()?, EVENT_FIELDS)
        })
        .copied()
}
