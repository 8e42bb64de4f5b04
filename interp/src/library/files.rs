//! The streams of C, and output to those of C++. Files are read when they are opened, and written to memory.

use super::format::general;
use super::{Call, FAILURE, NOTHING, Outcome, Step, int, undefined};
use crate::memory::Pointer;
use crate::stop::StopKind;
use irc_ir::{OrderedMap, Type};
use std::ffi::OsString;
use std::io;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

pub(super) const INPUT: usize = 0;
pub(super) const OUTPUT: usize = 1;
pub(super) const ERROR: usize = 2;

/// A `FILE *` is a number that belongs to no allocation, since programs do not look behind it.
pub(super) fn handle(stream: usize) -> u64 {
    16 * (stream as u64 + 1)
}

#[derive(Default)]
struct File {
    bytes: Vec<u8>,
    is_written: bool,
}

#[derive(Clone, Copy, Default)]
struct Stream {
    /// Its position among the files.
    file: usize,
    position: usize,
    reads: bool,
    writes: bool,
    appends: bool,
    is_at_end: bool,
}

#[derive(Default)]
pub(crate) struct Files {
    contents: OrderedMap<PathBuf, File>,
    /// Standard input is opened when it is first read, and the other two standard streams have no file.
    streams: OrderedMap<usize, Stream>,
    opened: usize,
}

impl Files {
    pub fn into_written(self) -> Vec<(PathBuf, Vec<u8>)> {
        self.contents.into_iter().filter(|(_, file)| file.is_written).map(|(path, file)| (path, file.bytes)).collect()
    }
}

impl Call<'_, '_> {
    pub(super) fn files(&mut self, name: &str, signature: &str) -> Step<Outcome> {
        Ok(match (name, signature) {
            ("fopen" | "fopen64", "pp>p") => {
                let (path, mode) = (PathBuf::from(OsString::from_vec(self.text()?)), self.text()?);
                self.state.process.files.opened += 1;
                let stream = ERROR + self.state.process.files.opened;
                Outcome::Address(match self.open(stream, path, &mode) {
                    Ok(()) => Pointer { address: handle(stream), origin: 0 },
                    Err(error) => {
                        self.set_errno(error.raw_os_error().unwrap_or(libc::EIO)).map(|()| Pointer::default())?
                    }
                })
            }
            ("fclose", "p>i") => {
                let stream = self.stream()?;
                self.state.process.files.streams.swap_remove(&stream);
                int(0)
            }
            // Nothing is buffered, and no access fails.
            ("fflush" | "ferror", "p>i") | ("setvbuf", "ppil>i") => int(0),
            ("setbuf", "pp>") => NOTHING,
            ("printf", "p.>i") | ("fprintf", "pp.>i") | ("dprintf", "ip.>i") => {
                let stream = match name {
                    "printf" => OUTPUT,
                    "fprintf" => self.stream()?,
                    _ => Some(self.number() as usize).filter(|&it| it <= ERROR).map_or(self.unsupported(), Ok)?,
                };
                let text = self.format()?;
                self.put(stream, &text, int(text.len() as i32))?
            }
            ("puts", "p>i") => {
                let line = [self.text()?, vec![b'\n']].concat();
                self.put(OUTPUT, &line, int(line.len() as i32))?
            }
            ("fputs", "pp>i") => {
                let (text, stream) = (self.text()?, self.stream()?);
                self.put(stream, &text, int(1))?
            }
            ("putchar", "i>i") | ("fputc" | "putc", "ip>i") => {
                let (byte, stream) = (self.number() as u8, if name == "putchar" { OUTPUT } else { self.stream()? });
                self.put(stream, &[byte], int(byte.into()))?
            }
            ("perror", "p>") => {
                let (text, errno) = (self.text()?, self.variable("errno")?);
                let cause = io::Error::from_raw_os_error(self.load(Type::I32, errno)?.address as i32).to_string();
                let cause = cause.split(" (os error").next().unwrap_or_default();
                self.put(ERROR, &[&text, &b": "[..], cause.as_bytes(), b"\n"].concat(), NOTHING)?
            }
            ("fwrite" | "fread", "pllp>l") => {
                let (memory, size, count, stream) = (self.pointer(), self.number(), self.number(), self.stream()?);
                let total = size.saturating_mul(count);
                let moved = if name == "fwrite" {
                    let bytes = self.read(memory, total)?;
                    if let Outcome::Number(0) = self.put(stream, &bytes, int(0))? { total } else { 0 }
                } else {
                    let bytes = self.take(stream, |_| total as usize);
                    self.write(memory, &bytes).map(|()| bytes.len() as u64)?
                };
                Outcome::Number(moved.checked_div(size).unwrap_or(0))
            }
            ("getchar", ">i") | ("fgetc" | "getc", "p>i") => {
                let stream = if name == "getchar" { INPUT } else { self.stream()? };
                self.take(stream, |_| 1).first().map_or(FAILURE, |&byte| int(byte.into()))
            }
            ("fgets", "pip>p") => {
                let (to, most, stream) = (self.pointer(), self.int().max(1) as usize - 1, self.stream()?);
                let end =
                    |rest: &[u8]| rest.iter().take(most).position(|&byte| byte == b'\n').map_or(most, |at| at + 1);
                match self.take(stream, end) {
                    line if line.is_empty() => Outcome::Address(Pointer::default()),
                    line => self.write_text(to, &line).map(|()| Outcome::Address(to))?,
                }
            }
            ("scanf", "p.>i") | ("fscanf", "pp.>i") => {
                let stream = if name == "scanf" { INPUT } else { self.stream()? };
                self.open_standard_input(stream);
                let Some(&Stream { file, position, reads: true, .. }) = self.state.process.files.streams.get(&stream)
                else {
                    return Ok(FAILURE);
                };
                let bytes = std::mem::take(&mut self.state.process.files.contents[file].bytes);
                let scanned = self.scan(bytes.get(position..).unwrap_or_default());
                self.state.process.files.contents[file].bytes = bytes;
                let (result, length) = scanned?;
                // A conversion that stops at the end of the file has looked beyond it.
                self.take(stream, |rest| length + usize::from(length == rest.len()));
                int(result)
            }
            ("feof", "p>i") | ("ftell", "p>l") => {
                let stream = self.stream()?;
                let stream = self.state.process.files.streams.get(&stream).copied().unwrap_or_default();
                Outcome::Number(if name == "feof" { stream.is_at_end.into() } else { stream.position as u64 })
            }
            ("rewind", "p>") => self.stream().map(|stream| self.seek(stream, 0, libc::SEEK_SET))?,
            ("fseek", "pli>i") => {
                let (stream, distance, origin) = (self.stream()?, self.number() as isize, self.int());
                self.seek(stream, distance, origin)
            }
            ("__errno_location", ">p") => Outcome::Address(self.variable("errno")?),
            _ => self.insert(name, signature)?,
        })
    }

