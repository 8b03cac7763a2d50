//! UTF-8 to the fixed-width units that Python keeps a `str` in.

/// Valid UTF-8. Most text is known to be ASCII once it is found, which spares two more passes.
#[derive(Clone, Copy)]
pub enum Text<'a> {
    Ascii(&'a [u8]),
    /// Characters of three bytes each, as nearly every token of Chinese or Japanese is.
    Triples(&'a [[u8; 3]]),
    Any(&'a str),
}

impl<'a> Text<'a> {
    pub const EMPTY: Self = Self::Any("");

    /// `None` for bad UTF-8.
    #[inline(always)]
    pub fn new(bytes: &'a [u8], is_known_ascii: bool) -> Option<Self> {
        if is_known_ascii {
            return Some(Self::Ascii(bytes));
        }
        if let (triples, []) = bytes.as_chunks()
            && !triples.is_empty()
            && triples.iter().all(is_triple)
        {
            return Some(Self::Triples(triples));
        }
        simdutf8::basic::from_utf8(bytes).ok().map(Self::Any)
    }

    #[inline(always)]
    pub fn as_bytes(self) -> &'a [u8] {
        match self {
            Self::Ascii(bytes) => bytes,
            Self::Triples(triples) => triples.as_flattened(),
            Self::Any(text) => text.as_bytes(),
        }
    }
}

#[inline(always)]
pub fn unit_of(triple: &[u8; 3]) -> u16 {
    let [lead, second, third] = triple.map(u16::from);
    lead << 12 | (second & 0x3F) << 6 | third & 0x3F
}

#[inline(always)]
fn is_triple(triple: &[u8; 3]) -> bool {
    let has_form = u32::from_le_bytes([triple[0], triple[1], triple[2], 0]) & 0xC0C0F0 == 0x8080E0;
    has_form & matches!(unit_of(triple), 0x800..0xD800 | 0xE000..)
}

/// Splits `bytes` into an ASCII head, a middle, and an ASCII tail. A JSON frame is mostly ends.
#[inline]
pub fn split_ascii_ends(bytes: &[u8]) -> [&[u8]; 3] {
    const HIGH_BITS: u128 = u128::from_le_bytes([0x80; 16]);
    let high_bits = |block: &[u8; 16]| u128::from_le_bytes(*block) & HIGH_BITS;

    let (blocks, rest) = bytes.as_chunks();
    let start = match blocks.iter().position(|block| high_bits(block) != 0) {
        Some(found) => found * 16 + high_bits(&blocks[found]).trailing_zeros() as usize / 8,
        None => blocks.len() * 16 + rest.iter().take_while(|byte| byte.is_ascii()).count(),
    };
    let (head, others) = bytes.split_at(start);
    let (rest, blocks) = others.as_rchunks();
    let end = match blocks.iter().rposition(|block| high_bits(block) != 0) {
        Some(found) => {
            rest.len() + found * 16 + 16 - high_bits(&blocks[found]).leading_zeros() as usize / 8
        }
        None => rest.iter().rposition(|byte| !byte.is_ascii()).map_or(0, |last| last + 1),
    };
    [head, &others[..end], &others[end..]]
}

/// The number of characters in `text`, and its highest byte, which tells how wide they are.
#[inline(always)]
pub fn measure(text: &str) -> (usize, u8) {
    let bytes = text.as_bytes();
    if bytes.len() > 32 {
        return (text.chars().count(), bytes.iter().fold(0, |high, &byte| high.max(byte)));
    }
    bytes.iter().fold((0, 0), |(count, high), &byte| (count + starts_char(byte), high.max(byte)))
}

/// Writes each character of `text`, none of them above U+FFFF, to `units`.
#[inline]
pub fn write_narrow(text: &str, units: &mut [u16]) {
    // Three bytes to nearly every character means long runs of Chinese or the like.
    if text.len() * 10 > units.len() * 26 {
        write_runs(text, units);
    } else {
        write_mixed(text, units);
    }
}

#[inline]
fn write_runs(mut text: &str, mut units: &mut [u16]) {
    while !text.is_empty() {
        let mut count = 0;
        // Two characters at a time while both have three bytes, and then any one.
        while let Some(bytes) = text.as_bytes()[3 * count..].first_chunk::<8>()
            && let Some(pair) = units[count..].first_chunk_mut::<2>()
            && let word = u64::from_le_bytes(*bytes)
            && word & 0xE000_00E0 == 0xE000_00E0
        {
            let both = (word & 0x0F00_000F) << 12
                | (word & 0x3F_0000_3F00) >> 2
                | (word & 0x3F00_003F_0000) >> 16;
            *pair = [both as u16, (both >> 24) as u16];
            count += 2;
        }
        let mut rest = text[3 * count..].chars();
        if let Some(other) = rest.next() {
            units[count] = other as u16;
            count += 1;
        }
        (text, units) = (rest.as_str(), &mut units[count..]);
    }
}

/// Chinese mixed with English defeats branch prediction, so long text is decoded without branches:
/// every byte is read as if it began a character, and those that do not are overwritten.
#[inline]
fn write_mixed(text: &str, units: &mut [u16]) {
    const STEP: usize = 64;
    let (mut read, mut written) = (0, 0);
    while let Some(bytes) = text.as_bytes()[read..].first_chunk::<{ STEP + 2 }>()
        && let Some(window) = units[written..].first_chunk_mut::<STEP>()
    {
        let candidates: [u16; STEP] = std::array::from_fn(|at| {
            let [lead, second, third] = [bytes[at], bytes[at + 1], bytes[at + 2]].map(u16::from);
            let two = (lead & 0x1F) << 6 | second & 0x3F;
            let several = if lead < 0xE0 { two } else { two << 6 | third & 0x3F };
            if lead < 0x80 { lead } else { several }
        });
        let mut count = 0;
        for (candidate, byte) in candidates.into_iter().zip(bytes) {
            window[count % STEP] = candidate;
            count += starts_char(*byte);
        }
        (read, written) = (read + STEP, written + count);
    }
    while !text.is_char_boundary(read) {
        read += 1;
    }
    for (unit, character) in units[written..].iter_mut().zip(text[read..].chars()) {
        *unit = character as u16;
    }
}

/// The reverse of [`write_narrow`]. `None` if `units` has half of a surrogate pair.
pub fn narrow_to_utf8(units: &[u16]) -> Option<Vec<u8>> {
    let mut bytes = Vec::with_capacity(units.len() + 64);
    for block in units.chunks(16) {
        if block.iter().fold(0, |all, unit| all | unit) < 0x80 {
            bytes.extend(block.iter().map(|&unit| unit as u8));
            continue;
        }
        for &unit in block {
            match char::from_u32(unit.into())? {
                ascii @ ..'\u{80}' => bytes.push(ascii as u8),
                other => bytes.extend(other.encode_utf8(&mut [0; 4]).bytes()),
            }
        }
    }
    Some(bytes)
}

#[inline]
fn starts_char(byte: u8) -> usize {
    usize::from(byte as i8 >= -0x40)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ascii_ends_are_split_off() {
        let text = "a head of more than 16 bytes 中 and 文 tail";
        let parts = ["a head of more than 16 bytes ", "中 and 文", " tail"];
        assert_eq!(split_ascii_ends(text.as_bytes()), parts.map(str::as_bytes));
    }

    #[test]
    fn triples_are_exactly_the_valid_ones() {
        for number in 0..1u32 << 24 {
            let [first, second, third, _] = number.to_le_bytes();
            let triple = [first, second, third];
            let mut characters = str::from_utf8(&triple).unwrap_or_default().chars();
            let only = characters.next().filter(|character| character.len_utf8() == 3);
            assert_eq!(is_triple(&triple).then(|| unit_of(&triple).into()), only.map(u32::from));
        }
    }

    #[test]
    fn text_is_measured_in_characters() {
        assert_eq!([measure("aé"), measure(&"中".repeat(20))], [(2, 0xC3), (20, 0xE4)]);
    }
}
