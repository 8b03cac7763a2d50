//! `FrameReader`: the base class of the decoders. It takes plain deltas on the shortcut, and hands
//! every other frame to the Python model.

use std::mem;

use blade_sse_core::{Block, Classifier, FeedError, Sink, Tokenizer};
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PyTuple};
use pyo3::{PyTraverseError, PyVisit, intern};

use crate::events::{Events, truncate};
use crate::schema::Schema;
use crate::shortcut::{Shortcut, Steps};
use crate::{checks, record, text};

/// Two of the values of `blade_sse._framing.contract.Reading`.
const HEARTBEAT: u8 = 0;
const PLAIN: u8 = 2;

#[pyclass(module = "blade_sse._native", subclass)]
#[derive(Default)]
pub struct FrameReader {
    tokenizer: Tokenizer,
    link: Option<Link>,
    /// Chunks go straight to the tokenizer. While they do not, the model is asked about each.
    is_streaming: bool,
}

/// The model, and what the shortcut knows of it.
struct Link {
    model: Py<PyAny>,
    /// The model's `output`, and the two lists in it.
    output: Py<PyAny>,
    model_events: Py<PyList>,
    writes: Py<PyList>,
    schema: Py<Schema>,
    classifier: Classifier<Steps>,
    shortcut: Shortcut,
    frame_count: u64,
    heartbeat_count: u64,
    /// The model's answer, if it has read nothing since it was asked.
    is_finished: Option<bool>,
}

#[pymethods]
impl FrameReader {
    #[new]
    #[pyo3(signature = (*_arguments, **_options))]
    fn new(_arguments: &Bound<'_, PyTuple>, _options: Option<&Bound<'_, PyDict>>) -> Self {
        Self::default()
    }

    fn _attach(
        &mut self,
        model: Bound<'_, PyAny>,
        schema: Bound<'_, Schema>,
        max_event_size: usize,
    ) -> PyResult<()> {
        let py = model.py();
        let output = model.getattr(intern!(py, "output"))?;
        let link = Link {
            model_events: output.getattr(intern!(py, "events"))?.extract()?,
            writes: output.getattr(intern!(py, "writes"))?.extract()?,
            output: output.unbind(),
            model: model.unbind(),
            classifier: Classifier::new(schema.get().fields.clone()),
            schema: schema.unbind(),
            shortcut: Shortcut::default(),
            frame_count: 0,
            heartbeat_count: 0,
            is_finished: None,
        };
        let tokenizer = Tokenizer::new(max_event_size);
        *self = Self { tokenizer, link: Some(link), is_streaming: false };
        Ok(())
    }

    /// How many frames have come, heartbeats aside.
    #[getter]
    fn frame_count(&self) -> u64 {
        self.link.as_ref().map_or(0, |link| link.frame_count - link.heartbeat_count)
    }

    /// Whether the stream has said its last word, so that reading can stop.
    #[getter]
    fn finished(&mut self, py: Python<'_>) -> PyResult<bool> {
        let link = attached(&mut self.link)?;
        if link.is_finished.is_none() {
            link.is_finished =
                link.model.call_method0(py, intern!(py, "is_finished"))?.extract(py)?;
        }
        Ok(link.is_finished == Some(true))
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
    fn flush<'py>(&mut self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let link = attached(&mut self.link)?;
        self.is_streaming = false;
        link.catch_up(py)?;
        link.forget();
        let last = mem::take(&mut self.tokenizer).finish();
        let name = text::decode(py, &last.name)?;
        let arguments = (link.frame_count + 1, name, last.data, last.stray_line);
        link.model.bind(py).call_method1(intern!(py, "finish"), arguments)
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        let Some(link) = &self.link else { return Ok(()) };
        visit.call(&link.model)?;
        visit.call(&link.model_events)?;
        visit.call(&link.output)
    }
}

impl FrameReader {
    #[inline(always)]
    fn read<'py>(
        &mut self,
        chunk: &Bound<'py, PyAny>,
        mut events: Option<&mut Events<'py>>,
    ) -> PyResult<()> {
        let py = chunk.py();
        let mut chunk = checks::as_bytes(chunk)?;
        let link = attached(&mut self.link)?;
        if !self.is_streaming {
            let admitted = link.model.bind(py).call_method1(intern!(py, "admit"), (chunk,))?;
            let Some(start) = admitted.extract()? else { return Ok(()) };
            (chunk, self.is_streaming) = (start, true);
        }
        let mut pass = Pass { py, link, events: events.as_deref_mut() };
        let outcome = self.tokenizer.feed_to(chunk.as_bytes(), &mut pass);
        if !self.tokenizer.is_in_large_event() {
            link.classifier.release();
        }
        let Err(failure) = outcome else { return Ok(()) };

        self.is_streaming = false;
        let events = events.map_or_else(|| Ok(PyList::empty(py)), Events::finish)?;
        let error = match failure {
            FeedError::TooLarge => {
                checks::event_too_large(self.tokenizer.max_event_size(), &events)
            }
            FeedError::Sink(error) => error,
        };
        link.model.call_method1(py, "halt", (error.value(py), events))?;
        Err(error)
    }
}

