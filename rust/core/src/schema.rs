//! Which fields of a frame the caller reads. The protocols themselves live with the caller.

use crate::template::strip_prefix;

/// What a field may hold in a plain delta, and how it may differ from one to the next.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Role {
    /// Only a placeholder for "not set": `null`, `""`, `-1`, `false`, `[]` or `{}`.
    #[default]
    Unset,
    /// Anything, but a frame with another value is of another kind.
    Fixed,
    /// Streamed text: any string.
    Text,
    /// Only its first value matters.
    Label,
    /// A running total, of which only the last value matters.
    Count,
    /// Any value that is set, of which only the last value matters.
    Latest,
    /// Anything, like a field that is not declared.
    Ignored,
}

/// Fields are numbered from 0, in the order in which they were added.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FieldId(pub usize);

/// The field under some key.
#[derive(Clone, Copy)]
pub struct Child {
    pub id: FieldId,
    /// The key's place among those that its parent names, if it is one of them.
    pub key: Option<u8>,
}

const BUCKETS: usize = 16;

#[derive(Debug, Default)]
pub(crate) struct Field {
    /// Applies to any value that is not an object or a list whose keys are declared.
    pub(crate) role: Role,
    /// The named keys, in a few short lists by their size.
    keys: [Vec<Key>; BUCKETS],
    key_count: usize,
    other_keys: Option<FieldId>,
}

#[derive(Debug)]
struct Key {
    text: Box<[u8]>,
    number: Option<u8>,
    child: FieldId,
}

impl Field {
    pub(crate) fn has_keys(&self) -> bool {
        self.key_count > 0 || self.other_keys.is_some()
    }
}

/// The fields, as a graph that may have cycles. A list stands for each of its items.
#[derive(Debug, Default)]
pub struct Schema {
    fields: Vec<Field>,
    /// Whether any field's last value matters.
    pub(crate) has_running_values: bool,
}

impl Schema {
    /// The frame itself, which is the first field to be added.
    pub const ROOT: FieldId = FieldId(0);

    pub fn add(&mut self, role: Role) -> FieldId {
        self.has_running_values |= matches!(role, Role::Count | Role::Latest);
        self.fields.push(Field { role, ..Field::default() });
        FieldId(self.fields.len() - 1)
    }

    /// Puts `child` under `key`, or with no key, under every key that is not named.
    pub fn link(&mut self, parent: FieldId, key: Option<&str>, child: FieldId) {
        let parent = &mut self.fields[parent.0];
        let Some(key) = key else {
            parent.other_keys = Some(child);
            return;
        };
        let number = parent.key_count.try_into().ok();
        parent.key_count += 1;
        parent.keys[key.len() % BUCKETS].push(Key { text: key.as_bytes().into(), number, child });
    }

    #[inline]
    pub fn child(&self, parent: FieldId, key: &[u8]) -> Option<Child> {
        let parent = self.field(parent);
        let is_same = |known: &&Key| {
            known.text.len() == key.len() && strip_prefix(key, &known.text).is_some()
        };
        match parent.keys[key.len() % BUCKETS].iter().find(is_same) {
            Some(known) => Some(Child { id: known.child, key: known.number }),
            None => Some(Child { id: parent.other_keys?, key: None }),
        }
    }

    pub(crate) fn field(&self, id: FieldId) -> &Field {
        &self.fields[id.0]
    }
}
