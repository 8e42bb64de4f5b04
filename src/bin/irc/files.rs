//! Reading input and writing results.

use crate::Failure;
use irc::ir::Place;
use irc::{Diagnostic, Source};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

fn is_standard(path: &Path) -> bool {
    path == Path::new("-")
}

pub fn read(path: &Path) -> Result<Source, Failure> {
    let name = if is_standard(path) { "<stdin>".into() } else { path.to_string_lossy() };
    let mut bytes = Vec::new();
    let read = if is_standard(path) {
        io::stdin().read_to_end(&mut bytes).map(drop)
    } else {
        std::fs::read(path).map(|all| bytes = all)
    };
    read.map_err(|error| Failure::message(format!("cannot read {name}: {error}")))?;
    let refuse = |offset: usize, cause: &str, cure: &str| {
        let (before, line_start) =
            (&bytes[..offset], bytes[..offset].iter().rposition(|&byte| byte == b'\n').map_or(0, |at| at + 1));
        let line = before.iter().filter(|&&byte| byte == b'\n').count() + 1;
        let column = String::from_utf8_lossy(&before[line_start..]).chars().count() + 1;
        Failure::from(vec![Diagnostic::error(Some(Place::new(&*name, line as u32, column as u32)), cause).note(cure)])
    };
    match (bytes.as_slice(), std::str::from_utf8(&bytes)) {
        ([b'B', b'C', 0xc0, 0xde, ..], _) => {
            Err(refuse(0, "this is LLVM bitcode", "turn it into text with `llvm-dis`, and give that to `irc import`"))
        }
        ([0xff, 0xfe, ..] | [0xfe, 0xff, ..] | [1..=127, 0, ..] | [0, 1..=127, ..], _) => {
            Err(refuse(0, "this file is UTF-16", "save it as UTF-8"))
        }
        (_, Err(error)) => {
            Err(refuse(error.valid_up_to(), "this file is not UTF-8; it may be Latin-1", "save it as UTF-8"))
        }
        (_, Ok(text)) => Ok(Source::new(&*name, text)),
    }
}

pub fn read_module(paths: &[PathBuf]) -> Result<irc::Module, Failure> {
    if paths.is_empty() {
        return Err(Failure::Usage("no input file is named; - is standard input".into()));
    }
    Ok(irc::parse(&paths.iter().map(|path| read(path)).collect::<Result<Vec<_>, _>>()?)?)
}

/// Writes a result. If that fails, a file that was there before is as it was.
pub fn write(path: Option<&Path>, bytes: &[u8]) -> Result<(), Failure> {
    let Some(path) = path.filter(|path| !is_standard(path)) else {
        return match io::stdout().write_all(bytes).and_then(|()| io::stdout().flush()) {
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
                Err(Failure::message(format!("cannot write the output: {error}")))
            }
            _ => Ok(()),
        };
    };
    replace(path, bytes).map_err(|error| Failure::message(format!("cannot write {}: {error}", path.display())))
}

fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let existing = std::fs::metadata(path).ok();
    if existing.as_ref().is_some_and(|existing| !existing.is_file()) {
        return std::fs::write(path, bytes);
    }
    // Going through a link replaces what it leads to, and not the link.
    let path = path.canonicalize().unwrap_or_else(|_| path.into());
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    std::fs::metadata(folder)?;
    let mut file = tempfile::Builder::new().prefix(".irc").make_in(folder, |path| std::fs::File::create_new(path))?;
    file.write_all(bytes)?;
    existing.map_or(Ok(()), |existing| file.as_file().set_permissions(existing.permissions()))?;
    file.persist(&path).map(drop).map_err(|error| error.error)
}
