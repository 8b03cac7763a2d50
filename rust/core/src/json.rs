//! Readers for one JSON value at the start of a slice. `None` means "in doubt", not "invalid".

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
pub(crate) fn skip_value(input: &[u8], whole: &[u8], one_line: bool) -> Option<usize> {
    short_plain_string(input, whole).or_else(|| skip_any(input, one_line))
}

fn skip_any(input: &[u8], one_line: bool) -> Option<usize> {
    let mut reader = Jiter::new(input);
    reader.next_skip().ok()?;
    let value = &input[..reader.current_index()];
    let breaks_line = one_line && memchr::memchr2(b'\n', b'\r', value).is_some();
    (is_shallow(value) && !breaks_line).then_some(value.len())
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

/// The length of a string that has no escapes and is short, as most deltas are.
/// `input` is the end of `whole`.
#[inline(always)]
fn short_plain_string(input: &[u8], whole: &[u8]) -> Option<usize> {
    const ONES: u128 = u128::MAX / 255;
    let below = |word: u128, limit: u8| word.wrapping_sub(ONES * u128::from(limit)) & !word;
    let equal = |word: u128, byte: u8| below(word ^ (ONES * u128::from(byte)), 1);

    let rest = input.strip_prefix(b"\"")?;
    // Near the end of the input, the window starts before the string and is shifted into place.
    let word = match (rest.first_chunk(), whole.last_chunk()) {
        (Some(block), _) => u128::from_le_bytes(*block),
        (None, Some(block)) if !rest.is_empty() => {
            u128::from_le_bytes(*block) >> (8 * (16 - rest.len()))
        }
        _ => return None,
    };
    // Only the lowest marked byte is exact, and only that one is used.
    let marks = (below(word, 0x20) | equal(word, b'"') | equal(word, b'\\')) & (ONES << 7);
    let end = marks.trailing_zeros() as usize / 8;
    (rest.get(end) == Some(&b'"')).then_some(end + 2)
}

/// Where the content of a string is.
#[derive(Clone, Copy)]
pub(crate) enum Text<'a> {
    InFrame(&'a [u8]),
    InReader,
}

/// Unescapes strings, reusing its buffer.
#[derive(Default)]
pub(crate) struct TextReader {
    text: Vec<u8>,
}

impl TextReader {
    /// Reads a string and returns its length as written. Half surrogate pairs are refused.
    #[inline(always)]
    pub(crate) fn read<'a>(&mut self, input: &'a [u8], whole: &[u8]) -> Option<(Text<'a>, usize)> {
        match short_plain_string(input, whole) {
            Some(length) => Some((Text::InFrame(&input[1..length - 1]), length)),
            None => self.read_any(input),
        }
    }

    fn read_any<'a>(&mut self, input: &'a [u8]) -> Option<(Text<'a>, usize)> {
        let written = Jiter::new(input).next_bytes().ok()?.len();
        let content = &input[1..=written];
        if memchr::memchr(b'\\', content).is_none() {
            return Some((Text::InFrame(content), written + 2));
        }
        self.unescape(content)?;
        Some((Text::InReader, written + 2))
    }

    /// jiter has validated the escapes. Its own unescaping checks UTF-8 without SIMD, which takes
    /// longer than everything else on a large text.
    fn unescape(&mut self, mut rest: &[u8]) -> Option<()> {
        self.text.clear();
        self.text.reserve(rest.len());
        loop {
            let plain = match rest {
                [b'\\', ..] => 0,
                _ => memchr::memchr(b'\\', rest).unwrap_or(rest.len()),
            };
            self.text.extend_from_slice(&rest[..plain]);
            let (character, length) = match &rest[plain..] {
                [] => return Some(()),
                [_, b'u', digits @ ..] => match hex(digits)? {
                    high @ 0xD800..0xDC00 => {
                        (char::decode_utf16([high, hex(digits.get(6..)?)?]).next()?.ok()?, 12)
                    }
                    unit => (char::from_u32(unit.into())?, 6),
                },
                [_, b'n', ..] => ('\n', 2),
                [_, b't', ..] => ('\t', 2),
                [_, b'r', ..] => ('\r', 2),
                [_, b'b', ..] => ('\u{8}', 2),
                [_, b'f', ..] => ('\u{c}', 2),
                escape => (char::from(*escape.get(1)?), 2),
            };
            self.text.extend(character.encode_utf8(&mut [0; 4]).bytes());
            rest = &rest[plain + length..];
        }
    }

    /// The content, unless it is bad UTF-8.
    #[inline(always)]
    pub(crate) fn content<'a>(&'a self, text: Text<'a>) -> Option<&'a str> {
        let bytes = if let Text::InFrame(bytes) = text { bytes } else { &self.text };
        simdutf8::basic::from_utf8(bytes).ok()
    }

    #[inline]
    pub(crate) fn release(&mut self) {
        if self.text.capacity() > 512 {
            *self = Self::default();
        }
    }
}

fn hex(digits: &[u8]) -> Option<u16> {
    let digit = |byte: u8| char::from(byte).to_digit(16).map(|value| value as u16);
    digits.first_chunk::<4>()?.iter().try_fold(0, |unit, &byte| Some(unit << 4 | digit(byte)?))
}
