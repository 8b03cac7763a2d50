//! One validating pass over a frame, which separates what it means from what may vary.

use std::ops::Range;

use smallvec::SmallVec;

use crate::cursor::Cursor;
use crate::json;
use crate::schema::{FieldId, Role, Schema};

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
        let mut outline = Self { signature: Signature::new(), spans: SmallVec::new() };
        let mut cursor = Cursor::new(frame);
        Walk { outline: &mut outline, schema }.object(&mut cursor, Schema::ROOT)?;
        cursor.ahead().is_empty().then_some(outline)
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

    fn mark(&mut self, mark: u8, byte: u8) {
        self.signature.push(mark);
        self.signature.push(byte);
    }

    /// Notes a value that the cursor has just moved past.
    fn span(&mut self, value: &[u8], cursor: &Cursor<'_>, kind: Kind) -> Option<()> {
        self.spans.push((cursor.position() - value.len()..cursor.position(), kind));
        (self.spans.len() <= MAX_SPANS).then_some(())
    }
}

struct Walk<'a> {
    outline: &'a mut Outline,
    schema: &'a Schema,
}

impl Walk<'_> {
    fn object(&mut self, cursor: &mut Cursor<'_>, id: FieldId) -> Option<()> {
        self.outline.signature.push(b'{');
        cursor.object(|cursor, key| match self.schema.child(id, key) {
            Some(child) if self.schema.field(child.id).role != Role::Ignored => {
                match child.key {
                    Some(number) => self.outline.mark(b':', number),
                    None => self.outline.sign(b'"', key)?,
                }
                self.value(cursor, child.id)
            }
            _ => self.outline.span(cursor.skip()?, cursor, Kind::Unread),
        })?;
        self.outline.signature.push(b'}');
        Some(())
    }

    fn list(&mut self, cursor: &mut Cursor<'_>, id: FieldId) -> Option<()> {
        self.outline.signature.push(b'[');
        cursor.list(|cursor| self.value(cursor, id))?;
        self.outline.signature.push(b']');
        Some(())
    }

    fn value(&mut self, cursor: &mut Cursor<'_>, id: FieldId) -> Option<()> {
        if self.outline.signature.len() > MAX_SIGNATURE_SIZE {
            return None;
        }
        let field = self.schema.field(id);
        // An empty object is a placeholder, and one with only unread keys is not.
        let has_inside = field.has_keys() && json::is_set(cursor.ahead())?;
        match cursor.ahead() {
            [b'{', ..] if has_inside => self.object(cursor, id),
            [b'[', ..] if has_inside => self.list(cursor, id),
            _ => self.leaf(cursor, field.role),
        }
    }

    fn leaf(&mut self, cursor: &mut Cursor<'_>, role: Role) -> Option<()> {
        let value = cursor.skip()?;
        let kind = match role {
            _ if json::is_placeholder(value) => {
                self.outline.mark(b'0', value[0]);
                return Some(());
            }
            Role::Text if json::starts_with_text(value) => Kind::Text,
            Role::Text | Role::Unset => return None,
            Role::Label if json::starts_with_text(value) => Kind::Label,
            Role::Label | Role::Count if json::skip_count(value).is_some() => Kind::Count,
            Role::Latest if json::is_set(value)? => Kind::of_latest(value),
            _ => return self.outline.sign(b'=', value),
        };
        self.outline.signature.push(kind as u8);
        self.outline.span(value, cursor, kind)
    }
}
