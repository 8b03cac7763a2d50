//! A validated frame with holes cut in it.
//!
//! Replacing one JSON value by another leaves valid JSON, and each hole takes only values that
//! keep the signature. So a frame that fits a template has the signature of the frame that the
//! template was cut from, and finding that out takes a few comparisons.

use std::ops::Range;

use smallvec::SmallVec;

use crate::json;
use crate::outline::{Kind, Outline};
use crate::tokenizer::Block;
use crate::unicode::Text;

/// The most different texts that one frame may have.
pub(crate) const MAX_TEXTS: usize = 3;
const MAX_FIXED_SIZE: usize = 4096;
const MAX_WRAPPER_SIZE: usize = 128;
const USUAL_WRAPPER_SIZE: usize = "data: \n\n".len();
/// A longer value is unlikely to repeat, and costly to keep.
const MAX_FIXED_VALUE_SIZE: usize = 256;

#[derive(Clone, Copy)]
struct Hole {
    /// Its place in the template's fixed bytes.
    place: u16,
    kind: Kind,
    /// For a text, which of the frame's different texts it holds. Servers often send one twice.
    text: u8,
}

pub(crate) struct Template {
    /// The frame without its holes, between the two parts of any wrapper.
    bytes: Vec<u8>,
    /// The sizes of what was sent around the frame, such as `data: ` and a blank line.
    head_size: usize,
    tail_size: usize,
    /// Where in `bytes` the only hole is, if it is a text and the wrapper is known.
    only_text: Option<u16>,
    holes: SmallVec<[Hole; 4]>,
    /// Each span of the outline, with its place in the fixed bytes unless it is a hole.
    spans: Vec<(Kind, Option<Range<u16>>)>,
    pub(crate) has_running_hole: bool,
}

impl Template {
    /// `texts` numbers the frame's texts, with one number for those that are the same.
    ///
    /// Comparing is cheaper than validating, so any other value becomes a hole only once it is
    /// seen to differ from the `previous` template of the same signature.
    pub(crate) fn cut(
        frame: &[u8],
        outline: &Outline,
        texts: &[u8],
        previous: Option<&Self>,
    ) -> Option<Self> {
        let kinds = outline.spans.iter().map(|(_, kind)| kind);
        let comparable = previous.filter(|old| old.spans.iter().map(|(kind, _)| kind).eq(kinds));
        let mut template = Self {
            bytes: Vec::with_capacity(frame.len().min(512) + USUAL_WRAPPER_SIZE),
            head_size: 0,
            tail_size: 0,
            only_text: None,
            holes: SmallVec::new(),
            spans: Vec::with_capacity(outline.spans.len()),
            has_running_hole: false,
        };
        let (mut copied, mut texts) = (0, texts.iter());
        for (position, &(ref span, kind)) in outline.spans.iter().enumerate() {
            let value = &frame[span.clone()];
            let has_changed = match comparable {
                Some(old) => old.fixed_value(position) != Some(value),
                None => previous.is_some(),
            };
            let place = template.extend(&frame[copied..span.start])?;
            if has_changed || kind == Kind::Text || value.len() > MAX_FIXED_VALUE_SIZE {
                let text = if kind == Kind::Text { *texts.next()? } else { 0 };
                template.holes.push(Hole { place, kind, text });
                template.spans.push((kind, None));
                template.has_running_hole |= kind.is_running();
            } else {
                let end = template.extend(value)?;
                template.spans.push((kind, Some(place..end)));
            }
            copied = span.end;
        }
        template.extend(&frame[copied..])?;
        Some(template)
    }

    /// Notes what a frame that fits came in, so that the next need not be tokenized.
    pub(crate) fn wrap(&mut self, block: &Block<'_>) {
        let Some((head, tail)) = wrapper_of(block).filter(|_| self.tail_size == 0) else { return };
        self.bytes.splice(..0, head.iter().copied());
        self.bytes.extend_from_slice(tail);
        (self.head_size, self.tail_size) = (head.len(), tail.len());
        if let [Hole { place, kind: Kind::Text, .. }] = self.holes[..] {
            self.only_text = Some(head.len() as u16 + place);
        }
    }

