//! Reading input and writing results.

use crate::report::Failure;
use crate::signals;
use irc::Source;
use std::collections::hash_map::{Entry, HashMap};
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// The device and inode of each file that the command has read, which no output may replace.
static INPUTS: Mutex<Vec<(u64, u64)>> = Mutex::new(Vec::new());

fn inputs() -> MutexGuard<'static, Vec<(u64, u64)>> {
    INPUTS.lock().unwrap_or_else(PoisonError::into_inner)
}

fn identity(metadata: &fs::Metadata) -> (u64, u64) {
    (metadata.dev(), metadata.ino())
}

/// Allows outputs to replace input files, for a command whose output keeps all of its input.
pub fn allow_replacing_inputs() {
    inputs().clear();
}

fn is_standard(path: &Path) -> bool {
    path == Path::new("-")
}

pub fn read(path: &Path) -> Result<Source, Failure> {
    let name = if is_standard(path) { "<stdin>".into() } else { path.to_string_lossy() };
    let bytes = if is_standard(path) { read_standard_input() } else { read_file(path) };
    Ok(Source::decode(&*name, &bytes.map_err(|error| Failure::message(format!("cannot read {name}: {error}")))?)?)
}

fn read_standard_input() -> io::Result<Vec<u8>> {
    inputs().extend(fs::metadata("/dev/stdin").as_ref().map(identity));
    read_limited(io::stdin(), 0)
}

pub fn read_file(path: &Path) -> io::Result<Vec<u8>> {
    let file = File::open(path)?;
    let metadata = file.metadata()?;
    inputs().push(identity(&metadata));
    read_limited(&file, metadata.len())
}

/// A pipe or a device has no size to ask for, and may never end.
fn read_limited(input: impl Read, known_size: u64) -> io::Result<Vec<u8>> {
    const LIMIT: u64 = 1 << 30;
    if known_size < LIMIT {
        let mut bytes = Vec::with_capacity(known_size as usize);
        if (input.take(LIMIT).read_to_end(&mut bytes)? as u64) < LIMIT {
            return Ok(bytes);
        }
    }
    Err(io::Error::other("it is too large: the limit is 1 GiB"))
}

/// Lets an interpreted program read files. It may be run several times, and a pipe can be read only once.
pub fn reader_for_programs() -> irc::ReadFile {
    let known = Mutex::new(HashMap::<PathBuf, Vec<u8>>::new());
    Arc::new(move |path| match known.lock().unwrap_or_else(PoisonError::into_inner).entry(path.into()) {
        Entry::Occupied(entry) => Ok(entry.get().clone()),
        Entry::Vacant(entry) => Ok(entry.insert(read_limited(File::open(path)?, 0)?).clone()),
    })
}

/// Whether a new file is executable.
#[derive(Clone, Copy)]
pub enum Mode {
    Data = 0o666,
    Executable = 0o777,
}

/// Whether it is an output that can only be added to, such as a device, a pipe, or what the shell has opened.
pub fn is_stream(path: &Path) -> bool {
    let names_descriptor = ["-", "/dev/stdout", "/dev/stderr"].iter().any(|name| path == Path::new(name))
        || ["/dev/fd", "/proc/self/fd"].iter().any(|folder| path.starts_with(folder));
    names_descriptor || fs::metadata(path).is_ok_and(|existing| !existing.is_file())
}

/// Writes a result. If that fails or is interrupted, a file that was there before is as it was.
pub fn write(path: &Path, bytes: &[u8], mode: Mode) -> Result<(), Failure> {
    if is_standard(path) {
        return written("the output", io::stdout().write_all(bytes).and_then(|()| io::stdout().flush()));
    }
    let result = if is_stream(path) {
        File::options().append(true).open(path).and_then(|mut stream| stream.write_all(bytes))
    } else if fs::metadata(path).is_ok_and(|existing| inputs().contains(&identity(&existing))) {
        Err(io::Error::other("it is an input of this command; name another output"))
    } else {
        signals::holding_interrupts(|| replace(path, bytes, mode))
    };
    written(path.display(), result)
}

/// Reports a failed write. It is no failure if the reader has closed its pipe early.
pub fn written(name: impl std::fmt::Display, result: io::Result<()>) -> Result<(), Failure> {
    match result {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Failure::message(format!("cannot write {name}: {error}")))
        }
        _ => Ok(()),
    }
}

fn replace(path: &Path, bytes: &[u8], mode: Mode) -> io::Result<()> {
    // Writing through a symbolic link replaces its target, and not the link.
    let path = path.canonicalize().unwrap_or_else(|_| path.into());
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    if !folder.try_exists()? {
        return Err(io::Error::other(format!("there is no folder {}", folder.display())));
    }
    let create = |path: &Path| File::options().write(true).create_new(true).mode(mode as u32).open(path);
    let (mut file, temporary) = tempfile::Builder::new().prefix(".irc").make_in(folder, create)?.into_parts();
    file.write_all(bytes)?;
    if let Ok(existing) = fs::metadata(&path) {
        let runnable = file.metadata()?.permissions().mode() & 0o111;
        file.set_permissions(fs::Permissions::from_mode(existing.permissions().mode() | runnable))?;
    }
    temporary.persist(&path).map_err(|error| error.error)
}

/// A temporary folder that is removed when dropped. Create it while interrupts are deferred.
pub fn scratch() -> Result<tempfile::TempDir, Failure> {
    tempfile::tempdir().map_err(|error| Failure::message(format!("cannot make a temporary folder: {error}")))
}
