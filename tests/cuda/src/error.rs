//! The driver's error codes.

use std::ffi::CStr;

macro_rules! codes {
    ($($variant:ident $number:literal $text:literal,)*) => {
        #[derive(Clone, Copy, PartialEq, Eq, Debug)]
        pub enum Code { $($variant = $number,)* }

        /// The description of a `CUresult`.
        pub fn describe(result: i32) -> Option<&'static CStr> {
            match result {
                0 => Some(c"no error"),
                $($number => Some($text),)*
                _ => None,
            }
        }
    };
}

codes! {
    InvalidValue 1 c"invalid argument",
    OutOfMemory 2 c"out of memory",
    NotInitialized 3 c"initialization error",
    NoDevice 100 c"no CUDA-capable device is detected",
    InvalidDevice 101 c"invalid device ordinal",
    InvalidContext 201 c"invalid device context",
    UnsupportedLimit 215 c"limit is not supported on this architecture",
    InvalidPtx 218 c"a PTX JIT compilation failed",
    InvalidHandle 400 c"invalid resource handle",
    NotFound 500 c"named symbol not found",
    IllegalAddress 700 c"an illegal memory access was encountered",
    LaunchOutOfResources 701 c"too many resources requested for launch",
    LaunchTimeout 702 c"the launch timed out and was terminated",
    MisalignedAddress 716 c"misaligned address",
    LaunchFailed 719 c"unspecified launch failure",
}

#[derive(Clone, Debug)]
pub struct Error {
    pub code: Code,
    pub why: String,
}

pub type Result<T = ()> = std::result::Result<T, Error>;

impl Code {
    pub fn because(self, why: impl Into<String>) -> Error {
        Error { code: self, why: why.into() }
    }

    pub fn unless(self, holds: bool, why: &str) -> Result {
        if holds { Ok(()) } else { Err(self.because(why)) }
    }
}
