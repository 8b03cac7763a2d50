//! All the unsafe code: the places where the C API's general route costs too much per event.

use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};
use std::{ptr, slice};

use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyByteArray, PyList, PyString, PyTuple, PyType};
use pyo3::{ffi, intern};

/// A width that CPython stores characters in, with the highest character that it is used for.
pub trait Unit: From<u8> {
    const MAX_CHAR: u32;
}
impl Unit for u8 {
    const MAX_CHAR: u32 = 0x7F;
}
impl Unit for u16 {
    const MAX_CHAR: u32 = 0xFFFF;
}
impl Unit for u32 {
    const MAX_CHAR: u32 = 0x10_FFFF;
}

/// Makes a `str` in place. `fill` must write every unit, and `U` be the narrowest that will do.
#[inline(always)]
pub fn filled_str<U: Unit>(
    py: Python<'_>,
    length: usize,
    fill: impl FnOnce(&mut [U]),
) -> PyResult<Bound<'_, PyString>> {
    // SAFETY: PyUnicode_New returns an owned `str`, or null with an error set. Its `length` units
    // are aligned integers from the interpreter's allocator, and are not yet shared.
    unsafe {
        let new = Bound::from_owned_ptr_or_err(py, ffi::PyUnicode_New(length as _, U::MAX_CHAR))?;
        fill(slice::from_raw_parts_mut(ffi::PyUnicode_DATA(new.as_ptr()).cast(), length));
        Ok(new.cast_into_unchecked())
    }
}

/// Replaces everything after the first `start` bytes of one of a model's buffers.
pub fn write_at(buffer: &Bound<'_, PyByteArray>, start: usize, bytes: &[u8]) -> PyResult<()> {
    buffer.resize(start + bytes.len())?;
    // SAFETY: no Python code runs while the slice lives, and the pump's borrow keeps other threads
    // away from its model's buffers.
    unsafe { buffer.as_bytes_mut()[start..].copy_from_slice(bytes) };
    Ok(())
}

/// Lends one of a model's buffers, after its input has ended, to code that runs no Python.
pub fn with_bytes<T>(buffer: &Bound<'_, PyByteArray>, read: impl FnOnce(&[u8]) -> T) -> T {
    // SAFETY: nothing writes to a model's buffers once its pump is flushed.
    read(unsafe { buffer.as_bytes() })
}

/// A Python class that is nothing but `__slots__`, instantiated without running `__init__`.
pub struct SlotClass {
    class: Py<PyType>,
    offsets: Box<[usize]>,
}

impl SlotClass {
    pub fn new(class: &Bound<'_, PyType>) -> PyResult<Self> {
        let py = class.py();
        let mut offsets = Vec::new();
        for name in class.getattr(intern!(py, "__slots__"))?.cast_into::<PyTuple>()? {
            let descriptor = class.getattr(name.cast_into::<PyString>()?)?;
            // SAFETY: the cast follows a check that the object is a member descriptor.
            unsafe {
                if ffi::Py_TYPE(descriptor.as_ptr()) == &raw mut ffi::PyMemberDescr_Type {
                    let member = (*descriptor.as_ptr().cast::<ffi::PyMemberDescrObject>()).d_member;
                    offsets.push((*member.cast::<ffi::PyMemberDef>()).offset as usize);
                }
            }
        }
        let (header, slot) = (size_of::<ffi::PyObject>(), size_of::<usize>());
        let size: usize = class.getattr(intern!(py, "__basicsize__"))?.extract()?;
        let fills_object = size == header + offsets.len() * slot
            && (header..size).step_by(slot).all(|offset| offsets.contains(&offset));
        if offsets.is_empty() || !fills_object {
            return Err(PyTypeError::new_err("an event class must consist of __slots__"));
        }
        Ok(Self { class: class.clone().unbind(), offsets: offsets.into() })
    }

