//! All the unsafe code: the places where the C API's general functions cost too much per event.

use std::sync::{Mutex, PoisonError};
use std::{ptr, slice};

use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::string::PyStringData;
use pyo3::types::{PyList, PyString, PyTuple, PyType};
use pyo3::{ffi, intern};

/// A width that CPython stores characters in, with the highest character that it is used for.
pub trait Unit: From<u8> {
    const MAX_CHAR: u32;
}
impl Unit for u16 {
    const MAX_CHAR: u32 = 0xFFFF;
}
impl Unit for u32 {
    const MAX_CHAR: u32 = 0x10_FFFF;
}

/// Makes a `str` of bytes that are ASCII.
#[inline(always)]
pub fn ascii_str<'py>(py: Python<'py>, bytes: &[u8]) -> PyResult<Bound<'py, PyString>> {
    debug_assert!(bytes.is_ascii());
    // SAFETY: PyUnicode_New returns an owned `str`, or null with an error set. It has room for
    // this many bytes, and is not yet shared unless it is empty.
    unsafe {
        let new = Bound::from_owned_ptr_or_err(py, ffi::PyUnicode_New(bytes.len() as _, 0x7F))?;
        let data = ffi::PyUnicode_DATA(new.as_ptr()).cast();
        ptr::copy_nonoverlapping(bytes.as_ptr(), data, bytes.len());
        Ok(new.cast_into_unchecked())
    }
}

/// Makes a wider `str` in place. `U` must be the narrowest unit that will do.
#[inline(always)]
pub fn filled_str<U: Unit>(
    py: Python<'_>,
    length: usize,
    fill: impl FnOnce(&mut [U]),
) -> PyResult<Bound<'_, PyString>> {
    // SAFETY: PyUnicode_New returns an owned `str`, or null with an error set. It has room for
    // `length` aligned integers and is not yet shared. They are zeroed before a slice is made.
    unsafe {
        let new = Bound::from_owned_ptr_or_err(py, ffi::PyUnicode_New(length as _, U::MAX_CHAR))?;
        let units = ffi::PyUnicode_DATA(new.as_ptr()).cast::<U>();
        ptr::write_bytes(units, 0, length);
        fill(slice::from_raw_parts_mut(units, length));
        Ok(new.cast_into_unchecked())
    }
}

/// The characters of a `str` that CPython keeps in two bytes each, as it does with Chinese.
#[inline]
pub fn narrow_units<'a>(text: &'a Bound<'_, PyString>) -> Option<&'a [u16]> {
    // SAFETY: `data` reads a C bitfield, whose layout the tests of `json()` check on each platform.
    match unsafe { text.data() } {
        Ok(PyStringData::Ucs2(units)) => Some(units),
        _ => None,
    }
}

/// A dataclass with slots, whose instances are made without running `__init__`.
pub struct SlotClass {
    class: Py<PyType>,
    offsets: Box<[usize]>,
}

impl SlotClass {
    /// Each class is looked into once, and kept. There are only the package's own few.
    pub fn of(class: &Bound<'_, PyType>, field_count: usize) -> PyResult<&'static Self> {
        static KNOWN: Mutex<Vec<&SlotClass>> = Mutex::new(Vec::new());
        let known = || KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
        let is_it = |each: &&Self| each.class.is(class) && each.offsets.len() == field_count;
        if let Some(found) = known().iter().copied().find(is_it) {
            return Ok(found);
        }
        let new = Box::leak(Box::new(Self::new(class, field_count)?));
        known().push(new);
        Ok(new)
    }

    /// Checks that the class is made of exactly `field_count` fields, and of nothing else.
    fn new(class: &Bound<'_, PyType>, field_count: usize) -> PyResult<Self> {
        let py = class.py();
        let mut offsets = Vec::with_capacity(field_count);
        for name in class.getattr(intern!(py, "__match_args__"))?.cast_into::<PyTuple>()? {
            let Some(descriptor) = class.getattr_opt(name.cast_into::<PyString>()?)? else { break };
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
        let fills_object = size == header + field_count * slot
            && (header..size).step_by(slot).all(|offset| offsets.contains(&offset));
        if offsets.len() != field_count || !fills_object {
            let problem = format!("{class} is not a dataclass of {field_count} slots");
            return Err(PyTypeError::new_err(problem));
        }
        Ok(Self { class: class.clone().unbind(), offsets: offsets.into() })
    }

    /// An instance with no slot set.
    pub fn blank<'py>(&self, py: Python<'py>) -> PyResult<Instance<'py>> {
        // SAFETY: PyType_GenericAlloc returns an owned, zeroed instance, or null with an error set.
        unsafe {
            let event = ffi::PyType_GenericAlloc(self.class.as_ptr().cast(), 0);
            Bound::from_owned_ptr_or_err(py, event).map(Instance)
        }
    }

    /// Item `index` of `list`, if it is an instance that nothing else refers to.
    #[inline(always)]
    pub fn unused<'py>(&self, list: &Bound<'py, PyList>, index: usize) -> Option<Instance<'py>> {
        let item = (index < list.len()).then(|| list.get_item(index).ok())??;
        (self.is_class_of(&item) && references(&item) == 2).then_some(Instance(item))
    }

    /// Sets the slots of an instance of this class to `values`, in the order of its fields.
    #[inline(always)]
    pub fn fill<'a, 'py: 'a>(
        &self,
        Instance(event): &Instance<'py>,
        values: impl IntoIterator<Item = &'a Bound<'py, PyAny>>,
    ) {
        assert!(self.is_class_of(event));
        for (&offset, value) in self.offsets.iter().zip(values) {
            // SAFETY: `new` checked that the offset is a slot, which holds an owned reference or
            // null. An `Instance` is not shared, so no other thread is reading it.
            unsafe {
                let slot = event.as_ptr().byte_add(offset).cast::<*mut ffi::PyObject>();
                if *slot != value.as_ptr() {
                    ffi::Py_XDECREF(slot.replace(value.clone().into_ptr()));
                }
            }
        }
    }

    #[inline(always)]
    fn is_class_of(&self, object: &Bound<'_, PyAny>) -> bool {
        object.get_type_ptr() == self.class.as_ptr().cast()
    }
}

/// An event that no Python code refers to.
pub struct Instance<'py>(Bound<'py, PyAny>);

impl<'py> Instance<'py> {
    pub fn into_any(self) -> Bound<'py, PyAny> {
        self.0
    }
}

#[inline(always)]
pub fn references<T>(object: &Bound<'_, T>) -> isize {
    // SAFETY: a `Bound` is a live object.
    unsafe { ffi::Py_REFCNT(object.as_ptr()) }
}
