//! The optimizer: its cases, its passes one by one, its rules, and random programs.

mod account;
mod cases;
mod causes;
mod passes;
mod random_launches;
mod random_programs;
mod records;
mod rules;
mod scale;
mod slices;
mod threads;
