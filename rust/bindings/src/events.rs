//! The list that `feed` returns.
//!
//! Making a list and its events takes about a third of a call. So, as `zip` does with its tuple,
//! `feed` refills those of an earlier call if nothing else refers to them.

use std::mem;
use std::sync::Mutex;

use pyo3::prelude::*;
use pyo3::types::{PyList, PyTuple};

use crate::raw::{SlotClass, references};

/// The most that a list may keep alive while it waits to be used again.
const MAX_KEPT_SIZE: usize = 256 << 10;
const EVENT_SIZE: usize = 128;

type Spares = [Option<Py<PyList>>; 2];

/// The two lists that were returned last, older first. A caller's loop variable still holds an
/// event of the newer one.
static SPARES: Mutex<Spares> = Mutex::new([None, None]);

/// For `gc.callbacks`. A spare event must not keep alive what a caller has put in it.
#[pyfunction]
#[pyo3(signature = (*_arguments))]
pub fn drop_spare_events(_arguments: &Bound<'_, PyTuple>) {
    drop_spares();
}

fn drop_spares() {
    // The lock is let go first, since dropping an event can run any code.
    let spares = SPARES.try_lock().map(|mut spares| mem::take(&mut *spares));
    drop(spares);
}

#[inline(always)]
fn spare_list(py: Python<'_>) -> Bound<'_, PyList> {
    // Without the GIL, a reference count does not show that an object is ours alone.
    if !cfg!(Py_GIL_DISABLED)
        && let Ok(mut spares) = SPARES.try_lock()
    {
        spares.swap(0, 1);
        if let Some(list) = &spares[1]
            && references(list.bind(py)) == 1
        {
            return list.bind(py).clone();
        }
        let list = PyList::empty(py);
        let in_use = spares[1].replace(list.clone().unbind());
        drop(spares);
        drop(in_use.map(|list| list.into_bound(py)));
        return list;
    }
    PyList::empty(py)
}

/// `del_slice` would make a slice object first.
#[inline(always)]
pub fn truncate(list: &Bound<'_, PyList>, length: usize) -> PyResult<()> {
    if list.len() > length {
        list.set_slice(length, list.len(), &PyTuple::empty(list.py()))?;
    }
    Ok(())
}

pub struct Events<'py> {
    list: Bound<'py, PyList>,
    /// Any items past this many are left from the list's last use.
    count: usize,
    size: usize,
}

impl<'py> Events<'py> {
    #[inline(always)]
    pub fn new(py: Python<'py>) -> Self {
        Self { list: spare_list(py), count: 0, size: 0 }
    }

    /// Adds an event with `values` in the order of its fields.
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
        match class.unused(&self.list, self.count) {
            Some(event) => {
                class.fill(&event, values);
                self.count += 1;
                self.size += EVENT_SIZE + text_size;
                Ok(())
            }
            None => {
                let event = class.blank(self.list.py())?;
                class.fill(&event, values);
                self.push(event.into_any(), text_size)
            }
        }
    }

    /// Adds an event that keeps about `size` bytes alive.
    pub fn push(&mut self, event: Bound<'py, PyAny>, size: usize) -> PyResult<()> {
        if self.count < self.list.len() {
            self.list.set_item(self.count, event)?;
        } else {
            self.list.append(event)?;
        }
        self.count += 1;
        self.size += EVENT_SIZE + size;
        Ok(())
    }

    #[inline(always)]
    pub fn finish(&mut self) -> PyResult<Bound<'py, PyList>> {
        truncate(&self.list, self.count)?;
        if self.size > MAX_KEPT_SIZE {
            drop_spares();
        }
        Ok(self.list.clone())
    }
}
