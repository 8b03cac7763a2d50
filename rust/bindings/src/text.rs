//! Making a `str` at its final width. CPython's decoder starts narrow, widens and then shrinks.

use blade_sse_core::unicode::{Text, measure, split_ascii_ends, unit_of, write_narrow};
use pyo3::prelude::*;
use pyo3::types::PyString;

use crate::raw::{Unit, ascii_str, filled_str};

/// Bad bytes become U+FFFD.
#[inline]
pub fn decode<'py>(py: Python<'py>, bytes: &[u8]) -> PyResult<Bound<'py, PyString>> {
    let [head, middle, tail] = split_ascii_ends(bytes);
    match simdutf8::basic::from_utf8(middle) {
        Ok(middle) => assemble(py, bytes, [head, tail], middle),
        Err(_) => Ok(PyString::new(py, &String::from_utf8_lossy(bytes))),
    }
}

#[inline(always)]
pub fn new_str<'py>(py: Python<'py>, text: Text<'_>) -> PyResult<Bound<'py, PyString>> {
    match text {
        Text::Ascii(bytes) => ascii_str(py, bytes),
        Text::Triples(triples) => filled_str(py, triples.len(), |units| {
            units.iter_mut().zip(triples).for_each(|(unit, triple)| *unit = unit_of(triple));
        }),
        Text::Any(text) => from_str(py, text),
    }
}

#[inline(never)]
pub fn from_str<'py>(py: Python<'py>, text: &str) -> PyResult<Bound<'py, PyString>> {
    if text.is_ascii() {
        return ascii_str(py, text.as_bytes());
    }
    assemble(py, text.as_bytes(), [&[], &[]], text)
}

/// `whole` is `middle` between two ASCII `ends`.
#[inline(always)]
fn assemble<'py>(
    py: Python<'py>,
    whole: &[u8],
    ends: [&[u8]; 2],
    middle: &str,
) -> PyResult<Bound<'py, PyString>> {
    let (count, highest_byte) = measure(middle);
    match highest_byte {
        0..0x80 => ascii_str(py, whole),
        // Latin-1 is too rare to tune.
        0x80..0xC4 => PyString::from_bytes(py, whole),
        0xC4..0xF0 => widened(py, ends, count, |units| write_narrow(middle, units)),
        _ => widened(py, ends, count, |units: &mut [u32]| {
            units.iter_mut().zip(middle.chars()).for_each(|(unit, c)| *unit = c.into());
        }),
    }
}

#[inline(always)]
fn widened<'py, U: Unit>(
    py: Python<'py>,
    [head, tail]: [&[u8]; 2],
    middle_count: usize,
    write_middle: impl FnOnce(&mut [U]),
) -> PyResult<Bound<'py, PyString>> {
    filled_str(py, head.len() + middle_count + tail.len(), |units: &mut [U]| {
        let (before, others) = units.split_at_mut(head.len());
        let (middle, after) = others.split_at_mut(middle_count);
        for (units, ascii) in [(before, head), (after, tail)] {
            units.iter_mut().zip(ascii).for_each(|(unit, &byte)| *unit = byte.into());
        }
        write_middle(middle);
    })
}
