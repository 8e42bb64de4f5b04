//! The C interface. `include/irc.h` is generated from this crate, and states the rules that all functions share.

#![allow(clippy::missing_safety_doc, reason = "the header states once what every pointer must be")]

mod boundary;
mod compiler;
mod diagnostics;
mod function;
mod request;
