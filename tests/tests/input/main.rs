//! Any input, and any trouble with the output, is met calmly.

mod limits;
mod output;
mod saved;
