//! `vprintf`, the one function that the driver provides. The host's C library formats each number, as in the real one.

use super::access::{Intent, word};
use super::{Launch, Thread, malformed};
use crate::error::{Code, Result};
use crate::memory::{Region, Space};
use std::collections::VecDeque;
use std::ffi::CString;

const MOST_ARGUMENTS: usize = 32;

/// What a call takes of the buffer at least.
const RECORD_BYTES: usize = 256;

/// The circular buffer of what kernels have printed. When it is full, the oldest text is lost in silence.
#[derive(Default)]
pub struct PrintBuffer {
    pub capacity: usize,
    pub is_in_use: bool,
    used: usize,
    records: VecDeque<Vec<u8>>,
}

impl PrintBuffer {
    fn add(&mut self, text: Vec<u8>) {
        let size = |text: &[u8]| text.len().max(1).next_multiple_of(RECORD_BYTES);
        (self.is_in_use, self.used) = (true, self.used + size(&text));
        self.records.push_back(text);
        while let Some(lost) = self.records.pop_front_if(|_| self.used > self.capacity) {
            self.used -= size(&lost);
        }
    }

    pub fn take(&mut self) -> impl Iterator<Item = u8> {
        self.used = 0;
        self.records.drain(..).flatten()
    }
}

struct Reader<'r, 'l> {
    launch: &'r mut Launch<'l>,
    local: &'r mut [u8],
    shared: &'r mut Region,
}

impl Reader<'_, '_> {
    fn read(&mut self, address: u64, size: usize) -> Result<u64> {
        let place = Space::of_generic(address);
        self.launch.bytes((self.local, self.shared), place, size, Intent::Read).map(|bytes| word(bytes))
    }

    fn text(&mut self, address: u64) -> Result<Vec<u8>> {
        (address..)
            .map(|at| self.read(at, 1).map(|byte| byte as u8))
            .take_while(|byte| !matches!(byte, Ok(0)))
            .collect()
    }

    /// Takes the argument at `next` for a conversion such as `%.17g`.
    fn convert(&mut self, conversion: &[u8], next: &mut u64) -> Result<Vec<u8>> {
        let (kind, spec) = (conversion[conversion.len() - 1], CString::new(conversion).unwrap_or_default());
        let is_float = b"eEfgGaA".contains(&kind);
        let is_known = is_float || b"diuxXoc".contains(&kind) || conversion == b"%s";
        if !is_known || !conversion[1..conversion.len() - 1].iter().all(|byte| b"0123456789.+- #hl".contains(byte)) {
            return Err(malformed(&format!("the stand-in does not know the conversion {spec:?}")));
        }
        let size = if is_float || kind == b's' || conversion.contains(&b'l') { 8 } else { 4 };
        *next = next.next_multiple_of(size) + size;
        let (bits, mut text) = (self.read(*next - size, size as usize)?, [0u8; 512]);
        let (buffer, room) = (text.as_mut_ptr().cast(), text.len());
        // SAFETY: the buffer has `room` bytes, and the format is one conversion of the argument's type.
        let length = unsafe {
            match (kind, size) {
                (b's', _) => return self.text(bits),
                _ if is_float => libc::snprintf(buffer, room, spec.as_ptr(), f64::from_bits(bits)),
                (_, 8) => libc::snprintf(buffer, room, spec.as_ptr(), bits),
                _ => libc::snprintf(buffer, room, spec.as_ptr(), bits as u32),
            }
        };
        Ok(text[..(length.max(0) as usize).min(room - 1)].to_vec())
    }
}

impl Launch<'_> {
    /// Runs in the frame that the call has made.
    pub(super) fn vprintf(&mut self, thread: &mut Thread, shared: &mut Region) -> Result {
        let [format, arguments] = thread.frame.function.params[..] else {
            return Err(malformed("`vprintf` takes two"));
        };
        let frame = Space::Local.window() + thread.frame.base as u64;
        let mut reader = Reader { launch: self, local: &mut thread.local, shared };
        let (format, mut next) = (reader.read(frame + format.address, 8)?, reader.read(frame + arguments.address, 8)?);
        let (format, mut output, mut count) = (reader.text(format)?, Vec::<u8>::new(), 0);
        let mut rest = format.as_slice();
        while let Some(start) = rest.iter().position(|&byte| byte == b'%') {
            output.extend(&rest[..start]);
            let is_last = |byte: &u8| *byte == b'%' || (byte.is_ascii_alphabetic() && !b"hl".contains(byte));
            let length =
                rest[start + 1..].iter().position(is_last).ok_or_else(|| malformed("the format is cut short"))?;
            let conversion;
            (conversion, rest) = rest[start..].split_at(length + 2);
            count += usize::from(conversion != b"%%");
            output.extend(if conversion == b"%%" { vec![b'%'] } else { reader.convert(conversion, &mut next)? });
        }
        Code::LaunchFailed.unless(count <= MOST_ARGUMENTS, "`vprintf` takes at most 32 arguments")?;
        self.output.add([&output, rest].concat());
        Ok(())
    }
}
