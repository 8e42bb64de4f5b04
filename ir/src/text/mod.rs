//! The text form.

mod decode;
mod lexer;
mod literal;
mod parser;
mod printer;

pub use literal::format_constant;
pub(crate) use literal::write_item_name;
pub use parser::parse;
pub(crate) use printer::Pinned;
pub use printer::{Excerpt, print, print_excerpt, print_function, print_part};
