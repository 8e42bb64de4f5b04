//! The machine that one LLVM module is written for.

use irc_ir::{Code, Device, Diagnostic, Host, Space};
use std::fmt;

/// NVIDIA's GPUs, each with the version of PTX that irc writes for it.
const NVIDIA: [(&str, u32); 18] = [
    ("sm_70", 81),
    ("sm_50", 81),
    ("sm_52", 81),
    ("sm_53", 81),
    ("sm_60", 81),
    ("sm_61", 81),
    ("sm_62", 81),
    ("sm_72", 81),
    ("sm_75", 81),
    ("sm_80", 81),
    ("sm_86", 81),
    ("sm_87", 81),
    ("sm_89", 81),
    ("sm_90", 81),
    ("sm_90a", 81),
    ("sm_100", 86),
    ("sm_103", 88),
    ("sm_120", 87),
];

const AMD: [&str; 18] = [
    "gfx90a", "gfx900", "gfx906", "gfx908", "gfx90c", "gfx942", "gfx950", "gfx1010", "gfx1030", "gfx1031", "gfx1100",
    "gfx1101", "gfx1102", "gfx1103", "gfx1150", "gfx1151", "gfx1200", "gfx1201",
];

/// A GPU that irc knows.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Arch(&'static str);

/// What LLVM generates code for. [`LowerOptions::target`](crate::LowerOptions::target) gives the one for a module.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[non_exhaustive]
pub enum Target {
    /// Host code, and the kernels of the `cpu` device.
    Host(Host),
    /// An NVIDIA GPU.
    Nvptx64(Arch),
    /// An AMD GPU.
    Amdgcn(Arch),
    /// NEC's Vector Engine.
    Ve,
}

impl From<Host> for Target {
    fn from(host: Host) -> Self {
        Target::Host(host)
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.word())
    }
}

impl Target {
    /// The machine that runs kernels. The first GPU of each list is the default.
    pub(crate) fn of_device(device: Device, arch: Option<&str>, host: Host) -> Result<Self, Diagnostic> {
        let pick = |known: &[&'static str]| {
            let wanted = arch.unwrap_or(known[0]);
            known.iter().find(|&&name| name == wanted).map(|name| Arch(name)).ok_or_else(|| {
                Code::UnknownTarget
                    .error(None, format!("{device} has no architecture `{wanted}`"))
                    .suggest(wanted, known)
                    .note(format!("irc knows: {}", known.join(", ")))
            })
        };
        match (device, arch) {
            (Device::Nvptx64, _) => pick(&NVIDIA.map(|row| row.0)).map(Target::Nvptx64),
            (Device::Amdgcn, _) => pick(&AMD).map(Target::Amdgcn),
            (_, Some(arch)) => {
                Err(Code::UnknownTarget.error(None, format!("{device} is no GPU, so it cannot be `{arch}`")))
            }
            (Device::Cpu, None) => Ok(Target::Host(host)),
            (Device::Ve, None) => Ok(Target::Ve),
            (_, None) => Err(Code::UnknownTarget.error(None, format!("irc cannot lower for {device}"))),
        }
    }

    /// The first part of its triple.
    pub(crate) fn word(self) -> &'static str {
        self.triple().split('-').next().unwrap_or_default()
    }

    /// The target triple, as LLVM writes it.
    pub fn triple(self) -> &'static str {
        match self {
            Target::Host(Host::X86_64) => "x86_64-unknown-linux-gnu",
            Target::Host(Host::Aarch64) => "aarch64-unknown-linux-gnu",
            Target::Nvptx64(_) => "nvptx64-nvidia-cuda",
            Target::Amdgcn(_) => "amdgcn-amd-amdhsa",
            Target::Ve => "ve-unknown-linux-gnu",
        }
    }

    /// The processor, as LLVM names it.
    pub fn processor(self) -> &'static str {
        match self {
            Target::Host(Host::X86_64) => "x86-64",
            Target::Host(Host::Aarch64) | Target::Ve => "generic",
            Target::Nvptx64(arch) | Target::Amdgcn(arch) => arch.0,
        }
    }

    /// The features beyond the processor's own, as LLVM names them.
    pub fn features(self) -> String {
        if self == Target::Ve {
            // The back end's code for the vector unit is incomplete, and may never end on short vectors.
            return "-vpu".into();
        }
        let ptx = NVIDIA.iter().find(|row| row.0 == self.processor());
        ptx.map_or(String::new(), |(_, version)| format!("+ptx{version}"))
    }

    /// The first major version of LLVM that irc can use for it.
    pub fn oldest_llvm(self) -> u32 {
        match self.processor() {
            "sm_103" => 21,
            "sm_100" | "sm_120" | "gfx950" => 20,
            _ => 19,
        }
    }

    pub(crate) fn is_host(self) -> bool {
        matches!(self, Target::Host(_))
    }

    /// Whether the hardware has threads and blocks. Elsewhere a launcher calls the kernel once for each thread.
    pub(crate) fn is_gpu(self) -> bool {
        matches!(self, Target::Nvptx64(_) | Target::Amdgcn(_))
    }

    /// Whether this is an NVIDIA GPU of `sm_70` or later, where kernel parameters have addresses and atomics have
    /// orderings.
    pub(crate) fn is_sm_70_or_later(self) -> bool {
        matches!(self, Target::Nvptx64(Arch(name)) if !name.starts_with("sm_5") && !name.starts_with("sm_6"))
    }

    pub(crate) fn parameter_limit(self) -> Option<u64> {
        self.is_gpu().then_some(if self.is_sm_70_or_later() { 32_764 } else { 4096 })
    }

    /// The most bytes of `shared` globals that a kernel may use.
    pub(crate) fn shared_limit(self) -> Option<u64> {
        match self {
            Target::Nvptx64(_) => Some(48 << 10),
            Target::Amdgcn(_) => Some(64 << 10),
            _ => None,
        }
    }

    /// The most bytes that one thread's stack can have.
    pub(crate) fn stack_limit(self) -> Option<u64> {
        match self {
            Target::Nvptx64(_) => Some(512 << 10),
            // The scratch memory of a wavefront of 64 threads is at most 8,191 KiB.
            Target::Amdgcn(_) => Some(131_056),
            _ => None,
        }
    }

    /// LLVM's number for an address space, or 0 if the target does not distinguish it from the generic one.
    pub(crate) fn space(self, space: Space) -> u32 {
        match (self, space) {
            (Target::Host(_) | Target::Ve, _) => 0,
            (_, Space::Global) => 1,
            (_, Space::Shared) => 3,
            // NVIDIA's constant bank is small and slow to index, so constants lie in global memory.
            (Target::Nvptx64(_), Space::Constant) => 0,
            (_, Space::Constant) => 4,
            (_, Space::Local) => 5,
        }
    }

    /// The address space of an `alloca`.
    pub(crate) fn stack_space(self) -> u32 {
        if let Target::Amdgcn(_) = self { self.space(Space::Local) } else { 0 }
    }
}
