//! Readers for one JSON value at the start of a slice. `None` means "in doubt", not "invalid".

use jiter::Jiter;

/// The deepest nesting that a frame may have.
const MAX_DEPTH: usize = 200;
/// The deepest that a cursor descends.
pub(crate) const MAX_DECLARED_DEPTH: usize = 16;

/// Whether a valid value, inside what a cursor descends into, is sure to respect the nesting limit.
#[inline]
pub fn is_shallow(value: &[u8]) -> bool {
    const ALLOWED: usize = MAX_DEPTH - MAX_DECLARED_DEPTH - 1;
    value.len() <= 2 * ALLOWED || memchr::memchr2_iter(b'[', b'{', value).count() <= ALLOWED
}

pub(crate) fn is_placeholder(value: &[u8]) -> bool {
    // `-1.0` is not set either, but the caller may keep it as it was sent.
    is_set(value) == Some(false) && (value == b"-1" || !value.starts_with(b"-"))
}

#[inline]
pub(crate) fn starts_with_text(input: &[u8]) -> bool {
    matches!(input, [b'"', next, ..] if *next != b'"')
}

/// The length of any valid value.
#[inline(always)]
pub(crate) fn skip_value(input: &[u8], one_line: bool) -> Option<usize> {
    let simple = match input {
        [b'"', ..] => skip_plain_string(input),
        [b'n', b'u', b'l', b'l', ..] | [b't', b'r', b'u', b'e', ..] => Some(4),
        [b'f', b'a', b'l', b's', b'e', ..] => Some(5),
        _ => skip_digits(input),
    };
    simple.or_else(|| skip_any(input, one_line))
}

#[inline(never)]
fn skip_any(input: &[u8], one_line: bool) -> Option<usize> {
    let mut reader = Jiter::new(input);
    reader.next_skip().ok()?;
    let value = &input[..reader.current_index()];
    let breaks_line = one_line && memchr::memchr2(b'\n', b'\r', value).is_some();
    (!breaks_line && (value.starts_with(b"\"") || is_shallow(value))).then_some(value.len())
}

#[inline(always)]
fn skip_plain_string(input: &[u8]) -> Option<usize> {
    let end = 1 + plain_start(&input[1..]).0;
    (input.get(end) == Some(&b'"')).then_some(end + 1)
}

/// The length of a whole number from 0 up that fits 64 bits.
#[inline(always)]
fn skip_digits(input: &[u8]) -> Option<usize> {
    let length = input.iter().take(20).take_while(|byte| byte.is_ascii_digit()).count();
    let is_whole = !matches!(input.get(length), Some(b'.' | b'e' | b'E'));
    (is_whole && length < 20 && matches!(input[..length], [b'0'] | [b'1'..=b'9', ..]))
        .then_some(length)
}

/// The length of a count, bare or quoted.
#[inline]
pub fn skip_count(input: &[u8]) -> Option<usize> {
    let Some(rest) = input.strip_prefix(b"\"") else { return skip_digits(input) };
    skip_digits(rest).filter(|&length| rest.get(length) == Some(&b'"')).map(|length| length + 2)
}

/// Whether a value, if it is valid, is no placeholder, however that is written.
#[inline(always)]
pub fn is_set(input: &[u8]) -> Option<bool> {
    Some(match input {
        [b'"', next, ..] => *next != b'"',
        [b'n' | b'f', ..] => false,
        [b'[' | b'{', inside @ ..] => !matches!(inside.trim_ascii_start().first()?, b']' | b'}'),
        [b'-', ..] => Jiter::new(input).next_float().ok()? != -1.0,
        [b't' | b'0'..=b'9', ..] => true,
        _ => return None,
    })
}

#[inline]
pub(crate) fn skip_set_value(input: &[u8], one_line: bool) -> Option<usize> {
    is_set(input)?.then(|| skip_value(input, one_line))?
}

/// How many bytes come before the first quote, backslash or control character, and whether
/// they are all ASCII.
#[inline(always)]
fn plain_start(input: &[u8]) -> (usize, bool) {
    const ONES: u64 = u64::MAX / 255;
    let below = |word: u64, limit: u8| word.wrapping_sub(ONES * u64::from(limit)) & !word;
    let equal = |word: u64, byte: u8| below(word ^ (ONES * u64::from(byte)), 1);

    let ((words, rest), mut seen) = (input.as_chunks(), 0);
    for (position, word) in words.iter().map(|bytes| u64::from_le_bytes(*bytes)).enumerate() {
        // Only the lowest marked byte is exact, and only that one is used.
        let marks = (below(word, 0x20) | equal(word, b'"') | equal(word, b'\\')) & (ONES << 7);
        if marks != 0 {
            let before = word & (marks - 1) & !marks;
            let length = 8 * position + marks.trailing_zeros() as usize / 8;
            return (length, (seen | before) & (ONES << 7) == 0);
        }
        seen |= word;
    }
    let more = rest.iter().take_while(|b| !matches!(b, ..0x20 | b'"' | b'\\')).count();
    (8 * words.len() + more, seen & (ONES << 7) == 0 && rest[..more].is_ascii())
}

