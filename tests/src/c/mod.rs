//! Building C programs through irc, to compare them with clang's own build.

mod build;
pub mod csmith;
mod library;
mod process;

pub use build::{Build, Unit};
pub use library::Library;
pub use process::{Outcome, execute, run};

use std::path::{Path, PathBuf};

/// A file or directory under `tests/c`.
pub fn source(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("c").join(name)
}

/// The C files in a directory, in order.
pub fn sources_in(directory: &Path) -> Vec<PathBuf> {
    let entries = directory.read_dir().unwrap_or_else(|error| panic!("{}: {error}", directory.display()));
    let paths = entries.map(|entry| entry.expect("the directory can be read").path());
    let mut sources: Vec<_> = paths.filter(|path| path.extension().is_some_and(|end| end == "c")).collect();
    sources.sort();
    sources
}

/// A file's name without its extension.
pub fn stem(path: &Path) -> &str {
    path.file_stem().and_then(|stem| stem.to_str()).expect("the file has a plain name")
}

/// A place under cargo's target directory, for files that are kept to be looked at.
pub fn kept_directory(name: &str) -> PathBuf {
    let program = std::env::current_exe().expect("the program has a path");
    program.parent().expect("the program lies in a directory").join("kept").join(name)
}
