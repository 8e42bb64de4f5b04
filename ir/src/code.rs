//! The stable codes of diagnostics.

/// What kind of thing a [`Diagnostic`](crate::Diagnostic) reports.
///
/// Messages may be reworded in any release, but a code keeps its name and its meaning. It displays in kebab case.
#[derive(
    Clone,
    Copy,
    PartialEq,
    Eq,
    Hash,
    Debug,
    serde::Serialize,
    strum::Display,
    strum::EnumString,
    strum::IntoStaticStr,
    strum::VariantArray,
)]
#[strum(serialize_all = "kebab-case")]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Code {
    /// The text does not follow the grammar of the IR.
    Syntax,
    /// The file is not text, or not in an encoding that irc reads.
    Encoding,
    /// A value, block, type, field, function, global, table or instruction is not defined.
    UnknownName,
    /// A name is defined twice, or two declarations of it disagree.
    Redefinition,
    /// A type is malformed, or too large or too deeply nested.
    InvalidType,
    /// The verifier refuses an instruction or an item, for example because an operand has the wrong type.
    InvalidIr,
    /// A value or a variable is used on a path that does not define it.
    UseBeforeDefinition,
    /// The builder was called in a way that makes no function, for example with a value of another function.
    BuilderMisuse,
    /// No method fits the arguments of a call, or the one that fits cannot be called there.
    NoMethod,
    /// Several methods fit a call, and none is the most specific.
    AmbiguousCall,
    /// The method that a call picks returns another type than the call states.
    ResultType,
    /// An overlay shadows no method.
    UnusedOverlay,
    /// A `consistent_overlay` differs from the method that it shadows, or could not be tested.
    InconsistentOverlay,
    /// A function does what it promises not to do.
    BrokenPromise,
    /// A call that is marked `must_fold` was not evaluated.
    MustFold,
    /// A rewrite rule is malformed, or its name is taken.
    InvalidRule,
    /// The input passes one of irc's stated limits.
    Limit,
    /// There is no such processor or GPU.
    UnknownTarget,
    /// The host or the device cannot do what the code asks of it.
    Unsupported,
    /// Some threads of a block may reach a barrier that others do not.
    DivergentBarrier,
    /// A symbol cannot be exported or found, or does not match its definition in a library.
    Symbol,
    /// The LLVM IR is malformed, or has no counterpart in irc.
    Import,
    /// LLVM is missing, or it failed.
    Llvm,
    /// What was asked for does not fit the program, for example the Rust types of an `Engine`'s function.
    InvalidRequest,
    /// The interpreted program threw.
    UncaughtThrow,
    /// The interpreted program met undefined behaviour, such as a data race.
    UndefinedBehaviour,
    /// The interpreted program used memory that was never written, or a shuffle from an absent lane.
    UnspecifiedValue,
    /// The interpreter cannot go on, for example at an `extern` that has no body.
    CannotInterpret,
    /// A check found that optimizing or lowering changes what the program does.
    BehaviourChanged,
    /// An account of a decision. It is not a fault.
    Remark,
    /// A fault in irc itself.
    Internal,
    /// A front end or a tool made the diagnostic with [`Diagnostic::new`](crate::Diagnostic::new).
    Other,
}
