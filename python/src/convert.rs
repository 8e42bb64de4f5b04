//! Types, words, diagnostics and exceptions, as Python has them.

use irc::ir::Keyword;
use irc::{Colour, Diagnostic, Errors, Place, Thrown};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

#[pyclass(frozen, eq, hash, module = "irc")]
#[derive(PartialEq, Hash)]
pub struct Type(pub irc::Type);

#[pymethods]
impl Type {
    #[new]
    fn new(name: &str) -> PyResult<Self> {
        irc::Type::from_word(name)
            .or((name == "void").then_some(irc::Type::VOID))
            .map(Self)
            .ok_or_else(|| PyValueError::new_err(format!("`{name}` is no built-in type")))
    }

    fn __repr__(&self) -> &str {
        self.0.word().unwrap_or("<a type of one program>")
    }
}

pub fn types(given: &[PyRef<Type>]) -> Vec<irc::Type> {
    given.iter().map(|ty| ty.0).collect()
}

/// One of the IR's words, such as the name of an instruction.
pub fn word<K: Keyword + Copy>(text: &str) -> PyResult<K> {
    K::from_word(text).ok_or_else(|| {
        let known = Vec::from_iter(K::ALL.iter().map(|choice| choice.word())).join(", ");
        PyValueError::new_err(format!("`{text}` is none of: {known}"))
    })
}

fn class<'py>(py: Python<'py>, name: &str) -> PyResult<Bound<'py, PyAny>> {
    py.import("irc._errors")?.getattr(name)
}

fn place<'py>(py: Python<'py>, place: Option<&Place>) -> PyResult<Option<Bound<'py, PyAny>>> {
    place.map(|place| class(py, "Place")?.call1((&*place.file, place.line, place.column))).transpose()
}

pub fn diagnostics<'py, 'd>(
    py: Python<'py>,
    all: impl IntoIterator<Item = &'d Diagnostic>,
) -> PyResult<Vec<Bound<'py, PyAny>>> {
    let convert = |it: &Diagnostic| {
        let has_excerpt = it.place.as_ref().is_some_and(|place| place.excerpt().is_some());
        let fields = (
            it.code.to_string(),
            &it.message,
            place(py, it.place.as_ref())?,
            irc::render(it, Colour::Off),
            has_excerpt,
        );
        class(py, "Diagnostic")?.call1(fields)
    };
    all.into_iter().map(convert).collect()
}

pub fn refusal(errors: Errors) -> PyErr {
    Python::attach(|py| {
        let error = || class(py, "Error")?.call1((diagnostics(py, errors.iter())?,));
        error().map_or_else(|failure| failure, PyErr::from_value)
    })
}

pub fn throw(py: Python, thrown: Thrown) -> PyErr {
    let cause = thrown.in_kernel().map(|(name, _)| name);
    let error = || class(py, "Thrown")?.call1((&thrown.name, place(py, thrown.place())?, cause, &thrown.detail));
    error().map_or_else(|failure| failure, PyErr::from_value)
}
