//! The machines that code is compiled for.

/// The machine that runs host code.
#[derive(
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Debug,
    strum::Display,
    strum::EnumString,
    strum::IntoStaticStr,
    strum::VariantArray,
)]
#[strum(serialize_all = "snake_case")]
pub enum Host {
    /// `x86_64`
    #[strum(serialize = "x86_64")]
    X86_64,
    /// `aarch64`
    #[strum(serialize = "aarch64")]
    Aarch64,
}

impl Default for Host {
    /// The machine that irc itself was built for.
    fn default() -> Self {
        if cfg!(target_arch = "aarch64") { Host::Aarch64 } else { Host::X86_64 }
    }
}

/// The machine that runs kernels.
#[derive(
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Debug,
    Default,
    strum::Display,
    strum::EnumString,
    strum::IntoStaticStr,
    strum::VariantArray,
)]
#[strum(serialize_all = "snake_case")]
#[derive(serde::Serialize)]
#[serde(into = "&'static str")]
#[non_exhaustive]
pub enum Device {
    /// `cpu`
    #[default]
    Cpu,
    /// `nvptx64`
    #[strum(serialize = "nvptx64")]
    Nvptx64,
    /// `amdgcn`
    Amdgcn,
    /// `ve`
    Ve,
}

/// The sizes of a launch that is within the limits, which are CUDA's on every device.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Geometry {
    /// The blocks along x, y and z.
    pub grid: [u64; 3],
    /// The threads of each block along x, y and z.
    pub block: [u64; 3],
    /// The bytes of `dynamic_shared`.
    pub shared: u64,
}

impl Geometry {
    /// The most blocks along each axis.
    pub const MAX_GRID: [u64; 3] = [(1 << 31) - 1, 65535, 65535];
    /// The most threads of a block along each axis.
    pub const MAX_BLOCK: [u64; 3] = [1024, 1024, 64];
    /// The most threads of a block in all.
    pub const MAX_THREADS_PER_BLOCK: u64 = 1024;
    /// The most bytes of `dynamic_shared`.
    pub const MAX_SHARED: u64 = 48 << 10;

    /// Takes a launch's leading operands, and gives `None` where it throws `LaunchError`. An empty launch has no limits.
    pub fn new(sizes: [i64; crate::Op::LAUNCH_SIZES]) -> Option<Self> {
        let three = |first: usize| std::array::from_fn(|at| sizes[first + at] as u64);
        let geometry = Geometry { grid: three(0), block: three(3), shared: sizes[crate::Op::LAUNCH_SHARED] as u64 };
        let within = |sizes: [u64; 3], limits: [u64; 3]| sizes.into_iter().zip(limits).all(|(size, most)| size <= most);
        let fits = within(geometry.grid, Self::MAX_GRID)
            && within(geometry.block, Self::MAX_BLOCK)
            && geometry.shared <= Self::MAX_SHARED
            && u64::from(geometry.threads_per_block()) <= Self::MAX_THREADS_PER_BLOCK;
        (sizes.iter().all(|&size| size >= 0) && (fits || geometry.is_empty())).then_some(geometry)
    }

    /// Whether it runs no thread.
    pub fn is_empty(self) -> bool {
        self.grid.contains(&0) || self.block.contains(&0)
    }

    /// The number of blocks in the whole grid.
    pub fn blocks(self) -> u64 {
        self.grid.into_iter().fold(1, u64::saturating_mul)
    }

    /// The number of threads in one block.
    pub fn threads_per_block(self) -> u32 {
        self.block.into_iter().fold(1, u64::saturating_mul) as u32
    }
}
