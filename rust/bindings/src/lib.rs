//! `blade_sse._native`: the Rust backend. `blade_sse._framing.fallback` is its Python twin.

mod dechunker;
mod events;
mod lanes;
mod parser;
mod pump;
#[allow(unsafe_code)]
mod raw;
mod reader;
mod shared;
mod text;

#[pyo3::pymodule(gil_used = false)]
mod _native {
    #[pymodule_export]
    use crate::dechunker::Dechunker;
    #[pymodule_export]
    use crate::parser::Parser;
    #[pymodule_export]
    use crate::pump::{Pump, Schema};
    #[pymodule_export]
    use crate::text::text_of;
}
