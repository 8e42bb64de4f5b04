//! The modifiers of instructions, such as `nsw` and `volatile`.

bitflags::bitflags! {
    /// Modifiers, written after the instruction's name: `add.nsw`.
    #[derive(Clone, Copy, PartialEq, Eq, Hash, Debug, Default)]
    pub struct Flags: u16 {
        /// Signed wrap-around is undefined.
        const NSW = 1;
        /// Unsigned wrap-around is undefined.
        const NUW = 1 << 1;
        /// A remainder is undefined.
        const EXACT = 1 << 2;
        /// The operands that C leaves undefined are undefined here too.
        const UNCHECKED = 1 << 3;
        /// Leaving the allocation, other than to its end, is undefined.
        const INBOUNDS = 1 << 4;
        /// The access is an effect: it is neither removed, repeated nor reordered with its like.
        const VOLATILE = 1 << 5;
        /// The address need not have the type's alignment.
        const UNALIGNED = 1 << 6;
        /// Native code does not clear the slot, so what is read from it unwritten must not be used.
        const UNINIT = 1 << 7;
        /// It is an error if the optimizer cannot evaluate this call.
        const MUST_FOLD = 1 << 8;
        /// A product and the sum that uses it, if both are marked, may be rounded once in place of twice.
        const CONTRACT = 1 << 9;
        /// A chain of sums, or of products, that all have it may be regrouped.
        const REASSOC = 1 << 10;
        /// An allocation that fails gives null, and does not throw.
        const OR_NULL = 1 << 11;
    }
}

impl Flags {
    /// Each flag with its word in the text form.
    pub const WORDS: [(Flags, &str); 12] = [
        (Flags::NSW, "nsw"),
        (Flags::NUW, "nuw"),
        (Flags::EXACT, "exact"),
        (Flags::UNCHECKED, "unchecked"),
        (Flags::INBOUNDS, "inbounds"),
        (Flags::VOLATILE, "volatile"),
        (Flags::UNALIGNED, "unaligned"),
        (Flags::UNINIT, "uninit"),
        (Flags::MUST_FOLD, "must_fold"),
        (Flags::CONTRACT, "contract"),
        (Flags::REASSOC, "reassoc"),
        (Flags::OR_NULL, "or_null"),
    ];

    /// The flags with which native code may round differently from the interpreter, and from one place to the next.
    pub const INEXACT: Flags = Flags::CONTRACT.union(Flags::REASSOC);

    /// The flags that state a fact about the operands, and so hold only where the instruction stands.
    pub const ASSUMPTIONS: Flags =
        Flags::NSW.union(Flags::NUW).union(Flags::EXACT).union(Flags::UNCHECKED).union(Flags::INBOUNDS);

    /// The word of each flag that is set.
    pub fn words(self) -> impl Iterator<Item = &'static str> {
        Flags::WORDS.into_iter().filter(move |row| self.contains(row.0)).map(|row| row.1)
    }
}
