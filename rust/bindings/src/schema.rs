//! `Schema`: a model's nested dict of fields, compiled once and shared by its decoders.

use std::collections::HashMap;
use std::sync::Arc;

use blade_sse_core::{FieldId, Role};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString};

const ITSELF: &str = ".";
const OTHER_KEYS: &str = "*";

#[pyclass(module = "blade_sse._native", frozen)]
pub struct Schema {
    pub fields: Arc<blade_sse_core::Schema>,
    /// Each of its keys as the very `str` that Python code has for it, which is quick to look up.
    pub keys: Vec<Py<PyString>>,
}

#[pymethods]
impl Schema {
    #[new]
    fn new(fields: &Bound<'_, PyDict>) -> PyResult<Self> {
        let mut compiler = Compiler::default();
        compiler.add(fields)?;
        let interned = |key: &String| PyString::intern(fields.py(), key).unbind();
        let keys = compiler.schema.keys().iter().map(interned).collect();
        Ok(Self { fields: Arc::new(compiler.schema), keys })
    }
}

#[derive(Default)]
struct Compiler {
    schema: blade_sse_core::Schema,
    /// Each dict by its address, since one may contain itself.
    seen: HashMap<usize, FieldId>,
}

impl Compiler {
    fn add(&mut self, field: &Bound<'_, PyAny>) -> PyResult<FieldId> {
        let Ok(keys) = field.cast::<PyDict>() else { return Ok(self.schema.add(role(field)?)) };
        if let Some(id) = self.seen.get(&keys.as_ptr().addr()) {
            return Ok(*id);
        }
        let own_role = keys.get_item(ITSELF)?.map(|own| role(&own)).transpose()?;
        let id = self.schema.add(own_role.unwrap_or_default());
        self.seen.insert(keys.as_ptr().addr(), id);
        for (key, child) in keys {
            let key: &str = key.extract()?;
            if key != ITSELF {
                let child = self.add(&child)?;
                self.schema.link(id, (key != OTHER_KEYS).then_some(key), child);
            }
        }
        Ok(id)
    }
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
