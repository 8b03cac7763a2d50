//! Takes plain deltas on the shortcut, and hands every other frame to the Python model.
//! `blade_sse._protocols.model` states the contract between them.

use std::sync::Arc;

use blade_sse_core::{Block, Classifier, Schema, Sink, is_shallow};
use jiter::{PythonParse, StringCacheMode};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyList, PyTuple};

use crate::events::Events;
use crate::lanes::{Lane, Taken};
use crate::text;

pub struct Reader {
    pub model: Py<PyAny>,
    pub classifier: Classifier<Lane>,
    pub frame_count: u64,
    taken: Taken,
}

/// A reader for the length of one `feed` or `absorb`.
pub struct Call<'a, 'py> {
    pub py: Python<'py>,
    pub reader: &'a mut Reader,
    pub events: Option<&'a mut Events<'py>>,
}

impl Sink for Call<'_, '_> {
    type Error = PyErr;

    #[inline(always)]
    fn take_block(&mut self, input: &[u8]) -> PyResult<usize> {
        let Reader { classifier, taken, frame_count, .. } = self.reader;
        if let Some((delta, length)) = classifier.classify_raw(input)
            && taken.add(self.py, delta, self.events.as_deref_mut())?
        {
            *frame_count += 1;
            return Ok(length);
        }
        Ok(0)
    }

    #[inline(never)]
    fn block(&mut self, block: Block<'_>) -> PyResult<()> {
        if block.data.is_none() && block.name.is_empty() {
            return Ok(());
        }
        self.reader.frame_count += 1;
        if let Some(delta) = self.reader.classifier.classify(&block)
            && self.reader.taken.add(self.py, delta, self.events.as_deref_mut())?
        {
            return Ok(());
        }
        let data = block.data.unwrap_or_default();
        self.reader.hand_over(self.py, block.name, data, self.events.as_deref_mut())
    }
}

impl Reader {
    pub fn new(model: Py<PyAny>, schema: Arc<Schema>) -> Self {
        Self { model, classifier: Classifier::new(schema), frame_count: 0, taken: Taken::default() }
    }

    fn hand_over<'py>(
        &mut self,
        py: Python<'py>,
        name: &[u8],
        data: &[u8],
        events: Option<&mut Events<'py>>,
    ) -> PyResult<()> {
        self.catch_up(py)?;
        let (model, made) = (self.model.bind(py), PyList::empty(py));
        let (event_name, frame) = (text::decode(py, name)?, parse_object(py, data));
        let arguments = (self.frame_count, event_name, PyBytes::new(py, data), frame, &made);
        let lesson = model.call_method1(intern!(py, "read"), arguments);
        events.map_or(Ok(()), |events| events.extend(&made, data.len()))?;
        let lesson = lesson?;
        if let Ok(lane) = lesson.cast::<PyTuple>() {
            self.classifier.learn(name, data, Lane::new(lane)?);
        } else if !lesson.is_truthy()? {
            self.classifier.forget();
            return Ok(());
        }
        self.taken.room = model.getattr(intern!(py, "room"))?.extract()?;
        Ok(())
    }

    /// Brings the model up to date with the shortcut.
    pub fn catch_up(&mut self, py: Python<'_>) -> PyResult<()> {
        let (spent, [first, second, third]) = self.taken.drain(py)?;
        if spent > 0 {
            let arguments = (spent, (first, second, third));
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
