//! Doing for a plain delta what the model did for the first one of its kind.

use std::{iter, mem};

use blade_sse_core::unicode::Text;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyString, PyTuple, PyType};

use crate::events::Events;
use crate::raw::EventClass;
use crate::text;

/// A text of this size goes to its targets at once, as the very `str` that its event has.
const LARGE_TEXT: usize = 8 << 10;
const MAX_TARGETS: usize = 128;

/// `blade_sse._framing.contract.PlainDelta`.
#[derive(FromPyObject)]
pub struct PlainDelta<'py> {
    text: Bound<'py, PyString>,
    targets: Bound<'py, PyTuple>,
    event_type: Option<Bound<'py, PyType>>,
    event_fields: Bound<'py, PyTuple>,
    replaces: bool,
}

/// What to do with one of a frame's texts.
pub struct Step {
    text: usize,
    /// Places in [`Shortcut::targets`].
    targets: Box<[usize]>,
    /// The text replaces what its targets hold, and so does not count toward the limit.
    replaces: bool,
    /// The event's class, and its fields after the text.
    event: Option<(EventClass, Py<PyTuple>)>,
}

/// One of the model's texts, with what is yet to be added to it.
struct Target {
    object: Py<PyAny>,
    pending: Vec<u8>,
}

impl Target {
    fn add(&self, text: &Bound<'_, PyString>) -> PyResult<()> {
        self.object.call_method1(text.py(), intern!(text.py(), "add"), (text,)).map(drop)
    }

    fn flush(&mut self, py: Python<'_>) -> PyResult<()> {
        match mem::take(&mut self.pending) {
            pending if pending.is_empty() => Ok(()),
            pending => self.add(&text::decode(py, &pending)?),
        }
    }
}

#[derive(Default)]
pub struct Shortcut {
    targets: Vec<Target>,
    /// How much more text the model may keep.
    pub bytes_left: usize,
    /// Whether any frame was taken since the last `flush`.
    has_news: bool,
}

impl Shortcut {
    /// Pairs what the model wrote with the frame's texts. `None` if it wrote anything else.
    pub fn plan(
        &mut self,
        deltas: &[PlainDelta<'_>],
        texts: &[Text<'_>],
    ) -> PyResult<Option<Vec<Step>>> {
        let mut steps = Vec::with_capacity(deltas.len());
        for delta in deltas {
            let written = delta.text.encode_utf8()?;
            let found = texts.iter().position(|text| text.as_bytes() == written.as_bytes());
            let Some(text) = found.filter(|_| self.targets.len() < MAX_TARGETS) else {
                return Ok(None);
            };
            let fields = &delta.event_fields;
            let class = delta.event_type.as_ref().map(|c| EventClass::new(c, 1 + fields.len()));
            steps.push(Step {
                text,
                targets: delta.targets.iter().map(|target| self.place_of(target)).collect(),
                replaces: delta.replaces,
                event: class.transpose()?.map(|class| (class, fields.clone().unbind())),
            });
        }
        Ok(Some(steps))
    }

    fn place_of(&mut self, object: Bound<'_, PyAny>) -> usize {
        self.targets.iter().position(|target| target.object.is(&object)).unwrap_or_else(|| {
            self.targets.reserve_exact(1);
            self.targets.push(Target { object: object.unbind(), pending: Vec::new() });
            self.targets.len() - 1
        })
    }

    /// Returns false if the text would pass the limit, which is for the model to report.
    #[inline(always)]
    pub fn apply<'py>(
        &mut self,
        py: Python<'py>,
        steps: &[Step],
        texts: &[Text<'_>],
        mut events: Option<&mut Events<'py>>,
    ) -> PyResult<bool> {
        let size = steps
            .iter()
            .filter(|step| !step.replaces)
            .map(|step| texts[step.text].as_bytes().len());
        let Some(bytes_left) = self.bytes_left.checked_sub(size.sum()) else { return Ok(false) };
        (self.bytes_left, self.has_news) = (bytes_left, true);
        for step in steps {
            let text = texts[step.text];
            let written = self.write(py, step, text)?;
            if let (Some((class, fields)), Some(events)) = (&step.event, events.as_deref_mut()) {
                let first = match written {
                    Some(large) => large.into_any(),
                    None => text::new_str(py, text)?.into_any(),
                };
                events.add(
                    class,
                    text.as_bytes().len(),
                    iter::once(&first).chain(fields.bind(py).as_slice()),
                )?;
            }
        }
        Ok(true)
    }

    /// Returns the text as a `str`, if that had to be made.
    #[inline(always)]
    fn write<'py>(
        &mut self,
        py: Python<'py>,
        step: &Step,
        text: Text<'_>,
    ) -> PyResult<Option<Bound<'py, PyString>>> {
        let large =
            (text.as_bytes().len() >= LARGE_TEXT).then(|| text::new_str(py, text)).transpose()?;
        for &place in &step.targets {
            let target = &mut self.targets[place];
            if step.replaces {
                target.pending.clear();
            } else if target.pending.len() + text.as_bytes().len() > LARGE_TEXT {
                target.flush(py)?;
            }
            match &large {
                Some(large) => target.add(large)?,
                None => target.pending.extend_from_slice(text.as_bytes()),
            }
        }
        Ok(large)
    }

    /// Gives the model its text, and returns whether any frame was taken since the last time.
    pub fn flush(&mut self, py: Python<'_>) -> PyResult<bool> {
        if self.has_news {
            self.targets.iter_mut().try_for_each(|target| target.flush(py))?;
        }
        Ok(mem::take(&mut self.has_news))
    }

    /// Call this only after `flush`, and along with dropping every step.
    pub fn forget(&mut self) {
        self.targets.clear();
    }
}