    /// `operator<<` on `std::cout` and `std::cerr`, in the default format.
    fn insert(&mut self, name: &str, signature: &str) -> Step<Outcome> {
        let free = name.strip_prefix("_ZStlsISt11char_traitsIcEERSt13basic_ostreamIcT_ES5_");
        let Some(argument) = free.or(name.strip_prefix("_ZNSolsE")) else { return Ok(Outcome::Unknown) };
        let object = self.pointer();
        let text = match (argument, signature) {
            ("PKc", "pp>p") => self.text()?,
            ("c", "pb>p") => vec![self.number() as u8],
            ("i", "pi>p") => self.int().to_string().into(),
            ("l" | "x", "pl>p") => (self.number() as i64).to_string().into(),
            ("j", "pi>p") | ("m" | "y", "pl>p") | ("b", "pz>p") => self.number().to_string().into(),
            ("f", "pf>p") => general(f32::from_bits(self.number() as u32).into()),
            ("d", "pd>p") => general(f64::from_bits(self.number())),
            ("PFRSoS_E", "pp>p") => {
                let manipulator = self.pointer();
                match self.function_at(manipulator).map(|id| &self.module.names[self.module.functions[id].name])? {
                    name if name.starts_with("_ZSt4endl") => vec![b'\n'],
                    name if name.starts_with("_ZSt5flush") => Vec::new(),
                    _ => return self.unsupported(),
                }
            }
            _ => return self.unsupported(),
        };
        let number = self.load(Type::I64, object)?.address;
        let stream =
            [OUTPUT, ERROR].into_iter().find(|&stream| handle(stream) == number).map_or(self.unsupported(), Ok)?;
        self.put(stream, &text, Outcome::Address(object))
    }

