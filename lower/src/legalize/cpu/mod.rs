//! Kernels on the `cpu` device. A core runs one block at a time, and the kernel becomes a function that does so.
//!
//! Where it can, the kernel is [vectorized](vectorize) across its threads, and [coarsened](coarsen) if that pays. The vectors, or
//! else single threads, then run one after another in [loops](barriers), which end at each barrier. What cannot be put in loops
//! runs as fibers: each thread on a stack of its own.

mod barriers;
mod coarsen;
mod entry;
mod inline;
pub(super) mod maps;
mod prepare;
mod scalarize;
pub(super) mod slices;
mod variants;
mod vectorize;

pub(super) use barriers::make_loops;
pub(super) use entry::describe;
pub(super) use inline::inline_callees;
pub(super) use variants::vectorize_kernels;

impl super::unit::Unit<'_> {
    /// The launches that a kernel may be specialised for, if they are all known.
    fn known_launches(&self, kernel: irc_ir::FuncId) -> Option<&[irc_analysis::LaunchSizes]> {
        self.split.launches(kernel).filter(|_| !self.split.options.ignore_launches)
    }
}
