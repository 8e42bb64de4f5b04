//! Why an object was not loaded.

use std::fmt;

/// Why an object was not loaded.
#[derive(Clone, PartialEq, Eq, Debug)]
pub enum LoadError {
    /// Neither another object nor the process defines these symbols.
    Undefined(Vec<String>),
    /// The object defines a symbol that is not weak, and that has a definition already.
    DefinedTwice(String),
    /// The object is damaged, or needs something that the loader lacks.
    Unsupported(String),
    /// The system refused to map so many bytes, for this reason.
    NoMemory(usize, String),
}

impl fmt::Display for LoadError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            LoadError::Undefined(names) => write!(f, "this process has no `{}`", names.join("`, `")),
            LoadError::DefinedTwice(name) => write!(f, "`{name}` is defined twice"),
            LoadError::Unsupported(problem) => write!(f, "the machine code cannot be loaded: {problem}"),
            LoadError::NoMemory(bytes, cause) => write!(f, "cannot map {bytes} bytes for code and globals: {cause}"),
        }
    }
}

impl std::error::Error for LoadError {}

impl From<object::Error> for LoadError {
    fn from(error: object::Error) -> Self {
        LoadError::Unsupported(error.to_string())
    }
}
