//! Writes the names, code and lines of loaded functions for Linux's `perf`, in its *jitdump* format, if `IRC_PERF` names a folder.

use crate::memory::pointer;
use crate::parse::Object;
use gimli::{AttributeValue, DebugLine, DebugLineOffset, NativeEndian};
use std::fs::File;
use std::io::Write;
use std::os::fd::AsRawFd;
use std::sync::{LazyLock, Mutex, PoisonError};

const MAGIC: u32 = 0x4a69_5444;
const CODE_LOAD: u32 = 0;
const DEBUG_INFO: u32 = 2;

struct Dump {
    file: File,
    functions: u64,
}

struct Line {
    address: u64,
    number: u32,
    file: Vec<u8>,
}

static DUMP: LazyLock<Option<Mutex<Dump>>> = LazyLock::new(|| Dump::create().map(Mutex::new));

/// The clock that `perf record -k 1` uses, in nanoseconds.
fn now() -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: it only writes the time.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

fn words(numbers: &[u32]) -> Vec<u8> {
    numbers.iter().flat_map(|number| number.to_ne_bytes()).collect()
}

fn double_words(numbers: &[u64]) -> Vec<u8> {
    numbers.iter().flat_map(|number| number.to_ne_bytes()).collect()
}

impl Dump {
    fn create() -> Option<Self> {
        let folder = std::path::PathBuf::from(std::env::var_os("IRC_PERF").filter(|folder| !folder.is_empty())?);
        let path = folder.join(format!("jit-{}.dump", std::process::id()));
        let mut file = File::options().read(true).write(true).create(true).truncate(true).open(path).ok()?;
        let machine = if cfg!(target_arch = "x86_64") { object::elf::EM_X86_64 } else { object::elf::EM_AARCH64 };
        let header = [words(&[MAGIC, 1, 40, machine.into(), 0, std::process::id()]), double_words(&[now(), 0])];
        file.write_all(&header.concat()).ok()?;
        // `perf record` learns of the file by seeing it mapped as code.
        // SAFETY: the system chooses the address, and nothing reads it.
        unsafe {
            libc::mmap(
                std::ptr::null_mut(),
                1,
                libc::PROT_READ | libc::PROT_EXEC,
                libc::MAP_PRIVATE,
                file.as_raw_fd(),
                0,
            )
        };
        Some(Self { file, functions: 0 })
    }

    /// A profile that lacks a function is no reason to fail, so an error is ignored.
    fn record(&mut self, kind: u32, body: &[Vec<u8>]) {
        let body = body.concat();
        _ = self.file.write_all(&[words(&[kind, 16 + body.len() as u32]), double_words(&[now()]), body].concat());
    }

    fn function(&mut self, name: &str, code: &[u8], lines: &[Line]) {
        let (address, size) = (code.as_ptr().addr() as u64, code.len() as u64);
        let own = &lines
            [lines.partition_point(|it| it.address < address)..lines.partition_point(|it| it.address < address + size)];
        if let Some(last) = own.last() {
            // `perf` ends the last line where it starts, so that line is repeated at the function's end.
            let rows = own.iter().map(|line| (line.address, line)).chain([(address + size, last)]);
            let entries =
                rows.map(|(at, line)| [&double_words(&[at])[..], &words(&[line.number, 0]), &line.file, &[0]].concat());
            self.record(DEBUG_INFO, &[double_words(&[address, own.len() as u64 + 1]), entries.flatten().collect()]);
        }
        self.functions += 1;
        // SAFETY: asking has no precondition.
        let ids = words(&[std::process::id(), unsafe { libc::gettid() } as u32]);
        let numbers = double_words(&[address, address, size, self.functions]);
        self.record(CODE_LOAD, &[ids, numbers, name.into(), vec![0], code.into()]);
    }
}

/// `addresses` has the address of each section that is loaded.
pub(crate) fn report(object: &Object, addresses: &[Option<usize>]) {
    let Some(dump) = &*DUMP else { return };
    let (mut dump, mut lines) = (dump.lock().unwrap_or_else(PoisonError::into_inner), Vec::new());
    // A table that cannot be read in full still gives the lines before the fault.
    _ = read_lines(&relocated_line_table(object, addresses), &mut lines);
    lines.sort_by_key(|line| line.address);
    for symbol in object.symbols.iter().filter(|symbol| symbol.is_function && symbol.size > 0) {
        if let Some(start) = symbol.section.and_then(|section| addresses[section]) {
            // SAFETY: the symbol lies in its section, which is mapped.
            let code = unsafe { std::slice::from_raw_parts(pointer(start + symbol.offset), symbol.size) };
            dump.function(symbol.name, code, &lines);
        }
    }
}

fn relocated_line_table(object: &Object, addresses: &[Option<usize>]) -> Vec<u8> {
    let Some(section) = object.sections.iter().find(|section| section.name == ".debug_line") else { return Vec::new() };
    let mut table = section.bytes.to_vec();
    for relocation in section.relocations.iter().filter(|relocation| relocation.width == 8) {
        let symbol = &object.symbols[relocation.symbol];
        let start = symbol.section.and_then(|section| addresses[section]).unwrap_or(0);
        let address = (start + symbol.offset).wrapping_add_signed(relocation.addend as isize);
        table
            .get_mut(relocation.offset..relocation.offset + 8)
            .into_iter()
            .for_each(|it| it.copy_from_slice(&address.to_ne_bytes()));
    }
    table
}

fn read_lines(table: &[u8], lines: &mut Vec<Line>) -> gimli::Result<()> {
    let mut offset = 0;
    while offset < table.len() {
        let program = DebugLine::new(table, NativeEndian::default()).program(DebugLineOffset(offset), 8, None, None)?;
        offset += program.header().unit_length() + usize::from(program.header().format().initial_length_size());
        let mut rows = program.rows();
        while let Some((header, row)) = rows.next_row()? {
            let text = |value| {
                if let AttributeValue::String(text) = value { Some(gimli::EndianSlice::slice(&text)) } else { None }
            };
            let (Some(file), Some(number), false) = (row.file(header), row.line(), row.end_sequence()) else {
                continue;
            };
            let folder = file.directory(header).and_then(text).filter(|_| file.directory_index() != 0);
            if let Some(name) = text(file.path_name()) {
                let file = Vec::from_iter(folder.into_iter().chain([name])).join(&b'/');
                lines.push(Line { address: row.address(), number: number.get() as u32, file });
            }
        }
    }
    Ok(())
}