/// Reads a string, and returns its length as written and whether it is surely ASCII. If it has
/// escapes, its content is added to `unescaped`. Half surrogate pairs are refused, and UTF-8 is
/// not checked.
#[inline(always)]
pub(crate) fn read_string(input: &[u8], unescaped: &mut Vec<u8>) -> Option<(usize, bool)> {
    let (plain, is_ascii) = plain_start(input.strip_prefix(b"\"")?);
    if *input.get(1 + plain)? == b'"' {
        return Some((plain + 2, is_ascii));
    }
    let rest = unescape(&input[1..], plain, unescaped)?;
    Some((input.len() - rest.len(), false))
}

/// Returns what follows the closing quote. jiter's own unescaping also checks UTF-8, without SIMD,
/// which takes longer than everything else on a large text.
#[inline(never)]
fn unescape<'a>(mut rest: &'a [u8], mut plain: usize, to: &mut Vec<u8>) -> Option<&'a [u8]> {
    loop {
        to.extend_from_slice(&rest[..plain]);
        rest = match &rest[plain..] {
            [b'"', after @ ..] => return Some(after),
            [b'\\', b'u', digits @ ..] => {
                let (character, after) = unicode_escape(digits)?;
                to.extend(character.encode_utf8(&mut [0; 4]).bytes());
                after
            }
            [b'\\', letter, after @ ..] => {
                to.push(Some(ESCAPES[usize::from(*letter)]).filter(|&byte| byte != 0)?);
                after
            }
            _ => return None,
        };
        plain = long_plain_start(rest);
    }
}

/// The length that [`plain_start`] gives, in a form that the compiler turns into vector code.
#[inline(always)]
fn long_plain_start(input: &[u8]) -> usize {
    let is_plain = |block: &&[u8; 32]| {
        !block.iter().fold(false, |any, &b| any | (b < 0x20) | (b == b'"') | (b == b'\\'))
    };
    let skipped = 32 * input.as_chunks().0.iter().take_while(is_plain).count();
    skipped + plain_start(&input[skipped..]).0
}

/// The byte that each letter stands for after a backslash, or 0.
const ESCAPES: [u8; 256] = {
    let (letters, bytes) = (b"ntrbf\"\\/", b"\n\t\r\x08\x0C\"\\/");
    let (mut table, mut at) = ([0; 256], 0);
    while at < letters.len() {
        table[letters[at] as usize] = bytes[at];
        at += 1;
    }
    table
};

/// The character that `digits` start, after a `\u`, and what follows it.
fn unicode_escape(digits: &[u8]) -> Option<(char, &[u8])> {
    match hex(digits)? {
        high @ 0xD800..0xDC00 => {
            let low = hex(digits[4..].strip_prefix(b"\\u")?)?;
            Some((char::decode_utf16([high, low]).next()?.ok()?, &digits[10..]))
        }
        unit => Some((char::from_u32(unit.into())?, &digits[4..])),
    }
}

fn hex(digits: &[u8]) -> Option<u16> {
    let digit = |byte: u8| char::from(byte).to_digit(16).map(|value| value as u16);
    digits.first_chunk::<4>()?.iter().try_fold(0, |unit, &byte| Some(unit << 4 | digit(byte)?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn strings_are_unescaped_only_if_they_have_escapes() {
        let mut unescaped = Vec::new();
        assert_eq!(read_string(br#""a long plain text","#, &mut unescaped), Some((19, true)));
        let escaped = br#""a\n\"\u4e2d\ud83c\udf3f"}"#;
        assert_eq!(read_string(escaped, &mut unescaped), Some((25, false)));
        assert_eq!(unescaped, "a\n\"中🌿".as_bytes());
    }

    #[test]
    fn only_the_string_itself_decides_whether_it_is_ascii() {
        for padding in 0..20 {
            let is_ascii = |text: &str| {
                let input = format!("\"{}{text}\"中文", "a".repeat(padding));
                read_string(input.as_bytes(), &mut Vec::new()).unwrap().1
            };
            assert_eq!([is_ascii(""), is_ascii("é"), is_ascii("éabcdefgh")], [true, false, false]);
        }
    }

    #[test]
    fn doubtful_strings_are_refused() {
        for input in [r#""a"#, "\"a\n\"", r#""\x""#, r#""\ud83c""#, r#""\udf3f""#, r#""\u12""#] {
            assert_eq!(read_string(input.as_bytes(), &mut Vec::new()), None, "{input}");
        }
    }

    #[test]
    fn counts_are_whole_and_not_negative() {
        assert_eq!([skip_count(b"12,"), skip_count(b"\"0\"}")], [Some(2), Some(3)]);
        for input in ["-1", "07", "1.5", "1e3", "\"1a\"", "123456789012345678901"] {
            assert_eq!(skip_count(input.as_bytes()), None, "{input}");
        }
    }

    #[test]
    fn a_placeholder_is_not_set_in_any_spelling() {
        for set in ["-0.25", "1e3", "0", "true", "\"1\"", "[0]", "{\"\":[]}"] {
            assert_eq!(
                skip_set_value(format!("{set},").as_bytes(), true),
                Some(set.len()),
                "{set}"
            );
        }
        for unset in ["-1,", "-1.0,", "-10e-1,", "false", "null", "\"\"", "[ ]", "{\t}", " []"] {
            assert_eq!(skip_set_value(unset.as_bytes(), true), None, "{unset}");
        }
    }
}
