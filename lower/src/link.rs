//! Turning an object into an executable, with the system's C compiler as the linker.

use std::path::Path;
use std::process::{Command, Stdio};
use std::{fmt, fs, io};

/// Why no executable was made.
#[derive(Debug)]
#[non_exhaustive]
pub enum LinkError {
    /// `cc` could not be started.
    NoLinker(io::Error),
    /// `cc` failed, with this message.
    Refused(String),
    /// A file could not be written.
    Write(io::Error),
}

impl fmt::Display for LinkError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            LinkError::NoLinker(cause) => write!(f, "cannot run `cc` to link: {cause}; install a C compiler"),
            LinkError::Refused(output) => write!(f, "linking failed:\n{output}"),
            LinkError::Write(cause) => write!(f, "cannot write the executable: {cause}"),
        }
    }
}

impl std::error::Error for LinkError {}

fn uses_cplusplus(object: &[u8]) -> bool {
    use object::{Object, ObjectSymbol};
    let is_from_library = |name: &str| name.starts_with("_Z") || name.starts_with("__cxa_");
    object::File::parse(object).is_ok_and(|file| {
        file.symbols().any(|symbol| symbol.is_undefined() && symbol.name().is_ok_and(is_from_library))
    })
}

/// Links an object with the C and maths libraries, and with C++'s if it needs that. On failure, an existing `output` stays as it was.
pub fn link_executable(object: &[u8], output: &Path) -> Result<(), LinkError> {
    // Renaming would replace a device such as `/dev/null`, so such an output is written through.
    let is_special = fs::metadata(output).is_ok_and(|existing| !existing.is_file());
    let beside = output.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let scratch =
        if is_special { tempfile::tempdir() } else { tempfile::tempdir_in(beside) }.map_err(LinkError::Write)?;
    let (input, linked) = (scratch.path().join("program.o"), scratch.path().join("program"));
    fs::write(&input, object).map_err(LinkError::Write)?;
    let mut linker = Command::new("cc");
    linker.arg(&input).arg("-o").arg(&linked).args(["-lm", "-ldl", "-pthread"]).stdin(Stdio::null());
    if uses_cplusplus(object) {
        linker.arg("-l:libstdc++.so.6");
    }
    let result = linker.output().map_err(LinkError::NoLinker)?;
    if !result.status.success() {
        return Err(LinkError::Refused(String::from_utf8_lossy(&result.stderr).trim_end().into()));
    }
    match is_special {
        true => fs::read(&linked).and_then(|bytes| fs::write(output, bytes)),
        false => fs::rename(&linked, output),
    }
    .map_err(LinkError::Write)
}