    #[inline(always)]
    pub(crate) fn wrapper(&self) -> Option<(&[u8], &[u8])> {
        let (head, tail) = (..self.head_size, self.bytes.len() - self.tail_size..);
        (self.tail_size > 0).then(|| (&self.bytes[head], &self.bytes[tail]))
    }

    /// All of a block before and after its text, if nothing else in it varies. That is usual.
    #[inline(always)]
    pub(crate) fn around_only_text(&self) -> Option<(&[u8], &[u8])> {
        self.bytes.split_at_checked(self.only_text?.into())
    }

    #[inline(always)]
    fn fixed(&self) -> &[u8] {
        &self.bytes[self.head_size..self.bytes.len() - self.tail_size]
    }

    fn extend(&mut self, bytes: &[u8]) -> Option<u16> {
        if self.bytes.len() + bytes.len() > MAX_FIXED_SIZE {
            return None;
        }
        self.bytes.extend_from_slice(bytes);
        Some(self.bytes.len() as u16)
    }

    fn fixed_value(&self, position: usize) -> Option<&[u8]> {
        let span = self.spans[position].1.as_ref()?;
        Some(&self.fixed()[span.start.into()..span.end.into()])
    }

    /// If the start of `input` fits, returns its length and leaves its holes in `filling`.
    /// `ONE_LINE` keeps the holes to one line. `copy_running_values` needs `notes_holes`.
    #[inline(always)]
    pub(crate) fn fit<const ONE_LINE: bool>(
        &self,
        input: &[u8],
        filling: &mut Filling,
        notes_holes: bool,
    ) -> Option<usize> {
        filling.clear();
        let (fixed, mut rest, mut compared) = (self.fixed(), input, 0);
        for hole in &self.holes {
            rest = strip_prefix(rest, &fixed[compared..hole.place.into()])?;
            compared = hole.place.into();
            let start = input.len() - rest.len();
            let length = match hole.kind {
                Kind::Text => filling.read_text(hole.text.into(), input, start)?,
                kind => skip(kind, rest, ONE_LINE)?,
            };
            if notes_holes && !hole.kind.is_running() {
                filling.spent.push(start..start + length);
            }
            rest = &rest[length..];
        }
        Some(input.len() - strip_prefix(rest, &fixed[compared..])?.len())
    }
}

fn wrapper_of<'a>(block: &Block<'a>) -> Option<(&'a [u8], &'a [u8])> {
    let (raw, data) = (block.raw?, block.data?);
    // Data that was joined from several lines is a copy, and so lies outside the raw block.
    let start = data.as_ptr().addr().checked_sub(raw.as_ptr().addr())?;
    let (head, tail) = (raw.get(..start)?, raw.get(start + data.len()..)?);
    // A last CR may be half of a CRLF, which only the tokenizer keeps track of.
    (tail.ends_with(b"\n") && head.len() + tail.len() <= MAX_WRAPPER_SIZE).then_some((head, tail))
}

#[inline(never)]
fn skip(kind: Kind, input: &[u8], one_line: bool) -> Option<usize> {
    match kind {
        Kind::Count => json::skip_count(input),
        Kind::Scalar | Kind::List | Kind::Object if Kind::of_latest(input) != kind => None,
        Kind::Scalar | Kind::List | Kind::Object => json::skip_set_value(input, one_line),
        Kind::Text | Kind::Label if !json::starts_with_text(input) => None,
        Kind::Text | Kind::Label | Kind::Unread => json::skip_value(input, one_line),
    }
}

#[derive(Clone, Default)]
struct TextPlace {
    /// In the frame, quotes included.
    written: Range<usize>,
    /// In [`Filling::unescaped`]. It is empty unless the text has escapes.
    unescaped: Range<usize>,
    is_ascii: bool,
}

/// What stood in the holes of the frame that was fitted last.
#[derive(Default)]
pub(crate) struct Filling {
    texts: [TextPlace; MAX_TEXTS],
    text_count: usize,
    unescaped: Vec<u8>,
    /// The holes that hold no running value.
    spent: Vec<Range<usize>>,
}

