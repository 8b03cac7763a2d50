//! Which fields of a frame the caller reads. The protocols themselves live with the caller.

/// The latest value of each [`Role::Count`].
pub type Counts = [Option<u64>; 3];

/// How a field may differ between two frames that mean the same but for their text.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Role {
    /// Not at all.
    #[default]
    Fixed,
    /// It holds the text: any string but the empty one.
    Text,
    /// Only its first value matters, so it may be any string but the empty one.
    Label,
    /// It holds a running total, reported at this position of [`Counts`].
    Count(u8),
}

/// A tree of the keys that are read. A list stands for each of its items.
#[derive(Debug, Default)]
pub struct Schema {
    pub(crate) role: Role,
    pub(crate) keys: Vec<(Box<str>, Schema)>,
}

impl Schema {
    /// Declares the field at `path`. Fields that are not declared may hold any valid JSON.
    pub fn insert(&mut self, path: &[impl AsRef<str>], role: Role) {
        let Some((key, rest)) = path.split_first() else {
            self.role = role;
            return;
        };
        let key = key.as_ref();
        let position = self.position(key).unwrap_or_else(|| {
            self.keys.push((key.into(), Schema::default()));
            self.keys.len() - 1
        });
        self.keys[position].1.insert(rest, role);
    }

    pub(crate) fn position(&self, key: &str) -> Option<usize> {
        self.keys.iter().position(|(known, _)| **known == *key)
    }
}
