//! Any input, and any trouble with the output, is met calmly.

mod comments;
mod findings;
mod limits;
mod output;
mod saved;
