//! The symbols that the runtime, LLVM or an assembler may use without the module asking.

use irc_ir::{Body, Code, Diagnostic, Loc, Module, Op};

/// What irc's runtime, or code that LLVM generates, may call without the module asking. A local symbol of the same
/// name would receive those calls.
pub(crate) const LIBRARY: &str = "abort aligned_alloc bcmp bcopy bzero calloc dprintf exit fflush fiprintf fprintf fputc fputs \
    free fwrite iprintf main malloc memccpy memchr memcmp memcpy memmove mempcpy memrchr memset printf putc putchar \
    puts realloc siprintf snprintf sprintf stpcpy stpncpy strcat strchr strcmp strcpy strdup strlcat strlcpy strlen \
    strncat strncmp strncpy strnlen strrchr vsnprintf vsprintf wcslen \
    vprintf";

/// The same for the maths library, where each name also comes with an `f` or an `l`.
pub(crate) const MATHS: &str = "acos acosh asin asinh atan atan2 atanh cbrt ceil copysign cos cosh exp exp10 exp2 expm1 fabs fdim \
    floor fma fmax fmaximum fmaximum_num fmin fminimum fminimum_num fmod frexp ldexp llrint llround log log10 log1p \
    log2 logb lrint lround modf nearbyint pow remainder rint round roundeven scalbn sin sincos sinh sqrt \
    tan tanh trunc";

/// The error for an export that would receive calls meant for the runtime or the C library.
pub(crate) fn needed_by_runtime(module: &Module, name: &str, loc: Loc) -> Diagnostic {
    let message = format!("@{name} cannot be exported: this module's native code needs the usual `{name}`");
    module.error(Code::Symbol, loc, message).note("rename it, or drop `export`")
}

pub(crate) fn is_library_name(name: &str) -> bool {
    let stem = name.strip_suffix(['f', 'l']).unwrap_or(name);
    LIBRARY.split(' ').any(|known| known == name) || MATHS.split(' ').any(|known| known == name || known == stem)
}

/// Whether a C function may return twice, as `setjmp` does.
pub(crate) fn returns_twice(name: &str) -> bool {
    ["setjmp", "_setjmp", "sigsetjmp", "__sigsetjmp", "getcontext", "vfork"].contains(&name)
}

/// Whether the body calls `setjmp` or a function like it.
pub(crate) fn calls_returning_twice(module: &Module, body: &Body) -> bool {
    body.values.values().any(|inst| match inst.op {
        Op::Call(callee) => returns_twice(&module.names[module.functions[callee].name]),
        _ => false,
    })
}
