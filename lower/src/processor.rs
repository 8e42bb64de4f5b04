//! The host's processor, which decides the instructions that LLVM may use and how wide kernels run.

use irc_ir::{Code, Diagnostic, Host};

/// The processors that LLVM 19 knows, grouped by the width of their registers for both integer and float arithmetic.
/// The first for each host is its baseline.
const X86_64: [(u32, &str); 3] = [
    (
        128,
        "x86-64 x86-64-v2 nocona core2 penryn nehalem westmere sandybridge ivybridge bonnell silvermont goldmont \
         goldmont-plus tremont k8 amdfam10 btver1 btver2 bdver1 bdver2 bdver3",
    ),
    (
        256,
        "x86-64-v3 haswell broadwell skylake alderlake raptorlake meteorlake arrowlake arrowlake-s lunarlake \
         pantherlake gracemont sierraforest grandridge clearwaterforest bdver4 znver1 znver2 znver3",
    ),
    (
        512,
        "x86-64-v4 skylake-avx512 cascadelake cooperlake cannonlake icelake-client icelake-server rocketlake tigerlake \
         sapphirerapids emeraldrapids graniterapids graniterapids-d znver4 znver5",
    ),
];
const AARCH64: [(u32, &str); 1] = [(
    128,
    "generic cortex-a53 cortex-a55 cortex-a57 cortex-a72 cortex-a73 cortex-a75 cortex-a76 cortex-a77 cortex-a78 \
     cortex-a510 cortex-a520 cortex-a710 cortex-a715 cortex-a720 cortex-x1 cortex-x2 cortex-x3 cortex-x4 neoverse-n1 \
     neoverse-n2 neoverse-n3 neoverse-v1 neoverse-v2 neoverse-v3 ampere1 ampere1a ampere1b apple-m1 apple-m2 apple-m3 \
     apple-m4 a64fx carmel grace oryon-1 thunderx2t99 tsv110",
)];

#[derive(Clone, Copy)]
pub(crate) struct Processor {
    pub name: &'static str,
    pub vector_bits: u32,
}

impl Processor {
    pub fn find(host: Host, wanted: Option<&str>) -> Result<Self, Diagnostic> {
        let rows = if host == Host::X86_64 { &X86_64[..] } else { &AARCH64 };
        let known = || {
            rows.iter().flat_map(|&(vector_bits, names)| names.split(' ').map(move |name| Self { name, vector_bits }))
        };
        let wanted = match wanted {
            Some("native") if host != Host::default() => {
                return Err(Code::UnknownTarget
                    .error(None, format!("`native` is no processor of {host}: this machine is {}", Host::default())));
            }
            Some("native") => native(),
            named => named,
        };
        known().find(|processor| wanted.is_none_or(|name| name == processor.name)).ok_or_else(|| {
            let (wanted, names) = (wanted.unwrap_or_default(), known().map(|it| it.name).collect::<Vec<_>>());
            Code::UnknownTarget
                .error(None, format!("{host} has no processor `{wanted}`"))
                .suggest(wanted, &names)
                .note(format!("irc knows: native, {}", names.join(", ")))
        })
    }
}

/// The highest level of the architecture that this machine has. A virtual machine may lack features that the name of its
/// processor implies, so the name would not be safe.
#[cfg(target_arch = "x86_64")]
fn native() -> Option<&'static str> {
    macro_rules! has {
        ($($feature:tt)*) => { $(std::arch::is_x86_feature_detected!($feature))&&* };
    }
    let levels = [
        ("x86-64-v2", has!("sse3" "ssse3" "sse4.1" "sse4.2" "popcnt" "cmpxchg16b")),
        ("x86-64-v3", has!("avx2" "fma" "f16c" "bmi1" "bmi2" "lzcnt" "movbe")),
        ("x86-64-v4", has!("avx512f" "avx512bw" "avx512cd" "avx512dq" "avx512vl")),
    ];
    levels.into_iter().take_while(|level| level.1).last().map(|level| level.0)
}

#[cfg(not(target_arch = "x86_64"))]
fn native() -> Option<&'static str> {
    None
}
