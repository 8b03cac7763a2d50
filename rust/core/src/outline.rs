//! One validating pass over a frame, which separates what it means from what may vary.

use std::ops::Range;

use jiter::{Jiter, Peek};
use smallvec::SmallVec;

use crate::json::{self, MAX_DECLARED_DEPTH};
use crate::schema::{Child, FieldId, Role, Schema};

/// Past these, a frame is too unusual to be worth remembering.
const MAX_SIGNATURE_SIZE: usize = 2048;
const MAX_SPANS: usize = 128;

/// What may stand in a span without changing the frame's signature.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    /// Any string but the empty one, which is streamed text.
    Text,
    /// Any string but the empty one, which is not read again.
    Label,
    Count,
    /// These three are any value of that type that is set.
    Scalar,
    List,
    Object,
    /// Any value at all.
    Unread,
}

impl Kind {
    /// Whether the caller needs the last value.
    #[inline]
    pub(crate) fn is_running(self) -> bool {
        matches!(self, Self::Count | Self::Scalar | Self::List | Self::Object)
    }

    #[inline]
    pub(crate) fn of_latest(value: &[u8]) -> Self {
        match value.first() {
            Some(b'[') => Self::List,
            Some(b'{') => Self::Object,
            _ => Self::Scalar,
        }
    }
}

pub(crate) type Signature = SmallVec<[u8; 128]>;

pub(crate) struct Outline {
    /// The declared fields, less the values in `spans`. Frames with one signature mean one thing.
    pub(crate) signature: Signature,
    pub(crate) spans: SmallVec<[(Range<usize>, Kind); 16]>,
}

impl Outline {
    /// Outlines a JSON object that could be a plain delta. Returns `None` when in any doubt.
    pub(crate) fn of(frame: &[u8], schema: &Schema) -> Option<Self> {
        let outline = Self { signature: Signature::new(), spans: SmallVec::new() };
        let mut walk = Walk { outline, reader: Jiter::new(frame), schema };
        if walk.reader.peek().ok()? != Peek::Object {
            return None;
        }
        walk.object(Schema::ROOT, 1)?;
        walk.reader.finish().ok()?;
        Some(walk.outline)
    }

    /// Each streamed text as it was written, in the frame's order.
    pub(crate) fn texts<'a>(&self, frame: &'a [u8]) -> impl Iterator<Item = &'a [u8]> {
        let texts = self.spans.iter().filter(|(_, kind)| *kind == Kind::Text);
        texts.map(|(span, _)| &frame[span.clone()])
    }

    fn sign(&mut self, mark: u8, bytes: &[u8]) -> Option<()> {
        (self.signature.len() + bytes.len() < MAX_SIGNATURE_SIZE).then(|| {
            self.signature.push(mark);
            self.signature.extend_from_slice(&(bytes.len() as u16).to_le_bytes());
            self.signature.extend_from_slice(bytes);
        })
    }

    fn span(&mut self, span: Range<usize>, kind: Kind) -> Option<()> {
        self.spans.push((span, kind));
        (self.spans.len() <= MAX_SPANS).then_some(())
    }
}

struct Walk<'a> {
    outline: Outline,
    reader: Jiter<'a>,
    schema: &'a Schema,
}

impl<'a> Walk<'a> {
    fn object(&mut self, id: FieldId, depth: usize) -> Option<()> {
        self.outline.signature.push(b'{');
        let mut next = self.reader.next_object().ok()?;
        while let Some(key) = next {
            if let Some(Child { id: child, key: number }) = self.schema.child(id, key)
                && self.schema.field(child).role != Role::Ignored
            {
                match number {
                    Some(number) => self.outline.signature.extend_from_slice(&[b':', number]),
                    None => self.outline.sign(b'"', key.as_bytes())?,
                }
                self.value(child, depth)?;
            } else {
                let (span, _) = self.skip()?;
                self.outline.span(span, Kind::Unread)?;
            }
            next = self.reader.next_key().ok()?;
        }
        self.outline.signature.push(b'}');
        Some(())
    }

    fn list(&mut self, id: FieldId, depth: usize) -> Option<()> {
        self.outline.signature.push(b'[');
        let mut next = self.reader.known_array().ok()?;
        while next.is_some() {
            self.value(id, depth)?;
            next = self.reader.array_step().ok()?;
        }
        self.outline.signature.push(b']');
        Some(())
    }

    fn value(&mut self, id: FieldId, depth: usize) -> Option<()> {
        if depth >= MAX_DECLARED_DEPTH || self.outline.signature.len() > MAX_SIGNATURE_SIZE {
            return None;
        }
        let field = self.schema.field(id);
        match self.reader.peek().ok()? {
            Peek::Object if field.has_keys() => self.object(id, depth + 1),
            Peek::Array if field.has_keys() => self.list(id, depth + 1),
            _ => self.leaf(field.role),
        }
    }

    fn leaf(&mut self, role: Role) -> Option<()> {
        let (span, value) = self.skip()?;
        let kind = match role {
            _ if json::is_placeholder(value) => return self.outline.sign(b'=', value),
            Role::Text if json::starts_with_text(value) => Kind::Text,
            Role::Text | Role::Unset => return None,
            Role::Label if json::starts_with_text(value) => Kind::Label,
            Role::Label | Role::Count if json::skip_count(value).is_some() => Kind::Count,
            Role::Latest if json::skip_set_value(value, false).is_some() => Kind::of_latest(value),
            _ => return self.outline.sign(b'=', value),
        };
        self.outline.signature.push(kind as u8);
        self.outline.span(span, kind)
    }

    fn skip(&mut self) -> Option<(Range<usize>, &'a [u8])> {
        let peek = self.reader.peek().ok()?;
        let start = self.reader.current_index();
        self.reader.known_skip(peek).ok()?;
        let value = self.reader.slice_to_current(start);
        (peek == Peek::String || json::is_shallow(value))
            .then_some((start..self.reader.current_index(), value))
    }
}
