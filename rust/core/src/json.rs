//! Readers for one JSON value at the start of a slice. `None` means "in doubt", not "invalid".

use std::mem;

use jiter::Jiter;

/// The deepest nesting that a frame may have.
const MAX_DEPTH: usize = 200;
/// The deepest that the shortcut descends into declared fields.
pub(crate) const MAX_DECLARED_DEPTH: usize = 16;

/// Whether a valid value, inside declared fields, is sure to respect the nesting limit.
#[inline]
pub fn is_shallow(value: &[u8]) -> bool {
    const ALLOWED: usize = MAX_DEPTH - MAX_DECLARED_DEPTH - 1;
    value.len() <= 2 * ALLOWED || memchr::memchr2_iter(b'[', b'{', value).count() <= ALLOWED
}

/// The length of any valid value.
#[inline]
pub(crate) fn skip_value(input: &[u8]) -> Option<usize> {
    let mut reader = Jiter::new(input);
    reader.next_skip().ok()?;
    let length = reader.current_index();
    is_shallow(&input[..length]).then_some(length)
}

#[inline]
pub(crate) fn starts_with_text(input: &[u8]) -> bool {
    matches!(input, [b'"', next, ..] if *next != b'"')
}

/// A count, bare or quoted, and its length.
#[inline]
pub(crate) fn read_count(input: &[u8]) -> Option<(u64, usize)> {
    let quotes = usize::from(input.first() == Some(&b'"'));
    let rest = &input[quotes..];
    let digits = &rest[..rest.iter().take(19).take_while(|byte| byte.is_ascii_digit()).count()];
    let is_canonical = matches!(digits, [b'0'] | [b'1'..=b'9', ..]);
    let is_closed = quotes == 0 || rest.get(digits.len()) == Some(&b'"');
    let value = digits.iter().fold(0, |total, digit| total * 10 + u64::from(digit - b'0'));
    (is_canonical && is_closed).then_some((value, digits.len() + 2 * quotes))
}

/// Unescapes strings, reusing its buffers.
#[derive(Default)]
pub(crate) struct TextReader {
    pub(crate) text: String,
    tape: Vec<u8>,
}

impl TextReader {
    /// Reads a string into `self.text` and returns its length as written.
    /// Bad UTF-8 and half surrogate pairs are refused.
    #[inline]
    pub(crate) fn read(&mut self, input: &[u8]) -> Option<usize> {
        let mut reader = Jiter::with_tape(input, mem::take(&mut self.tape));
        self.text.clear();
        self.text.push_str(reader.next_str().ok()?);
        let length = reader.current_index();
        self.tape = reader.into_tape();
        Some(length)
    }

    #[inline]
    pub(crate) fn release(&mut self) {
        if self.text.capacity() + self.tape.capacity() > 512 {
            *self = Self::default();
        }
    }
}
