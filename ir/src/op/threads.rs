//! What a kernel's thread can ask about itself, and how it exchanges values with its warp.

/// What a thread can ask about its place in a launch.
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
pub enum ThreadQuery {
    /// `thread_id`
    ThreadId,
    /// `block_id`
    BlockId,
    /// `block_dim`
    BlockDim,
    /// `grid_dim`
    GridDim,
}

impl ThreadQuery {
    /// Whether it gives a size of the launch, and not an id.
    pub fn is_size(self) -> bool {
        matches!(self, ThreadQuery::BlockDim | ThreadQuery::GridDim)
    }

    /// Where among a launch's operands the size is that it gives, or that bounds it.
    pub fn size_position(self, axis: Axis) -> usize {
        axis as usize + if matches!(self, ThreadQuery::ThreadId | ThreadQuery::BlockDim) { 3 } else { 0 }
    }
}

/// How a thread names the lane whose value it takes.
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
pub enum ShuffleKind {
    /// `shuffle`
    #[strum(serialize = "shuffle")]
    Index,
    /// `shuffle_up`
    #[strum(serialize = "shuffle_up")]
    Up,
    /// `shuffle_down`
    #[strum(serialize = "shuffle_down")]
    Down,
    /// `shuffle_xor`
    #[strum(serialize = "shuffle_xor")]
    Xor,
}

impl ShuffleKind {
    /// A warp is so many consecutive threads of a block, on every device.
    pub const WARP_SIZE: usize = 32;

    /// The lane that `lane` reads. The operand is taken modulo the warp's size; past either end, a lane reads itself.
    pub fn source(self, lane: usize, operand: u64) -> usize {
        let operand = operand as usize % Self::WARP_SIZE;
        match self {
            ShuffleKind::Index => operand,
            ShuffleKind::Up => lane.checked_sub(operand).unwrap_or(lane),
            ShuffleKind::Down => Some(lane + operand).filter(|&source| source < Self::WARP_SIZE).unwrap_or(lane),
            ShuffleKind::Xor => lane ^ operand,
        }
    }
}

/// What the threads of a warp learn from a `bool` that each of them gives. Threads that have returned do not count.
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
pub enum Vote {
    /// `vote_any`
    #[strum(serialize = "vote_any")]
    Any,
    /// `vote_all`
    #[strum(serialize = "vote_all")]
    All,
    /// `ballot`
    #[strum(serialize = "ballot")]
    Ballot,
}

/// One of the three dimensions of a grid or a block.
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
pub enum Axis {
    /// `x`
    X,
    /// `y`
    Y,
    /// `z`
    Z,
}
