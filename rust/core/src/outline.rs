//! One validating pass over a frame, which separates what it means from what may vary.

use std::ops::Range;

use jiter::{Jiter, Peek};

use crate::json::{self, MAX_DECLARED_DEPTH};
use crate::schema::{Counts, Role, Schema};

/// Past this, a frame is too unusual to be worth remembering.
const MAX_ROUTE_SIZE: usize = 1024;
const MAX_SPANS: usize = 128;

/// What may stand in a span without changing the frame's route.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Hole {
    Text,
    Label,
    Count(u8),
    Unread,
}

pub(crate) struct Outline {
    /// The declared fields, less the values in `spans`. Frames with one route mean one thing.
    pub(crate) route: Vec<u8>,
    pub(crate) spans: Vec<(Range<usize>, Hole)>,
    counts_seen: Counts,
}

impl Outline {
    /// Outlines a JSON object that has text. Returns `None` when in any doubt.
    pub(crate) fn of(frame: &[u8], schema: &Schema) -> Option<Self> {
        let mut outline = Self {
            route: Vec::with_capacity(64),
            spans: Vec::with_capacity(16),
            counts_seen: Counts::default(),
        };
        let mut reader = Jiter::new(frame);
        if reader.peek().ok()? != Peek::Object {
            return None;
        }
        outline.object(&mut reader, schema, 1)?;
        reader.finish().ok()?;
        outline.spans.iter().any(|(_, hole)| *hole == Hole::Text).then_some(outline)
    }

    fn object(&mut self, reader: &mut Jiter<'_>, schema: &Schema, depth: usize) -> Option<()> {
        self.route.push(b'{');
        let mut keys_seen = 0u64;
        let mut next = reader.next_object().ok()?.map(|key| schema.position(key));
        while let Some(declared) = next {
            if let Some(position) = declared {
                let bit = 1u64.checked_shl(u32::try_from(position).ok()?)?;
                if keys_seen & bit != 0 {
                    return None;
                }
                keys_seen |= bit;
                self.route.extend([b':', position as u8]);
                self.value(reader, &schema.keys[position].1, depth)?;
            } else {
                let (span, _) = skip(reader)?;
                self.span(span, Hole::Unread)?;
            }
            next = reader.next_key().ok()?.map(|key| schema.position(key));
        }
        self.route.push(b'}');
        Some(())
    }

    fn list(&mut self, reader: &mut Jiter<'_>, schema: &Schema, depth: usize) -> Option<()> {
        self.route.push(b'[');
        let mut next = reader.known_array().ok()?;
        while next.is_some() {
            self.value(reader, schema, depth)?;
            next = reader.array_step().ok()?;
        }
        self.route.push(b']');
        Some(())
    }

    fn value(&mut self, reader: &mut Jiter<'_>, schema: &Schema, depth: usize) -> Option<()> {
        if depth >= MAX_DECLARED_DEPTH || self.route.len() > MAX_ROUTE_SIZE {
            return None;
        }
        match reader.peek().ok()? {
            Peek::Object if !schema.keys.is_empty() => self.object(reader, schema, depth + 1),
            Peek::Array if !schema.keys.is_empty() => self.list(reader, schema, depth + 1),
            _ => self.leaf(reader, schema.role),
        }
    }

    fn leaf(&mut self, reader: &mut Jiter<'_>, role: Role) -> Option<()> {
        let (span, value) = skip(reader)?;
        let (mark, hole) = match role {
            Role::Text if json::starts_with_text(value) => (b'T', Hole::Text),
            Role::Label if json::starts_with_text(value) => (b'L', Hole::Label),
            Role::Count(position) if !matches!(value, b"null" | b"-1") => {
                let (count, length) = json::read_count(value)?;
                let seen = self.counts_seen.get_mut(usize::from(position))?;
                // Which of two spellings of one count wins is the caller's business.
                if length != value.len() || seen.replace(count).is_some() {
                    return None;
                }
                (b'C', Hole::Count(position))
            }
            _ if value.len() > MAX_ROUTE_SIZE => return None,
            _ => {
                self.route.push(b'=');
                self.route.extend((value.len() as u16).to_le_bytes());
                self.route.extend_from_slice(value);
                return Some(());
            }
        };
        self.route.push(mark);
        self.span(span, hole)
    }

    fn span(&mut self, span: Range<usize>, hole: Hole) -> Option<()> {
        self.spans.push((span, hole));
        (self.spans.len() <= MAX_SPANS).then_some(())
    }
}

fn skip<'a>(reader: &mut Jiter<'a>) -> Option<(Range<usize>, &'a [u8])> {
    let peek = reader.peek().ok()?;
    let start = reader.current_index();
    reader.known_skip(peek).ok()?;
    let value = reader.slice_to_current(start);
    json::is_shallow(value).then_some((start..reader.current_index(), value))
}
