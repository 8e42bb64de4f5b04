//! The text form.

mod comments;
mod decode;
mod lexer;
mod literal;
mod parser;
mod printer;

pub use comments::format;
pub(crate) use lexer::is_plain_name;
pub use literal::format_constant;
pub(crate) use literal::write_item_name;
pub(crate) use parser::parse_fragment;
pub use parser::{instruction_words, parse, parse_on};
pub(crate) use printer::Pinned;
pub use printer::{Excerpt, print, print_excerpt, print_function, print_on, print_part};