#[inline]
fn attached(link: &mut Option<Link>) -> PyResult<&mut Link> {
    link.as_mut().ok_or_else(|| PyRuntimeError::new_err("the decoder's __init__ was not called"))
}

fn bytes_left(output: &Bound<'_, PyAny>) -> PyResult<usize> {
    output.getattr(intern!(output.py(), "bytes_left"))?.extract()
}

impl Link {
    /// Brings the model up to date with the shortcut, before it reads anything.
    fn catch_up(&mut self, py: Python<'_>) -> PyResult<()> {
        self.is_finished = None;
        if self.shortcut.flush(py)? {
            self.output.setattr(py, intern!(py, "bytes_left"), self.shortcut.bytes_left)?;
            for frame in self.classifier.last_frames() {
                let record = record::read(py, frame, self.schema.get(), true);
                self.model.call_method1(py, intern!(py, "catch_up"), (frame, record))?;
                self.shortcut.bytes_left = bytes_left(self.output.bind(py))?;
            }
        }
        Ok(())
    }

    /// Learns a frame that the model has just called plain, and returns whether it could.
    fn learn(&mut self, py: Python<'_>, block: &Block<'_>) -> PyResult<bool> {
        // A first frame with no text only opens the stream, and will not come again.
        let is_opening = self.frame_count == 1 && self.writes.bind(py).is_empty();
        if is_opening || !self.classifier.wants_to_learn() {
            return Ok(false);
        }
        self.shortcut.bytes_left = bytes_left(self.output.bind(py))?;
        let (writes, event_count) = (self.writes.bind(py), self.model_events.bind(py).len());
        self.classifier.learn(block, |texts| self.shortcut.plan(writes, event_count, texts))
    }

    fn forget(&mut self) {
        self.classifier.forget();
        self.shortcut.forget();
    }
}

/// One `feed` or `absorb`.
struct Pass<'a, 'py> {
    py: Python<'py>,
    link: &'a mut Link,
    events: Option<&'a mut Events<'py>>,
}

impl Pass<'_, '_> {
    fn hand_over(&mut self, block: &Block<'_>) -> PyResult<()> {
        let (py, link) = (self.py, &mut *self.link);
        link.catch_up(py)?;
        let data = block.data.unwrap_or_default();
        let is_unnamed = matches!(block.name, b"" | b"message");
        let record = is_unnamed.then(|| record::read(py, data, link.schema.get(), false)).flatten();
        let (model, number) = (link.model.bind(py), link.frame_count);
        let name = text::decode(py, block.name)?;
        let reading: u8 = match record {
            Some(frame) => {
                model.call_method1(intern!(py, "read_parsed"), (number, name, data, frame))
            }
            None => model.call_method1(intern!(py, "read"), (number, name, data)),
        }?
        .extract()?;
        if reading == HEARTBEAT {
            link.heartbeat_count += 1;
        } else if !(reading == PLAIN && link.learn(py, block)?) {
            link.forget();
        }
        Ok(())
    }

    /// Takes the model's events, which may hold all of a frame's parsed JSON.
    fn collect_events(&mut self, frame_size: usize) -> PyResult<()> {
        let made = self.link.model_events.bind(self.py);
        if let Some(events) = &mut self.events {
            made.iter().try_for_each(|event| events.push(event, 16 * frame_size))?;
        }
        truncate(made, 0)?;
        truncate(self.link.writes.bind(self.py), 0)
    }
}

impl Sink for Pass<'_, '_> {
    type Error = PyErr;

    #[inline(always)]
    fn take_block(&mut self, input: &[u8]) -> PyResult<usize> {
        let Link { classifier, shortcut, frame_count, .. } = self.link;
        let length = classifier.take_raw(
            input,
            #[inline(always)]
            |steps, texts, unseen| {
                shortcut.apply(self.py, steps, texts, unseen, self.events.as_deref_mut())
            },
        )?;
        *frame_count += u64::from(length > 0);
        Ok(length)
    }

    #[inline(never)]
    fn block(&mut self, block: Block<'_>) -> PyResult<()> {
        if block.data.is_none() && block.name.is_empty() {
            return Ok(());
        }
        let Link { classifier, shortcut, frame_count, .. } = self.link;
        *frame_count += 1;
        let is_taken = classifier.take(&block, |steps, texts, unseen| {
            shortcut.apply(self.py, steps, texts, unseen, self.events.as_deref_mut())
        })?;
        if is_taken {
            return Ok(());
        }
        let outcome = self.hand_over(&block);
        outcome.and(self.collect_events(block.data.map_or(0, <[u8]>::len)))
    }

    #[cold]
    fn stray_line(&mut self, line: &[u8]) -> PyResult<()> {
        self.link.catch_up(self.py)?;
        self.link.forget();
        self.link.model.call_method1(self.py, intern!(self.py, "read_stray_line"), (line,))?;
        self.collect_events(line.len())
    }
}
