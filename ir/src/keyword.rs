//! Enums whose variants each have a word, in the text form or on the command line.

use std::str::FromStr;
use strum::VariantArray;

/// Short names for what `strum` derives. It is implemented for every enum that has those derives.
pub trait Keyword: Copy + 'static {
    /// Every variant, in the order of declaration.
    const ALL: &'static [Self];

    /// How the variant is written.
    fn word(self) -> &'static str;

    /// The variant that is written as `word`.
    fn from_word(word: &str) -> Option<Self>;
}

impl<T: Copy + VariantArray + FromStr + Into<&'static str>> Keyword for T {
    const ALL: &'static [Self] = T::VARIANTS;

    #[inline]
    fn word(self) -> &'static str {
        self.into()
    }

    #[inline]
    fn from_word(word: &str) -> Option<Self> {
        word.parse().ok()
    }
}
