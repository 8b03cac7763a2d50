//! `blade_sse._native`: the Rust backend. `blade_sse._framing.fallback` is its Python twin, and
//! `blade_sse._framing.contract` says what it asks of a model.

mod checks;
mod dechunker;
mod events;
mod json;
mod parser;
#[allow(unsafe_code)]
mod raw;
mod reader;
mod record;
mod schema;
mod shortcut;
mod text;

#[pyo3::pymodule(gil_used = false)]
mod _native {
    use pyo3::exceptions::PyImportError;
    use pyo3::prelude::*;
    use pyo3::sync::PyOnceLock;

    #[pymodule_export]
    use crate::dechunker::Dechunker;
    #[pymodule_export]
    use crate::events::drop_spare_events;
    #[pymodule_export]
    use crate::json::try_json;
    #[pymodule_export]
    use crate::parser::Parser;
    #[pymodule_export]
    use crate::reader::FrameReader;
    #[pymodule_export]
    use crate::schema::Schema;

    /// Our statics, PyO3's and jiter's hold objects of the first interpreter that imports this.
    #[pymodule_init]
    fn refuse_other_interpreters(module: &Bound<'_, PyModule>) -> PyResult<()> {
        static FIRST_SYS: PyOnceLock<Py<PyModule>> = PyOnceLock::new();
        let sys = module.py().import("sys")?;
        if sys.is(FIRST_SYS.get_or_init(module.py(), || sys.clone().unbind())) {
            return Ok(());
        }
        Err(PyImportError::new_err("another interpreter in this process has already loaded it"))
    }
}
