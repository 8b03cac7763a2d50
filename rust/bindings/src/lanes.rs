//! Putting a plain delta where the model would have put it.

use std::{iter, mem};

use blade_sse_core::{Counts, Delta};
use pyo3::prelude::*;
use pyo3::types::{PyByteArray, PyTuple, PyType};

use crate::events::Events;
use crate::raw::{self, SlotClass};
use crate::text;

/// Where a plain delta's text goes, and the event that reports it.
pub struct Lane {
    buffers: Py<PyTuple>,
    /// The text replaces the buffers' content, as progress does, and so takes up no room.
    replaces: bool,
    event_type: Py<PyType>,
    /// The event's fields after its text.
    event_fields: Py<PyTuple>,
    /// Worked out on first use, since `absorb` never needs it.
    event_class: Option<SlotClass>,
}

impl Lane {
    pub fn new(lesson: &Bound<'_, PyTuple>) -> PyResult<Self> {
        let (buffers, replaces, event_type, event_fields) = lesson.extract()?;
        Ok(Self { buffers, replaces, event_type, event_fields, event_class: None })
    }

    #[inline(always)]
    fn report<'py>(&mut self, py: Python<'py>, text: &str, to: &mut Events<'py>) -> PyResult<()> {
        let class = match &mut self.event_class {
            Some(class) => class,
            unset => unset.insert(SlotClass::new(self.event_type.bind(py))?),
        };
        let first = text::new_str(py, text)?.into_any();
        to.add(class, text.len(), iter::once(&first).chain(self.event_fields.bind(py).as_slice()))
    }
}

/// Consecutive texts of one lane, gathered so as to resize its buffers once.
#[derive(Default)]
struct Run {
    text: Vec<u8>,
    lane: Option<(Py<PyTuple>, bool)>,
}

impl Run {
    const SIZE: usize = 256;

    #[inline(always)]
    fn add(&mut self, py: Python<'_>, lane: &Lane, text: &[u8]) -> PyResult<()> {
        let is_same_lane = self.lane.as_ref().is_some_and(|(to, _)| to.is(&lane.buffers));
        if !is_same_lane || self.text.len() + text.len() > Self::SIZE {
            self.write(py)?;
            if text.len() > Self::SIZE {
                return write(lane.buffers.bind(py), lane.replaces, text);
            }
            self.lane = Some((lane.buffers.clone_ref(py), lane.replaces));
            self.text.reserve_exact(Self::SIZE);
        } else if lane.replaces {
            self.text.clear();
        }
        self.text.extend_from_slice(text);
        Ok(())
    }

    fn write(&mut self, py: Python<'_>) -> PyResult<()> {
        if let Some((buffers, replaces)) = self.lane.take() {
            write(&buffers.into_bound(py), replaces, &self.text)?;
            self.text.clear();
        }
        Ok(())
    }
}

fn write(buffers: &Bound<'_, PyTuple>, replaces: bool, text: &[u8]) -> PyResult<()> {
    buffers.as_slice().iter().try_for_each(|buffer| {
        let buffer = buffer.cast::<PyByteArray>()?;
        raw::write_at(buffer, if replaces { 0 } else { buffer.len() }, text)
    })
}

/// What the shortcut has taken since the model last heard from it.
#[derive(Default)]
pub struct Taken {
    /// How much more text the model had room for then.
    pub room: usize,
    run: Run,
    spent: usize,
    counts: Counts,
}

impl Taken {
    /// Returns false if there is no room, which is for the model to report.
    #[inline(always)]
    pub fn add<'py>(
        &mut self,
        py: Python<'py>,
        Delta { lane, text, counts }: Delta<'_, Lane>,
        events: Option<&mut Events<'py>>,
    ) -> PyResult<bool> {
        if !lane.replaces {
            if self.spent + text.len() > self.room {
                return Ok(false);
            }
            self.spent += text.len();
        }
        self.run.add(py, lane, text.as_bytes())?;
        if let Some(counts) = counts {
            self.counts = std::array::from_fn(|place| counts[place].or(self.counts[place]));
        }
        if let Some(events) = events {
            lane.report(py, text, events)?;
        }
        Ok(true)
    }

    /// Writes out the text, and returns its size and the latest counts.
    pub fn drain(&mut self, py: Python<'_>) -> PyResult<(usize, Counts)> {
        self.run.write(py)?;
        Ok((mem::take(&mut self.spent), mem::take(&mut self.counts)))
    }
}
