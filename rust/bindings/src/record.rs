//! Parsing a frame straight into a record, as `blade_sse._framing.contract` describes.
//!
//! About half of a usual frame is not set or never read, and some frames have kilobytes that are not.

use blade_sse_core::json;
use blade_sse_core::{Cursor, FieldId};
use jiter::{Jiter, cached_py_string};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PyString};

use crate::schema::{MAX_SLOTS, Place, RecordClass, Schema, Type};
use crate::text;

type Value<'py> = Option<Bound<'py, PyAny>>;

/// `None` if in any doubt, or if the model needs the whole frame and has not yet `seen` it.
pub fn read<'py>(py: Python<'py>, frame: &[u8], schema: &Schema, seen: bool) -> Value<'py> {
    let root = blade_sse_core::Schema::ROOT;
    let Place::Slot(_, Type::Record(class)) = schema.places[root.0] else { return None };
    if !frame.starts_with(b"{") {
        return None;
    }
    let mut cursor = Cursor::new(frame);
    let record = Maker { py, schema, seen }.record(&mut cursor, root, class)?;
    cursor.ahead().is_empty().then_some(record)
}

struct Maker<'a, 'py> {
    py: Python<'py>,
    schema: &'a Schema,
    seen: bool,
}

impl<'py> Maker<'_, 'py> {
    fn record(&self, cursor: &mut Cursor<'_>, id: FieldId, class: RecordClass) -> Value<'py> {
        let mut slots = [const { None }; MAX_SLOTS];
        let mut others: Option<Bound<'py, PyDict>> = None;
        let mut unset_others = Vec::new();
        cursor.object(|cursor, key| {
            let Some(child) = self.schema.fields.child(id, key) else {
                return cursor.skip().map(drop);
            };
            let is_set = json::is_set(cursor.ahead())?;
            match self.schema.places[child.id.0] {
                Place::Slot(slot, kind) if is_set => {
                    slots[slot] = Some(self.typed(cursor, kind, child.id)?);
                    return Some(());
                }
                Place::Others if is_set && class.has_others => {
                    let others = others.get_or_insert_with(|| PyDict::new(self.py));
                    return others.set_item(self.key(key)?, self.value(cursor)?).ok();
                }
                Place::NeedsWholeFrame if is_set && !self.seen => return None,
                // A key may come twice, and then its last value counts.
                Place::Slot(slot, _) => slots[slot] = None,
                Place::Others if class.has_others => unset_others.push(self.key(key)?),
                Place::Others | Place::NeedsWholeFrame => {}
            }
            cursor.skip().map(drop)
        })?;
        if let Some(others) = others {
            unset_others.iter().all(|key| others.contains(key).ok() == Some(false)).then_some(())?;
            slots[0] = Some(others.into_any());
        }
        let (record, none) = (class.class.blank(self.py).ok()?, self.py.None().into_bound(self.py));
        class.class.fill(&record, slots.iter().map(|slot| slot.as_ref().unwrap_or(&none)));
        Some(record.into_any())
    }

    fn typed(&self, cursor: &mut Cursor<'_>, kind: Type, id: FieldId) -> Value<'py> {
        match (kind, cursor.ahead()) {
            (Type::Record(class), _) => self.record(cursor, id, class),
            (Type::Records(class), _) => self.list(cursor, |cursor| {
                json::is_set(cursor.ahead())?.then(|| self.record(cursor, id, class))?
            }),
            (Type::Count, ahead @ [b'0'..=b'9', ..]) => {
                json::skip_count(ahead).and_then(|_| self.value(cursor))
            }
            (Type::Any, _)
            | (Type::String, [b'"', ..])
            | (Type::Flag, [b't', ..])
            | (Type::Object, [b'{', ..]) => self.value(cursor),
            _ => None,
        }
    }

    /// Any value, as it was sent.
    fn value(&self, cursor: &mut Cursor<'_>) -> Value<'py> {
        match cursor.ahead() {
            [b'{', ..] => self.object(cursor),
            [b'[', ..] => self.list(cursor, |cursor| self.value(cursor)),
            [b'"', ..] => self.string(cursor),
            _ => match cursor.skip()? {
                b"null" => Some(self.py.None().into_bound(self.py)),
                flag @ (b"true" | b"false") => (flag == b"true").into_bound_py_any(self.py).ok(),
                number => Jiter::new(number).next_number().ok()?.into_bound_py_any(self.py).ok(),
            },
        }
    }

    fn string(&self, cursor: &mut Cursor<'_>) -> Value<'py> {
        let mut reader = Jiter::new(cursor.ahead());
        let string = text::from_str(self.py, reader.known_str().ok()?).ok()?;
        cursor.advance(reader.current_index());
        Some(string.into_any())
    }

    fn key(&self, key: &[u8]) -> Option<Bound<'py, PyString>> {
        Some(cached_py_string(self.py, str::from_utf8(key).ok()?))
    }

    fn object(&self, cursor: &mut Cursor<'_>) -> Value<'py> {
        let object = PyDict::new(self.py);
        cursor.object(|cursor, key| object.set_item(self.key(key)?, self.value(cursor)?).ok())?;
        Some(object.into_any())
    }

    fn list(
        &self,
        cursor: &mut Cursor<'_>,
        item: impl Fn(&mut Cursor<'_>) -> Value<'py>,
    ) -> Value<'py> {
        let list = PyList::empty(self.py);
        cursor.list(|cursor| list.append(item(cursor)?).ok())?;
        Some(list.into_any())
    }
}
