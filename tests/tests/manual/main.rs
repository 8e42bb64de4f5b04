//! The manual: its commands print what it shows, its programs are accepted, and its reference leaves nothing out.
//!
//! Most of its Rust is compiled and run as the documentation of the `irc-tests` library instead.

mod coverage;
mod listings;
mod pages;
mod sessions;
