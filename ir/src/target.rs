//! The machines that code is compiled for.

use crate::keywords;

keywords! {
    /// The machine that runs host code.
    Host {
        X86_64 = "x86_64",
        Aarch64 = "aarch64",
    }
}

impl Default for Host {
    /// The machine that irc itself was built for.
    fn default() -> Self {
        if cfg!(target_arch = "aarch64") { Host::Aarch64 } else { Host::X86_64 }
    }
}

keywords! {
    /// The machine that runs kernels.
    #[derive(Default)]
    Device {
        #[default]
        Cpu = "cpu",
        Nvptx64 = "nvptx64",
        Amdgcn = "amdgcn",
        Ve = "ve",
    }
}
