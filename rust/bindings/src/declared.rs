//! A frame as Python objects, less the fields that its schema does not declare.
//!
//! About half of a usual frame is never read, and some frames have kilobytes that are not.

use blade_sse_core::{Child, FieldId, is_shallow};
use jiter::{Jiter, Peek, cached_py_string};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList};

use crate::schema::Schema;
use crate::text;

/// `None` if the frame is no object, or if in any doubt. The model then parses it itself.
pub fn fields_of<'py>(py: Python<'py>, frame: &[u8], schema: &Schema) -> Option<Bound<'py, PyAny>> {
    if !frame.starts_with(b"{") || !is_shallow(frame) {
        return None;
    }
    let mut walk = Walk { py, reader: Jiter::new(frame), schema };
    let fields = walk.object(Some(blade_sse_core::Schema::ROOT))?;
    walk.reader.finish().ok().map(|()| fields)
}

struct Walk<'a, 'py> {
    py: Python<'py>,
    reader: Jiter<'a>,
    schema: &'a Schema,
}

/// In each of these, `id` says which keys are declared. With `None`, all are kept.
impl<'py> Walk<'_, 'py> {
    fn value(&mut self, peek: Peek, id: Option<FieldId>) -> Option<Bound<'py, PyAny>> {
        let (py, reader) = (self.py, &mut self.reader);
        match peek {
            Peek::Object => self.object(id),
            Peek::Array => self.list(id),
            Peek::String => text::from_str(py, reader.known_str().ok()?).ok().map(Bound::into_any),
            Peek::Null => reader.known_null().ok().map(|()| py.None().into_bound(py)),
            Peek::True | Peek::False => reader.known_bool(peek).ok()?.into_bound_py_any(py).ok(),
            _ => reader.known_number(peek).ok()?.into_bound_py_any(py).ok(),
        }
    }

    fn list(&mut self, id: Option<FieldId>) -> Option<Bound<'py, PyAny>> {
        let list = PyList::empty(self.py);
        let mut next = self.reader.known_array().ok()?;
        while let Some(peek) = next {
            list.append(self.value(peek, id)?).ok()?;
            next = self.reader.array_step().ok()?;
        }
        Some(list.into_any())
    }

    fn object(&mut self, id: Option<FieldId>) -> Option<Bound<'py, PyAny>> {
        let (py, Schema { fields, keys }) = (self.py, self.schema);
        let object = PyDict::new(py);
        let mut next = self.reader.next_object().ok()?;
        let has_keys = next.is_some();
        while let Some(key) = next {
            let child = id.and_then(|id| fields.child(id, key));
            if id.is_some() && child.is_none() {
                self.reader.next_skip().ok()?;
            } else {
                let key = match child {
                    Some(Child { key: Some(known), .. }) => {
                        keys[usize::from(known)].bind(py).clone()
                    }
                    _ => cached_py_string(py, key),
                };
                let inner = child.map(|child| child.id).filter(|&id| fields.has_keys(id));
                let peek = self.reader.peek().ok()?;
                object.set_item(key, self.value(peek, inner)?).ok()?;
            }
            next = self.reader.next_key().ok()?;
        }
        // An empty object would pass for a placeholder.
        (!has_keys || !object.is_empty()).then(|| object.into_any())
    }
}