impl Filling {
    #[inline(always)]
    pub(crate) fn clear(&mut self) {
        self.text_count = 0;
        self.unescaped.clear();
        self.spent.clear();
    }

    /// Reads a text that is all there is to fill, and returns it with what follows it.
    #[inline(always)]
    pub(crate) fn only_text<'a, 'b: 'a>(
        &'a mut self,
        input: &'b [u8],
    ) -> Option<(Text<'a>, &'b [u8])> {
        self.unescaped.clear();
        let (length, is_ascii) = json::read_string(input, &mut self.unescaped)?;
        let bytes = if self.unescaped.is_empty() { &input[1..length - 1] } else { &self.unescaped };
        (length > 2).then_some((Text::new(bytes, is_ascii)?, &input[length..]))
    }

    /// Reads text number `number`, or checks that it comes again. Returns its length as written.
    #[inline(always)]
    fn read_text(&mut self, number: usize, frame: &[u8], start: usize) -> Option<usize> {
        let rest = &frame[start..];
        if number < self.text_count {
            let first = &frame[self.texts[number].written.clone()];
            return rest.starts_with(first).then_some(first.len());
        }
        let before = self.unescaped.len();
        let (length, is_ascii) = json::read_string(rest, &mut self.unescaped)?;
        let unescaped = before..self.unescaped.len();
        *self.texts.get_mut(number)? =
            TextPlace { written: start..start + length, unescaped, is_ascii };
        self.text_count += 1;
        (length > 2).then_some(length)
    }

    /// Puts the frame's different texts in `slots` and returns them, unless one is bad UTF-8.
    #[inline(always)]
    pub(crate) fn texts<'a, 'b>(
        &'a self,
        frame: &'a [u8],
        slots: &'b mut [Text<'a>; MAX_TEXTS],
    ) -> Option<&'b [Text<'a>]> {
        let texts = &mut slots[..self.text_count];
        for (text, place) in texts.iter_mut().zip(&self.texts) {
            *text = self.text(place, frame)?;
        }
        Some(texts)
    }

    #[inline(always)]
    fn text<'a>(&'a self, place: &TextPlace, frame: &'a [u8]) -> Option<Text<'a>> {
        let TextPlace { written, unescaped, is_ascii } = place;
        let bytes = if unescaped.is_empty() {
            &frame[written.start + 1..written.end - 1]
        } else {
            &self.unescaped[unescaped.clone()]
        };
        Text::new(bytes, *is_ascii)
    }

    /// Copies the frame with `""` in every hole but those that hold a running value.
    pub(crate) fn copy_running_values(&self, frame: &[u8], to: &mut Vec<u8>) {
        to.clear();
        let mut copied = 0;
        for span in &self.spent {
            to.extend_from_slice(&frame[copied..span.start]);
            to.extend_from_slice(b"\"\"");
            copied = span.end;
        }
        to.extend_from_slice(&frame[copied..]);
    }

    /// Gives back the memory that a long text took.
    #[inline]
    pub(crate) fn release(&mut self) {
        crate::recycle(&mut self.unescaped);
    }
}

/// `<[u8]>::strip_prefix`, without the call to memcmp that would be most of a short comparison.
#[inline(always)]
pub(crate) fn strip_prefix<'a>(bytes: &'a [u8], prefix: &[u8]) -> Option<&'a [u8]> {
    #[inline(always)]
    fn ends_equal<const N: usize>(a: &[u8], b: &[u8]) -> bool {
        a.first_chunk::<N>() == b.first_chunk() && a.last_chunk::<N>() == b.last_chunk()
    }
    let (start, rest) = bytes.split_at_checked(prefix.len())?;
    let is_equal = match prefix.len() {
        0 => true,
        1 => start[0] == prefix[0],
        2..4 => ends_equal::<2>(start, prefix),
        4..8 => ends_equal::<4>(start, prefix),
        8..16 => ends_equal::<8>(start, prefix),
        16..32 => ends_equal::<16>(start, prefix),
        32..=64 => ends_equal::<32>(start, prefix),
        _ => start == prefix,
    };
    is_equal.then_some(rest)
}
