//! Kernels: in the interpreter, on the CPU and for each GPU.

mod accelerators;
mod coarsening;
mod cpu;
mod cuda;
mod interface;
mod interpreter;
mod layout;
mod limits;
mod queue;
mod random;
mod row_walks;
mod stacks;
mod support;