    /// An instance with no slot set. The cycle collector is not told of it: events hold atoms.
    fn blank<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        // SAFETY: `new` checked that the offsets cover the object after its header, so all of it
        // is initialised before anything sees it. Python reads a null slot as unset.
        unsafe {
            let object = ffi::PyObject_GC_New::<ffi::PyObject>(self.class.as_ptr().cast());
            for &offset in self.offsets.iter().filter(|_| !object.is_null()) {
                object.byte_add(offset).cast::<*mut ffi::PyObject>().write(ptr::null_mut());
            }
            Bound::from_owned_ptr_or_err(py, object)
        }
    }

    /// Item `index` of `list`, if it is an instance that nothing else refers to.
    #[inline(always)]
    fn unused<'py>(&self, list: &Bound<'py, PyList>, index: usize) -> Option<Bound<'py, PyAny>> {
        // SAFETY: the index is in range, and the list is private to this call.
        let item = (index < list.len()).then(|| unsafe { list.get_item_unchecked(index) })?;
        (item.get_type_ptr() == self.class.as_ptr().cast() && references(&item) == 2)
            .then_some(item)
    }

    /// Makes item `index` of `list`, or a new last item, an instance with `values` in the order of
    /// `__slots__`. As `zip` does with its tuple, this refills an item that has been let go of.
    #[inline(always)]
    pub fn put<'a, 'py: 'a>(
        &self,
        list: &Bound<'py, PyList>,
        index: usize,
        values: impl IntoIterator<Item = &'a Bound<'py, PyAny>>,
    ) -> PyResult<()> {
        let event = match self.unused(list, index) {
            Some(event) => event,
            None => {
                let event = self.blank(list.py())?;
                if index < list.len() {
                    list.set_item(index, &event)
                } else {
                    list.append(&event)
                }?;
                event
            }
        };
        for (&offset, value) in self.offsets.iter().zip(values) {
            // SAFETY: `event` is of this class, so the slot holds an owned reference or null.
            unsafe {
                let slot = event.as_ptr().byte_add(offset).cast::<*mut ffi::PyObject>();
                if *slot != value.as_ptr() {
                    ffi::Py_XDECREF(slot.replace(value.clone().into_ptr()));
                }
            }
        }
        Ok(())
    }
}

/// The two lists that were returned last, older first. A caller's loop variable still holds an
/// event of the newer one. The GIL guards them, so a free-threaded build keeps none.
static SPARE_LISTS: [AtomicPtr<ffi::PyObject>; 2] = [const { AtomicPtr::new(ptr::null_mut()) }; 2];

/// A list to `put` events in, which may still hold earlier ones.
#[inline(always)]
pub fn take_list(py: Python<'_>) -> Bound<'_, PyList> {
    let spare = if cfg!(Py_GIL_DISABLED) { None } else { shift_spares(py) };
    spare.filter(|list| references(list) == 1).unwrap_or_else(|| PyList::empty(py))
}

#[inline(always)]
fn shift_spares(py: Python<'_>) -> Option<Bound<'_, PyList>> {
    let [older, newer] = &SPARE_LISTS;
    let taken = older.load(Relaxed);
    older.store(newer.load(Relaxed), Relaxed);
    newer.store(ptr::null_mut(), Relaxed);
    // SAFETY: a spare is null or an owned list, and this one is no longer stored.
    unsafe { Bound::from_owned_ptr_or_opt(py, taken).map(|list| list.cast_into_unchecked()) }
}

#[inline(always)]
pub fn keep_list(list: &Bound<'_, PyList>) {
    if !cfg!(Py_GIL_DISABLED) && SPARE_LISTS[1].load(Relaxed).is_null() {
        SPARE_LISTS[1].store(list.clone().into_ptr(), Relaxed);
    }
}

#[inline(always)]
fn references<T>(object: &Bound<'_, T>) -> isize {
    // SAFETY: a `Bound` is a live object.
    unsafe { ffi::Py_REFCNT(object.as_ptr()) }
}

/// Gives `class` its own descriptor for an inherited native method. CPython calls such a method
/// directly only when the instance's type is exactly the descriptor's.
pub fn adopt_method(class: &Bound<'_, PyType>, name: &str) -> PyResult<()> {
    let inherited = class.getattr(name)?;
    // SAFETY: the cast follows a check that the object is a method descriptor. Its definition is
    // static, and `class` derives from the type that it was written for.
    unsafe {
        if ffi::Py_TYPE(inherited.as_ptr()) != &raw mut ffi::PyMethodDescr_Type {
            return Ok(());
        }
        let descriptor = inherited.as_ptr().cast::<ffi::PyMethodDescrObject>();
        if ffi::PyType_IsSubtype(class.as_type_ptr(), (*descriptor).d_common.d_type) == 0 {
            return Ok(());
        }
        let own = ffi::PyDescr_NewMethod(class.as_type_ptr(), (*descriptor).d_method);
        class.setattr(name, Bound::from_owned_ptr_or_err(class.py(), own)?)
    }
}
