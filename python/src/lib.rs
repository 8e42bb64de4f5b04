//! The module `irc._native`. `irc/_native.pyi` has its types and its documentation.

mod builder;
mod compiler;
mod convert;
mod function;

#[pyo3::pymodule]
mod _native {
    #[pymodule_export]
    use super::builder::{Builder, Value, Variable};
    #[pymodule_export]
    use super::compiler::{Compiler, Request};
    #[pymodule_export]
    use super::convert::Type;
    #[pymodule_export]
    use super::function::Function;
}
