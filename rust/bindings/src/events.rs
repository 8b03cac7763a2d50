//! The list that `feed` returns.

use pyo3::prelude::*;
use pyo3::types::PyList;

use crate::raw::{self, SlotClass};

/// The most that a list may keep alive while it waits to be used again.
const MAX_KEPT_SIZE: usize = 256 << 10;
const EVENT_SIZE: usize = 128;

pub struct Events<'py> {
    list: Bound<'py, PyList>,
    /// Any items past this many are left from the list's last use.
    count: usize,
    size: usize,
}

impl<'py> Events<'py> {
    #[inline(always)]
    pub fn new(py: Python<'py>) -> Self {
        Self { list: raw::take_list(py), count: 0, size: 0 }
    }

    #[inline(always)]
    pub fn add<'a>(
        &mut self,
        class: &SlotClass,
        text_size: usize,
        values: impl IntoIterator<Item = &'a Bound<'py, PyAny>>,
    ) -> PyResult<()>
    where
        'py: 'a,
    {
        class.put(&self.list, self.count, values)?;
        self.count += 1;
        self.size += EVENT_SIZE + text_size;
        Ok(())
    }

    /// Adds the events that Python made of a frame, which may hold all of its parsed JSON.
    pub fn extend(&mut self, events: &Bound<'py, PyList>, frame_size: usize) -> PyResult<()> {
        if !events.is_empty() {
            self.list.set_slice(self.count, self.count + events.len(), events)?;
            self.count += events.len();
            self.size += EVENT_SIZE * events.len() + 16 * frame_size;
        }
        Ok(())
    }

    #[inline(always)]
    pub fn finish(&mut self) -> PyResult<Bound<'py, PyList>> {
        if self.list.len() > self.count {
            self.list.del_slice(self.count, self.list.len())?;
        }
        if self.size < MAX_KEPT_SIZE {
            raw::keep_list(&self.list);
        }
        Ok(self.list.clone())
    }
}
