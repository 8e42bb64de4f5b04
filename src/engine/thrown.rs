//! A throw, as the embedder gets it.

use super::native::Native;
use irc_interp::ThreadName;
use irc_ir::Place;
use irc_ir::throw_record::{BYTES, PAYLOAD_BYTES};
use std::ffi::{CStr, c_char};
use std::fmt;

/// A throw that ended a call.
#[derive(Clone, PartialEq, Eq, Debug)]
#[non_exhaustive]
pub struct Thrown {
    /// What was thrown, such as `BoundsError`. If a kernel threw, this is `KernelException`.
    pub name: String,
    /// If a launch failed, why: which thread threw what, and where in the source.
    pub detail: Option<String>,
    context: Box<Context>,
}

#[derive(Clone, PartialEq, Eq, Debug, Default)]
struct Context {
    payload: Option<(String, Vec<u8>)>,
    place: Option<Place>,
    inlined_through: Vec<(String, Place)>,
    in_kernel: Option<(String, ThreadName)>,
}

/// The runtime's `irc.Throw`.
#[repr(C)]
pub(super) struct Record {
    payload: [u8; PAYLOAD_BYTES as usize],
    pub name: *const c_char,
    _type_id: u64,
    type_name: *const c_char,
    size: usize,
    place: *const c_char,
    cause: *const c_char,
    thread: [u64; 3],
    block: [u64; 3],
}

const _: () = assert!(size_of::<Record>() == BYTES as usize);

/// # Safety
/// `start` is null or a C string.
pub(super) unsafe fn text(start: *const c_char) -> Option<String> {
    // SAFETY: the caller vouches for it.
    (!start.is_null()).then(|| unsafe { CStr::from_ptr(start) }.to_string_lossy().into_owned())
}

/// # Safety
/// `start` is null, or a list of C strings that ends in an empty one.
unsafe fn texts(start: *const c_char) -> Vec<String> {
    // SAFETY: the caller vouches for each string, and for one after each that is not empty.
    unsafe {
        let present = |at: *const c_char| (!at.is_null() && *at != 0).then_some(at);
        let starts = std::iter::successors(present(start), |&at| present(at.add(CStr::from_ptr(at).count_bytes() + 1)));
        starts.filter_map(|at| text(at)).collect()
    }
}

fn parse_place(text: &str) -> Option<Place> {
    let (rest, column) = text.rsplit_once(':')?;
    let (file, line) = rest.rsplit_once(':')?;
    Some(Place::new(file, line.parse().ok()?, column.parse().ok()?))
}

impl Thrown {
    pub(super) fn new(name: String, detail: Option<String>) -> Self {
        Self { name, detail, context: Box::default() }
    }

    /// A throw in a kernel that was launched without the runtime.
    pub(super) fn of_kernel(kernel: &str, site: &irc_lower::ThrowSite, thread: ThreadName, payload: &[u8]) -> Self {
        let call = |call: &irc_lower::InlinedCall| Some((call.callee.clone(), parse_place(&call.place)?));
        let context = Context {
            payload: site.payload.as_ref().map(|ty| (ty.name.clone(), payload[..ty.size as usize].into())),
            place: site.place.as_deref().and_then(parse_place),
            inlined_through: site.inlined_through.iter().filter_map(call).collect(),
            in_kernel: Some((site.name.clone(), thread)),
        };
        let detail = format!("{thread} of kernel @{kernel} threw {} in {}", site.name, site.function);
        Self { name: "KernelException".into(), detail: Some(detail), context: context.into() }
    }

    /// # Safety
    /// The runtime has written the record, and the code that it points into is still loaded.
    pub(super) unsafe fn with_record(mut self, record: &Record) -> Self {
        // SAFETY: the caller vouches for the strings.
        let (type_name, places, cause) = unsafe { (text(record.type_name), texts(record.place), text(record.cause)) };
        let calls = places.get(1..).unwrap_or_default().chunks_exact(2);
        *self.context = Context {
            payload: type_name.zip(record.payload.get(..record.size).map(Vec::from)),
            place: places.first().and_then(|text| parse_place(text)),
            inlined_through: calls.filter_map(|call| Some((call[0].clone(), parse_place(&call[1])?))).collect(),
            in_kernel: cause
                .filter(|it| !it.is_empty())
                .map(|it| (it, ThreadName { block: record.block, thread: record.thread })),
        };
        self
    }

    /// The payload's type as the text form writes it, if there is a payload.
    pub fn payload_type(&self) -> Option<&str> {
        self.context.payload.as_ref().map(|(ty, _)| &**ty)
    }

    /// The payload, if its type is written as `ty` and is as large as `T`.
    ///
    /// # Safety
    /// `T` has the fields of that type.
    pub unsafe fn payload<T: Native>(&self, ty: &str) -> Option<T> {
        let (_, bytes) =
            self.context.payload.as_ref().filter(|(own, bytes)| own == ty && bytes.len() == size_of::<T>())?;
        // SAFETY: there are enough bytes, and the caller vouches for their type.
        Some(unsafe { bytes.as_ptr().cast::<T>().read_unaligned() })
    }

    /// Where the `throw`, or the instruction that failed, is in the front end's source.
    pub fn place(&self) -> Option<&Place> {
        self.context.place.as_ref()
    }

    /// The calls that it was inlined through, innermost first: each callee as in `@name`, with the place of its call.
    pub fn inlined_through(&self) -> &[(String, Place)] {
        &self.context.inlined_through
    }

    /// For a `KernelException`, the name that the kernel threw, and the thread that threw it.
    pub fn in_kernel(&self) -> Option<(&str, ThreadName)> {
        self.context.in_kernel.as_ref().map(|(name, thread)| (&**name, *thread))
    }
}

impl fmt::Display for Thrown {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)?;
        self.detail.iter().try_for_each(|detail| write!(f, ": {detail}"))
    }
}

impl std::error::Error for Thrown {}
