//! The disk cache: a folder with one file for each entry, named by its key.
//!
//! A file has a checksum, then the tool that made the entry, and then the entry. It is written under another name and renamed, so
//! processes need no lock. Whatever goes wrong with an entry, it only counts as absent.

use irc_ir::{Code, Digest, Errors};
use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::SystemTime;

/// Only files whose names end in this are ever removed.
const SUFFIX: &str = ".irc-code";
/// A file takes a whole number of blocks.
const BLOCK_BYTES: u64 = 4096;

/// A program or a library, by which a new build of it can be told from an old one.
#[derive(PartialEq, Hash, serde::Serialize, serde::Deserialize)]
struct Tool {
    path: PathBuf,
    size: u64,
    modified: SystemTime,
}

impl Tool {
    fn at(path: &Path) -> Option<Self> {
        let metadata = fs::metadata(path).ok()?;
        Some(Self { path: path.into(), size: metadata.len(), modified: metadata.modified().ok()? })
    }
}

pub(super) struct Cache {
    folder: PathBuf,
    most_bytes: u64,
    /// Identifies the build of irc that is running. A version number would not, while irc or its rules are being worked on.
    build: Digest,
    /// The bytes that may still be written before the folder's size is checked again.
    room: AtomicU64,
}

impl Cache {
    pub fn open(folder: &Path, most_bytes: u64) -> Result<Self, Errors> {
        let refusal = |cause: &dyn std::fmt::Display| {
            Errors::from(
                Code::InvalidRequest.error(None, format!("cannot use {} as a cache: {cause}", folder.display())),
            )
        };
        fs::DirBuilder::new().recursive(true).mode(0o700).create(folder).map_err(|error| refusal(&error))?;
        let own = irc_loader::file_of(Self::open as *const _).and_then(|file| Tool::at(&file));
        let own = own.ok_or_else(|| refusal(&"the file that irc was loaded from cannot be found"))?;
        let folder = std::path::absolute(folder).map_err(|error| refusal(&error))?;
        Ok(Self { folder, most_bytes, build: Digest::of((own.size, own.modified)), room: AtomicU64::new(0) })
    }

    fn path(&self, key: Digest) -> PathBuf {
        self.folder.join(format!("{}{SUFFIX}", Digest::of((self.build, key))))
    }

    pub fn read(&self, key: Digest) -> Option<Vec<u8>> {
        let path = self.path(key);
        let bytes = fs::read(&path).ok()?;
        let (checksum, rest) = bytes.split_first_chunk()?;
        let (tool, entry) = (checksum == Digest::of((key, rest)).as_bytes())
            .then(|| postcard::take_from_bytes::<Option<Tool>>(rest))?
            .ok()?;
        // The time of the last use decides what is evicted.
        _ = File::open(&path).and_then(|file| file.set_modified(SystemTime::now()));
        tool.is_none_or(|tool| Tool::at(&tool.path) == Some(tool)).then(|| entry.into())
    }

    /// `tool` is the file of the back end that made the entry, unless that is part of irc.
    pub fn write(&self, key: Digest, tool: Option<&Path>, entry: &[u8]) {
        let Ok(header) = postcard::to_allocvec(&tool.and_then(Tool::at)) else { return };
        let rest = [&header, entry].concat();
        let bytes = [Digest::of((key, &rest[..])).as_bytes(), &rest[..]].concat();
        let size = (bytes.len() as u64).next_multiple_of(BLOCK_BYTES);
        if size > self.most_bytes {
            return;
        }
        if self.room.fetch_update(Ordering::Relaxed, Ordering::Relaxed, |room| room.checked_sub(size)).is_err() {
            self.make_room(size);
        }
        let Ok(mut file) = tempfile::Builder::new().suffix(SUFFIX).tempfile_in(&self.folder) else { return };
        if file.write_all(&bytes).is_ok() {
            _ = file.persist(self.path(key));
        }
    }

    /// Evicts the entries that were used longest ago. It leaves an eighth of the bound to spare, so that it need not run often.
    fn make_room(&self, needed: u64) {
        let describe = |entry: fs::DirEntry| {
            let metadata = entry.metadata().ok().filter(|_| entry.file_name().to_string_lossy().ends_with(SUFFIX))?;
            Some((metadata.modified().ok()?, metadata.len().next_multiple_of(BLOCK_BYTES), entry.path()))
        };
        let mut entries =
            Vec::from_iter(fs::read_dir(&self.folder).into_iter().flatten().flatten().filter_map(describe));
        entries.sort();
        let spare = (self.most_bytes / 8).min(self.most_bytes - needed);
        let mut total: u64 = entries.iter().map(|entry| entry.1).sum();
        for (_, size, path) in entries {
            if total + needed + spare <= self.most_bytes {
                break;
            }
            _ = fs::remove_file(path);
            total -= size;
        }
        self.room.store(spare, Ordering::Relaxed);
    }
}
