//! The importer of LLVM IR, from small inputs to real C libraries.

mod csmith;
mod cuda;
mod libraries;
mod programs;
mod small_inputs;
