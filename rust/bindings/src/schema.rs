//! `Schema`: a model's nested dict of fields, compiled once and shared by its decoders.

use std::collections::HashMap;
use std::sync::Arc;

use blade_sse_core::{FieldId, Role};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyType};

use crate::raw::SlotClass;
use crate::record;

const ITSELF: &str = ".";
const OTHER_KEYS: &str = "*";
/// The most attributes that a record may have.
pub const MAX_SLOTS: usize = 12;

/// The values that go into an attribute as they are.
#[derive(Clone, Copy)]
pub enum Type {
    Any,
    String,
    Count,
    Flag,
    Object,
    Record(RecordClass),
    Records(RecordClass),
}

#[derive(Clone, Copy)]
pub struct RecordClass {
    pub class: &'static SlotClass,
    pub has_others: bool,
}

/// Where a field's value goes in its parent's record.
#[derive(Clone, Copy)]
pub enum Place {
    Slot(usize, Type),
    Others,
    NeedsWholeFrame,
}

#[pyclass(module = "blade_sse._native", frozen)]
pub struct Schema {
    pub fields: Arc<blade_sse_core::Schema>,
    /// By each field's number.
    pub places: Vec<Place>,
}

#[pymethods]
impl Schema {
    #[new]
    fn new(fields: &Bound<'_, PyAny>) -> PyResult<Self> {
        let mut compiler = Compiler::default();
        compiler.add(fields, 0)?;
        Ok(Self { fields: Arc::new(compiler.schema), places: compiler.places })
    }

    /// The record of a frame that the model has already looked at whole, or None if in any doubt.
    fn record_of<'py>(&self, py: Python<'py>, data: &[u8]) -> Option<Bound<'py, PyAny>> {
        record::read(py, data, self, true)
    }
}

#[derive(Default)]
struct Compiler {
    schema: blade_sse_core::Schema,
    places: Vec<Place>,
    /// Each dict by its address, since one may contain itself.
    seen: HashMap<usize, FieldId>,
}

impl Compiler {
    /// `declared` is a role, a dict, an `Attribute` for that slot of its record, or a `NeedsWholeFrame`.
    fn add(&mut self, declared: &Bound<'_, PyAny>, slot: usize) -> PyResult<FieldId> {
        if let Some(id) = self.seen.get(&declared.as_ptr().addr()) {
            return Ok(*id);
        }
        let field = declared.getattr_opt("field")?.unwrap_or_else(|| declared.clone());
        let slots = slot_names(declared)?;
        self.places.push(match declared.getattr_opt("type")? {
            Some(kind) => Place::Slot(slot, type_of(&kind, declared)?),
            None if field.is(declared) => Place::Others,
            None => Place::NeedsWholeFrame,
        });
        let Ok(keys) = field.cast::<PyDict>() else { return Ok(self.schema.add(role(&field)?)) };
        let own_role = keys.get_item(ITSELF)?.map(|own| role(&own)).transpose()?;
        let id = self.schema.add(own_role.unwrap_or_default());
        if field.is(declared) {
            self.seen.insert(keys.as_ptr().addr(), id);
        }
        for (key, child) in keys {
            let key: &str = key.extract()?;
            if key != ITSELF {
                let slot = slots.iter().position(|name| name == key).unwrap_or_default();
                let child = self.add(&child, slot)?;
                self.schema.link(id, (key != OTHER_KEYS).then_some(key), child);
            }
        }
        Ok(id)
    }
}

fn slot_names(declared: &Bound<'_, PyAny>) -> PyResult<Vec<String>> {
    match declared.getattr_opt("record_class")?.filter(|class| !class.is_none()) {
        Some(class) => class.getattr("__match_args__")?.extract(),
        None => Ok(Vec::new()),
    }
}

fn type_of(kind: &Bound<'_, PyAny>, attribute: &Bound<'_, PyAny>) -> PyResult<Type> {
    let record_class = || {
        let class = attribute.getattr("record_class")?.cast_into::<PyType>()?;
        let slot_count = slot_names(attribute)?.len();
        if slot_count > MAX_SLOTS {
            return Err(PyValueError::new_err(format!("{class} has over {MAX_SLOTS} attributes")));
        }
        let has_others = attribute.getattr("field")?.contains(OTHER_KEYS)?;
        Ok(RecordClass { class: SlotClass::of(&class, slot_count)?, has_others })
    };
    let is_record = !attribute.getattr("record_class")?.is_none();
    Ok(match kind.getattr("__name__")?.extract()? {
        "object" => Type::Any,
        "str" => Type::String,
        "int" => Type::Count,
        "bool" => Type::Flag,
        "dict" if !is_record => Type::Object,
        "dict" => Type::Record(record_class()?),
        "list" if is_record => Type::Records(record_class()?),
        other => return Err(PyValueError::new_err(format!("an attribute cannot be a {other}"))),
    })
}

fn role(member: &Bound<'_, PyAny>) -> PyResult<Role> {
    Ok(match member.getattr("name")?.extract()? {
        "UNSET" => Role::Unset,
        "FIXED" => Role::Fixed,
        "TEXT" => Role::Text,
        "LABEL" => Role::Label,
        "COUNT" => Role::Count,
        "LATEST" => Role::Latest,
        "IGNORED" => Role::Ignored,
        other => return Err(PyValueError::new_err(format!("unknown role {other:?}"))),
    })
}
