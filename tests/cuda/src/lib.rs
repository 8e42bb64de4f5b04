//! A stand-in for `libcuda.so.1`, so that programs built for `nvptx64` can be tested with no GPU.
//!
//! Device memory lies apart from the host's, each call is checked, and kernels run in an interpreter of PTX. Where the
//! real driver would return an error or misbehave, this one returns the error and says why on stderr.

mod api;
mod driver;
mod error;
mod memory;
mod ptx;
mod run;
