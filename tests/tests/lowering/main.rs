//! Lowering of host code, and the native code that comes of it.

mod c_abi;
mod embedding;
mod llvm_text;
mod math;
mod pieces;
mod programs;
mod storage;
mod support;
