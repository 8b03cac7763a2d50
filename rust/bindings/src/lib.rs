//! `blade_sse._native`: the Rust backend. `blade_sse._framing.fallback` is its Python twin.

mod parser;
mod pump;
#[allow(unsafe_code)]
mod raw;
mod shared;

#[pyo3::pymodule(gil_used = false)]
mod _native {
    #[pymodule_export]
    use crate::parser::Parser;
    #[pymodule_export]
    use crate::pump::{Pump, Schema};
}