    fn open(&mut self, number: usize, path: PathBuf, mode: &[u8]) -> io::Result<()> {
        let (files, updates) = (&mut self.state.process.files, mode.contains(&b'+'));
        let (reads, appends) = (mode.starts_with(b"r"), mode.starts_with(b"a"));
        if !reads && !appends {
            files.contents.insert(path.clone(), File::default());
        } else if !files.contents.contains_key(&path) {
            let read = self.world.environment.read_file.as_ref().map(|read| read(&path));
            let bytes = match read.unwrap_or_else(|| Err(io::Error::from_raw_os_error(libc::ENOENT))) {
                Err(error) if appends && error.kind() == io::ErrorKind::NotFound => Vec::new(),
                read => read?,
            };
            files.contents.insert(path.clone(), File { bytes, is_written: false });
        }
        let file = files.contents.get_index_of(&path).unwrap_or_default();
        files.contents[file].is_written |= !reads;
        let stream = Stream { file, reads: reads || updates, writes: !reads || updates, appends, ..Stream::default() };
        files.streams.insert(number, stream);
        Ok(())
    }

    fn stream(&mut self) -> Step<usize> {
        let address = self.pointer().address;
        let stream = (address as usize / 16).wrapping_sub(1);
        if stream > ERROR && !self.state.process.files.streams.contains_key(&stream) {
            return undefined(if address == 0 { "a null stream is used" } else { "a stream that is not open is used" });
        }
        Ok(stream)
    }

    /// Gives `success`, unless the stream is not for writing.
    pub(super) fn put(&mut self, stream: usize, bytes: &[u8], success: Outcome) -> Step<Outcome> {
        self.state.note_effect(None, 0)?;
        let (process, limit) = (&mut self.state.process, self.state.memory.limit);
        match (stream, process.files.streams.get_mut(&stream)) {
            (OUTPUT, _) => self.world.output.write_all(bytes).map_err(|error| StopKind::Output(error.kind()))?,
            (ERROR, _) => process.standard_error.extend(bytes),
            (_, Some(stream)) if stream.writes => {
                let file = &mut process.files.contents[stream.file];
                let start = if stream.appends { file.bytes.len() } else { stream.position };
                (stream.position, file.is_written) = (start + bytes.len(), true);
                if stream.position as u64 > limit {
                    return Err(StopKind::Limit(format!("{limit} bytes in a file")));
                }
                file.bytes.resize(file.bytes.len().max(stream.position), 0);
                file.bytes[start..stream.position].copy_from_slice(bytes);
            }
            _ => return Ok(FAILURE),
        }
        Ok(success)
    }

    fn open_standard_input(&mut self, stream: usize) {
        if stream == INPUT && !self.state.process.files.streams.contains_key(&INPUT) {
            // If it cannot be read, it is empty.
            _ = self.open(INPUT, "/dev/stdin".into(), b"r");
        }
    }

    /// Reads as many bytes as `wanted` asks for when it sees what is left, or as there are.
    fn take(&mut self, stream: usize, wanted: impl FnOnce(&[u8]) -> usize) -> Vec<u8> {
        self.open_standard_input(stream);
        let files = &mut self.state.process.files;
        let Some(stream) = files.streams.get_mut(&stream).filter(|stream| stream.reads) else { return Vec::new() };
        let rest = files.contents[stream.file].bytes.get(stream.position..).unwrap_or_default();
        let wanted = wanted(rest);
        stream.is_at_end |= wanted > rest.len();
        stream.position += wanted.min(rest.len());
        rest[..wanted.min(rest.len())].to_vec()
    }

    fn seek(&mut self, stream: usize, distance: isize, origin: i32) -> Outcome {
        let files = &mut self.state.process.files;
        let Some(stream) = files.streams.get_mut(&stream) else { return FAILURE };
        let start = match origin {
            libc::SEEK_SET => 0,
            libc::SEEK_CUR => stream.position,
            _ => files.contents[stream.file].bytes.len(),
        };
        let Some(position) = (start as isize).checked_add(distance).filter(|&it| it >= 0) else { return FAILURE };
        (stream.position, stream.is_at_end) = (position as usize, false);
        int(0)
    }
}
