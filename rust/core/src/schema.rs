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

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FieldId(usize);

/// The field under some key.
#[derive(Clone, Copy)]
pub struct Child {
    pub id: FieldId,
    /// The key's place in [`Schema::keys`], if the schema names it here.
    pub key: Option<u8>,
}

#[derive(Debug, Default)]
pub(crate) struct Field {
    /// Applies to any value that is not an object or a list whose keys are declared.
    pub(crate) role: Role,
    keys: Vec<Key>,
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
        !self.keys.is_empty() || self.other_keys.is_some()
    }
}

/// The fields, as a graph that may have cycles. A list stands for each of its items.
#[derive(Debug, Default)]
pub struct Schema {
    fields: Vec<Field>,
    keys: Vec<String>,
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
        let number = self.keys.iter().position(|known| known == key).unwrap_or_else(|| {
            self.keys.push(key.into());
            self.keys.len() - 1
        });
        parent.keys.push(Key {
            text: key.as_bytes().into(),
            number: number.try_into().ok(),
            child,
        });
    }

    /// Every key that is named anywhere.
    pub fn keys(&self) -> &[String] {
        &self.keys
    }

    pub fn has_keys(&self, id: FieldId) -> bool {
        self.field(id).has_keys()
    }

    #[inline]
    pub fn child(&self, parent: FieldId, key: &str) -> Option<Child> {
        let (parent, key) = (self.field(parent), key.as_bytes());
        let is_same = |known: &&Key| {
            known.text.len() == key.len() && strip_prefix(key, &known.text).is_some()
        };
        match parent.keys.iter().find(is_same) {
            Some(known) => Some(Child { id: known.child, key: known.number }),
            None => Some(Child { id: parent.other_keys?, key: None }),
        }
    }

    pub(crate) fn field(&self, id: FieldId) -> &Field {
        &self.fields[id.0]
    }
}
