//! A validated frame with holes cut in it.
//!
//! Replacing one JSON value by another leaves valid JSON, and each hole takes only values that
//! keep the route. So a frame that fits the shape has the route of the frame that it was cut from,
//! at the cost of a few comparisons.

use std::ops::Range;

use crate::json::{self, TextReader};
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

    /// If `frame` fits, leaves its text in `reader` and returns its counts.
    #[inline]
    pub(crate) fn fit(&self, frame: &[u8], reader: &mut TextReader) -> Option<Counts> {
        let mut counts = Counts::default();
        let mut written_text: Option<&[u8]> = None;
        let mut rest = frame;
        let mut compared = 0;
        for &(place, hole) in &self.holes {
            rest = rest.strip_prefix(&self.fixed[compared..place.into()])?;
            compared = place.into();
            let length = match (hole, written_text) {
                (Hole::Text | Hole::Label, _) if !json::starts_with_text(rest) => return None,
                // Some servers send the text under two keys. If they differ, it is not plain.
                (Hole::Text, Some(first)) => rest.starts_with(first).then_some(first.len())?,
                (Hole::Text, None) => written_text.insert(&rest[..reader.read(rest)?]).len(),
                (Hole::Count(position), _) => {
                    let (count, length) = json::read_count(rest)?;
                    counts[usize::from(position)] = Some(count);
                    length
                }
                (Hole::Label | Hole::Unread, _) => json::skip_value(rest)?,
            };
            rest = &rest[length..];
        }
        (*rest == self.fixed[compared..]).then_some(counts)
    }
}
