//! A validated frame with holes cut in it.
//!
//! Replacing one JSON value by another leaves valid JSON, and each hole takes only values that
//! keep the route. So a frame that fits the shape has the route of the frame that it was cut from,
//! at the cost of a few comparisons.

use std::ops::Range;

use crate::json::{self, Text, TextReader};
use crate::outline::{Hole, Outline};
use crate::schema::Counts;

const MAX_FIXED_SIZE: usize = 4096;
/// A longer value is unlikely to repeat, and costly to keep.
const MAX_FIXED_VALUE_SIZE: usize = 256;

pub(crate) struct Shape {
    /// The frame without its holes.
    fixed: Vec<u8>,
    /// Each hole, with its place in `fixed`.
    holes: Vec<(u16, Hole)>,
    /// Each span of the outline: its place in `fixed`, or `None` if it is a hole.
    spans: Vec<Option<Range<u16>>>,
}

impl Shape {
    /// Comparing is cheaper than validating, so a label or an unread value becomes a hole only
    /// once it is seen to differ from the `previous` shape of the same route.
    pub(crate) fn cut(frame: &[u8], outline: &Outline, previous: Option<&Shape>) -> Option<Self> {
        let previous = previous.filter(|shape| shape.spans.len() == outline.spans.len());
        let mut shape = Self {
            fixed: Vec::with_capacity(frame.len().min(512)),
            holes: Vec::new(),
            spans: Vec::with_capacity(outline.spans.len()),
        };
        let mut copied = 0;
        for (position, (span, hole)) in outline.spans.iter().enumerate() {
            let value = &frame[span.clone()];
            let varies = matches!(hole, Hole::Text | Hole::Count(_))
                || value.len() > MAX_FIXED_VALUE_SIZE
                || previous.is_some_and(|shape| shape.fixed_value(position) != Some(value));
            let start = shape.extend(&frame[copied..span.start])?;
            if varies {
                shape.holes.push((start, *hole));
                shape.spans.push(None);
            } else {
                let end = shape.extend(value)?;
                shape.spans.push(Some(start..end));
            }
            copied = span.end;
        }
        shape.extend(&frame[copied..])?;
        Some(shape)
    }

    fn extend(&mut self, bytes: &[u8]) -> Option<u16> {
        if self.fixed.len() + bytes.len() > MAX_FIXED_SIZE {
            return None;
        }
        self.fixed.extend_from_slice(bytes);
        Some(self.fixed.len() as u16)
    }

    fn fixed_value(&self, position: usize) -> Option<&[u8]> {
        let span = self.spans[position].as_ref()?;
        Some(&self.fixed[span.start.into()..span.end.into()])
    }

    /// If `frame` fits, returns its text and leaves any counts in `reading`.
    pub(crate) fn fit<'a>(&self, frame: &'a [u8], reading: &mut Reading) -> Option<Text<'a>> {
        let (text, rest) = self.fit_start::<false>(frame, reading)?;
        rest.is_empty().then_some(text)
    }

    /// Fits the start of `input`, and also returns the rest. `ONE_LINE` keeps holes to one line.
    #[inline(always)]
    pub(crate) fn fit_start<'a, const ONE_LINE: bool>(
        &self,
        input: &'a [u8],
        reading: &mut Reading,
    ) -> Option<(Text<'a>, &'a [u8])> {
        reading.counts = None;
        let mut first_text: Option<(Text<'a>, &[u8])> = None;
        let mut rest = input;
        let mut compared = 0;
        for &(place, hole) in &self.holes {
            rest = strip_prefix(rest, &self.fixed[compared..place.into()])?;
            compared = place.into();
            let length = match (hole, first_text) {
                (Hole::Text | Hole::Label, _) if !json::starts_with_text(rest) => return None,
                (Hole::Text, None) => {
                    let (text, length) = reading.reader.read(rest, input)?;
                    first_text = Some((text, &rest[..length]));
                    length
                }
                // Some servers send the text under two keys. If they differ, it is not plain.
                (Hole::Text, Some((_, first))) => rest.starts_with(first).then_some(first.len())?,
                (Hole::Count(position), _) => {
                    let (count, length) = json::read_count(rest)?;
                    reading.counts.get_or_insert_default()[usize::from(position)] = Some(count);
                    length
                }
                (Hole::Label | Hole::Unread, _) => json::skip_value(rest, input, ONE_LINE)?,
            };
            rest = &rest[length..];
        }
        let (text, _) = first_text?;
        Some((text, strip_prefix(rest, &self.fixed[compared..])?))
    }
}

/// What fitting a frame leaves behind.
#[derive(Default)]
pub(crate) struct Reading {
    pub(crate) reader: TextReader,
    pub(crate) counts: Option<Counts>,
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
