//! The `irc` command, as a user meets it.

mod commands;
mod debuggers;
mod explain;
mod input;
mod reduce;
mod run_native;
mod several_files;
mod usability;
