//! `Pump`: the base class of the decoders. It takes plain deltas itself and hands every other
//! frame to the Python model. `blade_sse._protocols.model` states the contract between them.

use std::sync::Arc;
use std::{iter, mem};

use blade_sse_core::{Block, Classifier, Counts, Delta, FeedError, Role, Tokenizer, is_shallow};
use jiter::{PythonParse, StringCacheMode};
use pyo3::exceptions::{PyRuntimeError, PyValueError};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyByteArray, PyBytes, PyDict, PyList, PyTuple, PyType};

use crate::parser::event_size;
use crate::raw::{self, SlotClass};
use crate::shared;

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

/// Where a plain delta's text goes, and the event that reports it.
struct Lane {
    buffers: Vec<Py<PyByteArray>>,
    /// The text replaces the buffers' content, as progress does, and so takes up no room.
    replaces: bool,
    event_type: Py<PyType>,
    /// The event's fields after its text.
    event_fields: Py<PyTuple>,
    /// Worked out on first use, since `absorb` never needs it.
    event_class: Option<SlotClass>,
}

impl Lane {
    #[inline]
    fn event<'py>(&mut self, py: Python<'py>, text: &str) -> PyResult<Bound<'py, PyAny>> {
        let class = match &mut self.event_class {
            Some(class) => class,
            unset => unset.insert(SlotClass::new(self.event_type.bind(py))?),
        };
        let fields = self.event_fields.bind(py).as_slice().iter().cloned();
        class.instantiate(py, iter::once(raw::new_str(py, text)?.into_any()).chain(fields))
    }
}

/// The model, and what the shortcut has done since the model last heard from it.
struct Reader {
    model: Py<PyAny>,
    classifier: Classifier<Lane>,
    frame_count: u64,
    room: usize,
    spent: usize,
    counts: Counts,
}

impl Reader {
    #[inline]
    fn read<'py>(
        &mut self,
        py: Python<'py>,
        block: &Block<'_>,
        events: Option<&Bound<'py, PyList>>,
    ) -> PyResult<()> {
        if block.data.is_none() && block.name.is_empty() {
            return Ok(());
        }
        let data = block.data.unwrap_or_default();
        self.frame_count += 1;
        let Some(Delta { lane, text, counts }) = self.classifier.classify(block.name, data) else {
            return self.hand_over(py, block.name, data, events);
        };
        if !lane.replaces {
            if self.spent + text.len() > self.room {
                return self.hand_over(py, block.name, data, events);
            }
            self.spent += text.len();
        }
        for buffer in &lane.buffers {
            let buffer = buffer.bind(py);
            raw::write_at(buffer, if lane.replaces { 0 } else { buffer.len() }, text.as_bytes())?;
        }
        for (latest, count) in self.counts.iter_mut().zip(counts) {
            *latest = count.or(*latest);
        }
        events.map_or(Ok(()), |events| events.append(lane.event(py, text)?))
    }

    #[inline(never)]
    fn hand_over<'py>(
        &mut self,
        py: Python<'py>,
        name: &[u8],
        data: &[u8],
        events: Option<&Bound<'py, PyList>>,
    ) -> PyResult<()> {
        self.catch_up(py)?;
        let arguments = (
            self.frame_count,
            raw::decode(py, name)?,
            PyBytes::new(py, data),
            parse_object(py, data),
            events.cloned().unwrap_or_else(|| PyList::empty(py)),
        );
        let lesson = self.model.bind(py).call_method1(intern!(py, "read"), arguments)?;
        if let Ok(lane) = lesson.cast::<PyTuple>() {
            let (buffers, replaces, event_type, event_fields) = lane.extract()?;
            let lane = Lane { buffers, replaces, event_type, event_fields, event_class: None };
            self.classifier.learn(name, data, lane);
        } else if !lesson.is_truthy()? {
            self.classifier.forget();
            return Ok(());
        }
        self.room = self.model.bind(py).getattr(intern!(py, "room"))?.extract()?;
        Ok(())
    }

    fn catch_up(&mut self, py: Python<'_>) -> PyResult<()> {
        if self.spent > 0 {
            let [first, second, third] = mem::take(&mut self.counts);
            let arguments = (mem::take(&mut self.spent), (first, second, third));
            self.model.call_method1(py, intern!(py, "catch_up"), arguments)?;
        }
        Ok(())
    }
}

/// `None` leaves the frame to the standard `json` module, which accepts a little more.
fn parse_object<'py>(py: Python<'py>, data: &[u8]) -> Option<Bound<'py, PyAny>> {
    let parser = PythonParse {
        allow_inf_nan: true,
        cache_mode: StringCacheMode::Keys,
        ..Default::default()
    };
    if !data.starts_with(b"{") {
        return None;
    }
    if is_shallow(data) {
        return parser.python_parse(py, data).ok();
    }
    // jiter allows one level more than our limit if that level is empty. A wrapper uses it up.
    let wrapper = parser.python_parse(py, &[b"[", data, b"]"].concat()).ok()?;
    wrapper.extract::<[_; 1]>().ok().map(|[frame]| frame)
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
        let classifier = Classifier::new(schema.0.clone());
        let counts = Counts::default();
        self.reader = Some(Reader { model, classifier, frame_count: 0, room: 0, spent: 0, counts });
        self.tokenizer = Tokenizer::new(max_event_size);
        self.phase = Phase::Reading;
    }

    #[getter]
    fn _frame_count(&self) -> u64 {
        self.reader.as_ref().map_or(0, |reader| reader.frame_count)
    }

    /// Read a chunk and return the events that it completes.
    #[pyo3(signature = (chunk, /))]
    fn feed<'py>(&mut self, chunk: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyList>> {
        let events = PyList::empty(chunk.py());
        self.read(chunk, Some(&events))?;
        Ok(events)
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
            let arguments = (reader.frame_count + 1, raw::decode(py, last.name)?, data, &events);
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
        events: Option<&Bound<'py, PyList>>,
    ) -> PyResult<()> {
        let py = chunk.py();
        let chunk = shared::as_bytes(chunk)?;
        let reader = attached(&mut self.reader)?;
        if self.phase != Phase::Reading {
            return Err(PyErr::from_value(reader.model.bind(py).call_method0("refusal")?));
        }
        let outcome =
            self.tokenizer.feed(chunk.as_bytes(), |block| reader.read(py, &block, events));
        reader.classifier.release();
        let Err(failure) = outcome else { return Ok(()) };

        self.phase = Phase::Halted;
        let events = events.cloned().unwrap_or_else(|| PyList::empty(py));
        let error = match failure {
            FeedError::TooLarge => {
                shared::event_too_large(self.tokenizer.max_event_size(), &events)
            }
            FeedError::Callback(error) => error,
        };
        reader.model.call_method1(py, "halt", (error.value(py), events))?;
        Err(error)
    }
}

#[inline]
fn attached(reader: &mut Option<Reader>) -> PyResult<&mut Reader> {
    reader.as_mut().ok_or_else(|| PyRuntimeError::new_err("the decoder's __init__ was not called"))
}
