//! What a caller can choose about the lowered code.

use crate::processor::Processor;
use crate::{Library, Target};
use irc_ir::{Abi, Device, Diagnostic, Host, Side};
use std::num::NonZeroUsize;

/// How [`lower`](crate::lower) writes a module.
#[derive(Clone, Hash, Debug, Default)]
#[non_exhaustive]
pub struct LowerOptions {
    /// The machine that runs host code.
    pub host: Host,
    /// The host's processor, as LLVM names it, or `native` for this machine's. By default, the baseline of the host.
    pub cpu: Option<String>,
    /// The device that the module was resolved for.
    pub device: Device,
    /// The GPU. By default `sm_70` or `gfx90a`.
    pub arch: Option<String>,
    /// The half to write. For the `cpu` device the host's holds the kernels too, and both are the same.
    pub side: Side,
    /// Puts a digest of the module into the device's symbols that are not exported, so that modules can be linked.
    pub rdc: bool,
    /// The PTX that the host's half loads. Without it, that half refers to the C string `irc_device_image`.
    pub device_image: Option<Vec<u8>>,
    /// The libraries that will be linked in. Calls of the functions that they define follow their conventions.
    pub libraries: Vec<Library>,
    /// How internal functions with no `abi(…)` of their own take aggregates. By default, in the cheapest way.
    pub abi: Option<Abi>,
    /// By default [`OnThrow::Exit`] if the module has a `@main`, and [`OnThrow::Return`] if not.
    pub on_throw: Option<OnThrow>,
    /// What frees the objects that the program can no longer reach.
    pub collection: Collection,
    /// Writes line tables, by which a debugger or a profiler finds the place of each instruction in the source.
    pub line_tables: bool,
    /// Lets other modules define the host's exports and its strings too. Linking keeps one of each.
    pub common_data: bool,
    /// Makes recursive functions that call out of the module probe the stack 32 KiB ahead. It then overflows in the module's
    /// own code, and not in the C library, which may hold a lock. That matters where the process is to live on.
    pub probe_ahead: bool,
    /// What LLVM does to the host's code before it generates machine code.
    pub llvm_passes: LlvmPasses,
    /// The most threads that compile a large module. The default is one for each core, and the code is the same for any number.
    pub jobs: Option<NonZeroUsize>,
    /// Verifies the module after each pass of legalization.
    pub verify_each: bool,
    /// The module is one of many in a JIT, which supplies the larger items of the runtime and frees each module by itself.
    pub(crate) is_part: bool,
    /// The JIT can launch a kernel through a [table](crate::LaunchTable), and needs no function for that.
    pub(crate) allows_launch_table: bool,
    /// Compiles each kernel for the `cpu` device as if any launch might come, and not for the blocks and buffers that its launches have.
    pub ignore_launches: bool,
    /// The back end has no use for vectors, so kernels on the `cpu` device are not vectorized.
    pub(crate) has_scalar_kernels: bool,
}

impl LowerOptions {
    /// The machine that the chosen half is for. It is an error if the device has no such `arch`.
    pub fn target(&self) -> Result<Target, Diagnostic> {
        let device = self.device_target()?;
        Ok(if self.side == Side::Device { device } else { self.host.into() })
    }

    /// The name of the host's processor, with `native` and the default resolved. It is an error if irc knows no such one.
    pub fn processor(&self) -> Result<&'static str, Diagnostic> {
        Processor::find(self.host, self.cpu.as_deref()).map(|processor| processor.name)
    }

    /// The machine that runs the kernels.
    pub fn device_target(&self) -> Result<Target, Diagnostic> {
        Target::of_device(self.device, self.arch.as_deref(), self.host)
    }
}

/// Which of its passes LLVM runs. Kernels and linked libraries always get all of them.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug, Default)]
#[non_exhaustive]
pub enum LlvmPasses {
    /// Only those that do what irc's optimizer does not, such as vectorizing and unrolling.
    #[default]
    Short,
    /// Those of its `-O2`. This suits a module that irc has not optimized.
    Full,
}

/// What a throw does in native code.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
#[non_exhaustive]
pub enum OnThrow {
    /// Names the throw on stderr and ends the process with status 3.
    Exit,
    /// Returns zeros all the way to the embedder, who asks `irc_take_thrown` what happened.
    Return,
}

/// What frees objects in native code.
#[derive(
    Clone,
    Copy,
    PartialEq,
    Eq,
    Hash,
    Debug,
    Default,
    strum::Display,
    strum::EnumString,
    strum::IntoStaticStr,
    strum::VariantArray,
)]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
pub enum Collection {
    /// irc's own collector.
    #[default]
    Builtin,
    /// The same, but it collects before every allocation. An object that was released too soon then shows at once.
    Eager,
    /// The embedder's collector, which defines `irc_gc_alloc` and `irc_gc_write`.
    Hooks,
}
