//! Which fields of a frame the caller reads. The protocols themselves live with the caller.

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
    /// Any number or short string, of which only the last value matters.
    Latest,
    /// Anything, like a field that is not declared.
    Ignored,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FieldId(usize);

#[derive(Debug, Default)]
pub(crate) struct Field {
    /// Applies to any value that is not an object or a list whose keys are declared.
    pub(crate) role: Role,
    keys: Vec<(Box<str>, FieldId)>,
    other_keys: Option<FieldId>,
}

impl Field {
    pub(crate) fn has_keys(&self) -> bool {
        !self.keys.is_empty() || self.other_keys.is_some()
    }

    /// The field under `key`, and the key's position if it is a named one.
    pub(crate) fn child(&self, key: &str) -> Option<(FieldId, Option<u8>)> {
        match self.keys.iter().position(|(known, _)| **known == *key) {
            Some(position) => Some((self.keys[position].1, position.try_into().ok())),
            None => Some((self.other_keys?, None)),
        }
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
    pub(crate) const ROOT: FieldId = FieldId(0);

    pub fn add(&mut self, role: Role) -> FieldId {
        self.has_running_values |= matches!(role, Role::Count | Role::Latest);
        self.fields.push(Field { role, ..Field::default() });
        FieldId(self.fields.len() - 1)
    }

    /// Puts `child` under `key`, or with no key, under every key that is not named.
    pub fn link(&mut self, parent: FieldId, key: Option<&str>, child: FieldId) {
        let parent = &mut self.fields[parent.0];
        match key {
            Some(key) => parent.keys.push((key.into(), child)),
            None => parent.other_keys = Some(child),
        }
    }

    pub(crate) fn field(&self, id: FieldId) -> &Field {
        &self.fields[id.0]
    }
}
