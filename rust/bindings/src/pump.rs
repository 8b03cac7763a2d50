//! `Pump`: the base class of the decoders.

use std::mem;
use std::sync::Arc;

use blade_sse_core::{FeedError, Role, Tokenizer};
use pyo3::exceptions::{PyRuntimeError, PyValueError};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyList, PyTuple, PyType};

use crate::events::Events;
use crate::parser::event_size;
use crate::reader::{Call, Reader};
use crate::{raw, shared, text};

/// The fields that a model reads, compiled once and shared by its decoders.
#[pyclass(module = "blade_sse._native", frozen)]
pub struct Schema(Arc<blade_sse_core::Schema>);

#[pymethods]
impl Schema {
    #[new]
    fn new(roles: &Bound<'_, PyDict>) -> PyResult<Self> {
        let mut schema = blade_sse_core::Schema::default();
        for (path, role) in roles {
            let role = match role.extract()? {
                "fixed" => Role::Fixed,
                "text" => Role::Text,
                "label" => Role::Label,
                "count0" => Role::Count(0),
                "count1" => Role::Count(1),
                "count2" => Role::Count(2),
                other => return Err(PyValueError::new_err(format!("unknown role {other:?}"))),
            };
            schema.insert(&path.extract::<Vec<String>>()?, role);
        }
        Ok(Self(Arc::new(schema)))
    }
}

#[derive(Default, PartialEq)]
enum Phase {
    #[default]
    Reading,
    /// An exception lost the rest of a chunk, so nothing after it can be trusted.
    Halted,
    Flushed,
}

#[pyclass(module = "blade_sse._native", subclass)]
#[derive(Default)]
pub struct Pump {
    tokenizer: Tokenizer,
    reader: Option<Reader>,
    phase: Phase,
}

#[pymethods]
impl Pump {
    #[new]
    #[pyo3(signature = (*_arguments, **_options))]
    fn new(_arguments: &Bound<'_, PyTuple>, _options: Option<&Bound<'_, PyDict>>) -> Self {
        Self::default()
    }

    fn _attach(
        &mut self,
        model: Py<PyAny>,
        schema: &Schema,
        #[pyo3(from_py_with = event_size)] max_event_size: usize,
    ) {
        self.reader = Some(Reader::new(model, schema.0.clone()));
        self.tokenizer = Tokenizer::new(max_event_size);
        self.phase = Phase::Reading;
    }

    /// Makes `feed` and `absorb` cheaper to call on instances of exactly this class.
    #[classmethod]
    fn _adopt_methods(class: &Bound<'_, PyType>) -> PyResult<()> {
        ["feed", "absorb"].into_iter().try_for_each(|name| raw::adopt_method(class, name))
    }

    #[getter]
    fn _frame_count(&self) -> u64 {
        self.reader.as_ref().map_or(0, |reader| reader.frame_count)
    }

    /// Read a chunk and return the events that it completes.
    #[pyo3(signature = (chunk, /))]
    fn feed<'py>(&mut self, chunk: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyList>> {
        let mut events = Events::new(chunk.py());
        self.read(chunk, Some(&mut events))?;
        events.finish()
    }

    /// Read a chunk into the result without making events.
    #[pyo3(signature = (chunk, /))]
    fn absorb(&mut self, chunk: &Bound<'_, PyAny>) -> PyResult<()> {
        self.read(chunk, None)
    }

    /// End the input and return the last events.
    fn flush<'py>(&mut self, py: Python<'py>) -> PyResult<Bound<'py, PyList>> {
        let events = PyList::empty(py);
        let reader = attached(&mut self.reader)?;
        if mem::replace(&mut self.phase, Phase::Flushed) != Phase::Flushed {
            reader.classifier.forget();
            reader.catch_up(py)?;
            let mut tokenizer = mem::take(&mut self.tokenizer);
            let last = tokenizer.finish();
            let data = last.data.map(|data| PyBytes::new(py, data));
            let arguments = (reader.frame_count + 1, text::decode(py, last.name)?, data, &events);
            reader.model.call_method1(py, intern!(py, "finish"), arguments)?;
        }
        Ok(events)
    }
}

impl Pump {
    #[inline(always)]
    fn read<'py>(
        &mut self,
        chunk: &Bound<'py, PyAny>,
        mut events: Option<&mut Events<'py>>,
    ) -> PyResult<()> {
        let py = chunk.py();
        let chunk = shared::as_bytes(chunk)?;
        let reader = attached(&mut self.reader)?;
        if self.phase != Phase::Reading {
            return Err(PyErr::from_value(reader.model.bind(py).call_method0("refusal")?));
        }
        let mut call = Call { py, reader, events: events.as_deref_mut() };
        let outcome = self.tokenizer.feed_to(chunk.as_bytes(), &mut call);
        reader.classifier.release();
        let Err(failure) = outcome else { return Ok(()) };

        self.phase = Phase::Halted;
        let events = events.map_or_else(|| Ok(PyList::empty(py)), |events| events.finish())?;
        let error = match failure {
            FeedError::TooLarge => {
                shared::event_too_large(self.tokenizer.max_event_size(), &events)
            }
            FeedError::Sink(error) => error,
        };
        reader.model.call_method1(py, "halt", (error.value(py), events))?;
        Err(error)
    }
}

#[inline]
fn attached(reader: &mut Option<Reader>) -> PyResult<&mut Reader> {
    reader.as_mut().ok_or_else(|| PyRuntimeError::new_err("the decoder's __init__ was not called"))
}
