//! Doing for a plain delta what the model did for the first one of its kind.

use std::{iter, mem};

use blade_sse_core::unicode::Text;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyList, PyString, PyTuple, PyType};
use smallvec::SmallVec;

use crate::events::Events;
use crate::raw::SlotClass;
use crate::text;

/// A text of this size goes to its targets at once, as the very `str` that its event has.
const LARGE_TEXT: usize = 8 << 10;
/// The most that the model counts toward its limit for one byte of a running value.
const MOST_PER_BYTE: usize = 64;
const MAX_TARGETS: usize = 128;

/// `blade_sse._framing.contract.Write`: a text, its target, and any target for a copy.
type Write<'py> = (Bound<'py, PyString>, Bound<'py, PyAny>, Option<Bound<'py, PyAny>>);

pub type Steps = SmallVec<[Step; 1]>;

/// What to do with one of a frame's texts.
pub struct Step {
    text: u8,
    /// Places in [`Shortcut::targets`].
    target: u8,
    copy: Option<u8>,
    /// The text replaces what its targets hold, and so does not count toward the limit.
    replaces: bool,
    /// The event's class, and its fields after the text.
    event: Option<(&'static SlotClass, Py<PyTuple>)>,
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

    #[inline(always)]
    fn write(&mut self, py: Python<'_>, text: &[u8], replaces: bool) -> PyResult<()> {
        if replaces {
            self.pending.clear();
        } else if self.pending.len() + text.len() > LARGE_TEXT {
            self.flush(py)?;
        }
        self.pending.extend_from_slice(text);
        Ok(())
    }

    #[inline(never)]
    fn flush(&mut self, py: Python<'_>) -> PyResult<()> {
        match mem::take(&mut self.pending) {
            pending if pending.is_empty() => Ok(()),
            pending => self.add(&text::decode(py, &pending)?),
        }
    }
}

#[derive(Default)]
pub struct Shortcut {
    targets: SmallVec<[Target; 2]>,
    /// How much more text the model may keep.
    pub bytes_left: usize,
    /// What has been taken from `bytes_left` for running values that the model has yet to see.
    reserved: usize,
    /// Whether any frame was taken since the last `flush`.
    has_news: bool,
}

impl Shortcut {
    /// Pairs the model's writes with the frame's texts. `None` if it wrote anything else, or made
    /// any other event.
    pub fn plan(
        &mut self,
        writes: &Bound<'_, PyList>,
        event_count: usize,
        texts: &[Text<'_>],
    ) -> PyResult<Option<Steps>> {
        let (py, mut steps) = (writes.py(), Steps::new());
        for write in writes {
            let (written, target, copy): Write<'_> = write.extract()?;
            let written = written.encode_utf8()?;
            // Two texts that differ only in their escapes cannot be told apart here.
            let is_it = |text: &Text<'_>| text.as_bytes() == written.as_bytes();
            let found = texts.iter().position(is_it);
            let found = found.filter(|&first| !texts[first + 1..].iter().any(is_it));
            let Some(text) = found.filter(|_| self.targets.len() < MAX_TARGETS) else {
                return Ok(None);
            };
            steps.push(Step {
                text: text as u8,
                replaces: target.getattr(intern!(py, "replaces"))?.extract()?,
                event: event_of(&target)?,
                target: self.place_of(target),
                copy: copy.map(|copy| self.place_of(copy)),
            });
        }
        let planned_events = steps.iter().filter(|step| step.event.is_some()).count();
        Ok((planned_events == event_count).then_some(steps))
    }

    fn place_of(&mut self, object: Bound<'_, PyAny>) -> u8 {
        let known = self.targets.iter().position(|target| target.object.is(&object));
        known.unwrap_or_else(|| {
            self.targets.push(Target { object: object.unbind(), pending: Vec::new() });
            self.targets.len() - 1
        }) as u8
    }

    /// Returns false if the limit might be passed, which is for the model to find out.
    #[inline(always)]
    pub fn apply<'py>(
        &mut self,
        py: Python<'py>,
        steps: &[Step],
        texts: &[Text<'_>],
        unseen_size: usize,
        mut events: Option<&mut Events<'py>>,
    ) -> PyResult<bool> {
        let size_of = |step: &Step| match step.replaces {
            true => 0,
            false => texts[usize::from(step.text)].as_bytes().len(),
        };
        let size = if let [only] = steps { size_of(only) } else { steps.iter().map(size_of).sum() };
        let reserve = unseen_size.saturating_mul(MOST_PER_BYTE);
        let Some(bytes_left) = self.bytes_left.checked_sub(size.saturating_add(reserve)) else {
            return Ok(false);
        };
        (self.bytes_left, self.has_news) = (bytes_left, true);
        self.reserved += reserve;
        for step in steps {
            let text = texts[usize::from(step.text)];
            let (bytes, mut large) = (text.as_bytes(), None);
            if bytes.len() < LARGE_TEXT {
                self.targets[usize::from(step.target)].write(py, bytes, step.replaces)?;
                if let Some(copy) = step.copy {
                    self.targets[usize::from(copy)].write(py, bytes, step.replaces)?;
                }
            } else {
                large = Some(self.write_large(py, step, text)?);
            }
            if let (Some((class, fields)), Some(events)) = (&step.event, events.as_deref_mut()) {
                let first = match large {
                    Some(large) => large.into_any(),
                    None => text::new_str(py, text)?.into_any(),
                };
                let values = iter::once(&first).chain(fields.bind(py).as_slice());
                events.add(class, bytes.len(), values)?;
            }
        }
        Ok(true)
    }

    #[cold]
    fn write_large<'py>(
        &mut self,
        py: Python<'py>,
        step: &Step,
        text: Text<'_>,
    ) -> PyResult<Bound<'py, PyString>> {
        let large = text::new_str(py, text)?;
        for place in iter::once(step.target).chain(step.copy) {
            let target = &mut self.targets[usize::from(place)];
            target.flush(py)?;
            target.add(&large)?;
        }
        Ok(large)
    }

    /// Gives the model its text, and returns whether any frame was taken since the last time.
    pub fn flush(&mut self, py: Python<'_>) -> PyResult<bool> {
        if self.has_news {
            self.bytes_left += mem::take(&mut self.reserved);
            self.targets.iter_mut().try_for_each(|target| target.flush(py))?;
        }
        Ok(mem::take(&mut self.has_news))
    }

    /// Call this only after `flush`, and along with dropping every step.
    pub fn forget(&mut self) {
        self.targets.clear();
    }
}

fn event_of(target: &Bound<'_, PyAny>) -> PyResult<Option<(&'static SlotClass, Py<PyTuple>)>> {
    let py = target.py();
    let class: Option<Bound<'_, PyType>> = target.getattr(intern!(py, "event_type"))?.extract()?;
    let Some(class) = class else { return Ok(None) };
    let fields = target.getattr(intern!(py, "event_fields"))?.cast_into::<PyTuple>()?;
    Ok(Some((SlotClass::of(&class, 1 + fields.len())?, fields.unbind())))
}
