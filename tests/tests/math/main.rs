//! The math library: its errors, its bits on each machine, and what the optimizer takes it to return.

mod accuracy;
mod agreement;
mod embedding;
mod ranges;
