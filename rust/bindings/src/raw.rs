//! All the unsafe code: the three places where the C API's general route costs too much per event.

use std::slice;

use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyByteArray, PyString, PyTuple, PyType};
use pyo3::{ffi, intern};

/// Makes a `str`, with U+FFFD for bad bytes.
#[inline]
pub fn decode<'py>(py: Python<'py>, bytes: &[u8]) -> PyResult<Bound<'py, PyString>> {
    if bytes.len() > 1 && bytes.is_ascii() {
        return filled(py, bytes.len(), 0x7F, |units: &mut [u8]| units.copy_from_slice(bytes));
    }
    match simdutf8::basic::from_utf8(bytes) {
        Ok(text) => new_str(py, text),
        Err(_) => new_str(py, &String::from_utf8_lossy(bytes)),
    }
}

/// Makes a `str` at its final width. CPython's decoder starts narrow, widens and then shrinks.
#[inline]
pub fn new_str<'py>(py: Python<'py>, text: &str) -> PyResult<Bound<'py, PyString>> {
    let bytes = text.as_bytes();
    // The highest lead byte gives the narrowest width, which CPython requires.
    match bytes.iter().copied().max().unwrap_or(0) {
        0xF0.. => filled(py, text.chars().count(), 0x10_FFFF, |units| widen(text, units, |c| c)),
        0xC4.. => {
            filled(py, text.chars().count(), 0xFFFF, |units| widen(text, units, |c| c as u16))
        }
        ..0x80 if bytes.len() > 1 => {
            filled(py, bytes.len(), 0x7F, |units: &mut [u8]| units.copy_from_slice(bytes))
        }
        _ => Ok(PyString::new(py, text)),
    }
}

/// `Unit` must be the storage type for `max_char`, and `fill` must write every unit.
#[inline]
fn filled<Unit>(
    py: Python<'_>,
    length: usize,
    max_char: u32,
    fill: impl FnOnce(&mut [Unit]),
) -> PyResult<Bound<'_, PyString>> {
    // SAFETY: PyUnicode_New returns an owned `str`, or null with an error set. Its `length` units
    // are aligned and not yet shared, and are zeroed before a slice of them is made.
    unsafe {
        let string = Bound::from_owned_ptr_or_err(py, ffi::PyUnicode_New(length as _, max_char))?;
        let units = ffi::PyUnicode_DATA(string.as_ptr()).cast::<Unit>();
        units.write_bytes(0, length);
        fill(slice::from_raw_parts_mut(units, length));
        Ok(string.cast_into_unchecked())
    }
}

#[inline]
fn widen<Unit: From<u8>>(text: &str, units: &mut [Unit], narrow: impl Fn(u32) -> Unit) {
    let (mut rest, mut written) = (text, 0);
    loop {
        // JSON around the text is ASCII, and sixteen bytes of it widen in one step.
        while let Some(block) = rest.as_bytes().first_chunk::<16>().filter(|b| b.is_ascii()) {
            for (unit, &byte) in units[written..written + 16].iter_mut().zip(block) {
                *unit = byte.into();
            }
            (rest, written) = (&rest[16..], written + 16);
        }
        let mut chars = rest.chars();
        for character in chars.by_ref().take(8) {
            units[written] = narrow(character.into());
            written += 1;
        }
        rest = chars.as_str();
        if rest.is_empty() {
            return;
        }
    }
}

/// Replaces everything after the first `start` bytes of `buffer`, which only the caller may use.
#[inline]
pub fn write_at(buffer: &Bound<'_, PyByteArray>, start: usize, bytes: &[u8]) -> PyResult<()> {
    buffer.resize(start + bytes.len())?;
    // SAFETY: no Python code runs while the slice lives, and the pump's borrow keeps other threads
    // away from its model's buffers.
    unsafe { buffer.as_bytes_mut()[start..].copy_from_slice(bytes) };
    Ok(())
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
            let descriptor = class.getattr(name.cast_into::<PyString>()?)?.unbind();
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

    /// Makes an instance from values in the order of `__slots__`. They must be atoms, such as
    /// `str` and `int`, since the cycle collector is not told about the instance.
    #[inline]
    pub fn instantiate<'py>(
        &self,
        py: Python<'py>,
        values: impl IntoIterator<Item = Bound<'py, PyAny>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let mut values = values.into_iter();
        // SAFETY: `new` checked that the offsets cover the object after its header, so each slot
        // gets an owned reference or null, which Python reads as unset, before anything sees it.
        unsafe {
            let object = ffi::PyObject_GC_New::<ffi::PyObject>(self.class.as_ptr().cast());
            if !object.is_null() {
                for &offset in &self.offsets {
                    let value = values.next().map_or(std::ptr::null_mut(), Bound::into_ptr);
                    object.byte_add(offset).cast::<*mut ffi::PyObject>().write(value);
                }
            }
            Bound::from_owned_ptr_or_err(py, object)
        }
    }
}
