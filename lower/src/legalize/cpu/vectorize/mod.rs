//! Vectorization across threads: each lane of a vector is one thread of the block.
//!
//! A value that is uniform or strided stays a scalar, that of the first lane, and any other becomes a vector.
//!
//! ```text
//! %i = thread_id x                 %i = thread_id x             (the first lane's)
//! %p = offset %a, f32, %i    =>    %p = offset %a, f32, %i
//! %x: f32 = load %p                %x: vec<f32, 8> = load %p
//! ```
//!
//! [`flow`] handles divergent branches, [`memory`] and [`tiles`] loads and stores, and [`scalar`] what each lane must do separately.
//! Every value is written to a variable, and mem2reg rebuilds SSA form at the end, so none of them needs to know where
//! control flow joins.

mod flow;
mod legality;
mod memory;
mod row_walks;
mod scalar;
mod state;
mod tiles;
mod values;

pub(super) use scalar::one_lane;

use super::prepare::{drop_unused_values, promoted, widen_slots};
use crate::legalize::build::Builder;
use crate::legalize::plan::{Mapping, Obstacle};
use crate::legalize::unit::Unit;
use irc_analysis::{Facts, Group, Loops, Uniformity, Variation};
use irc_ir::{Axis, Block, Body, Cfg, Dominators, FuncId, Loc, Op, OrderedMap, OrderedSet, ThreadQuery, Value};
use rustc_hash::FxHashMap;
use state::Vectorizer;

/// A kernel that runs one vector of threads.
pub(super) struct Vectorized {
    pub body: Body,
    /// The instructions that run lane by lane, each with the text of its remark.
    pub slow: OrderedSet<(Loc, String)>,
}

pub(super) fn vectorize(
    unit: &mut Unit,
    id: FuncId,
    prepared: &Body,
    width: u32,
    mapping: Mapping,
) -> Result<Vectorized, Obstacle> {
    let mut widened = Builder::new(prepared.clone());
    let strides = widen_slots(unit, &mut widened, width)?;
    let tile = unit.bytes(tiles::ROW_BYTES * u64::from(width));
    let (unit, source) = (&*unit, &widened.body);
    let cfg = Cfg::new(source);
    let dominators = Dominators::new(source, &cfg);
    let (loops, zeros) = (Loops::new(source, &cfg, &dominators), width.ilog2());
    let launches = unit.split.launches(id).unwrap_or_default();
    let largest =
        |position: usize| launches.iter().map(|sizes| sizes[position]).collect::<Option<Vec<_>>>()?.into_iter().max();
    let facts = Facts::in_launch(source, &cfg, &dominators, std::array::from_fn(largest));
    let given = |value: Value| match source[value].op {
        Op::Thread(ThreadQuery::ThreadId, _) if mapping == Mapping::Linear => Some(Variation::Varying),
        Op::Thread(ThreadQuery::ThreadId, Axis::X) => Some(Variation::Strided { stride: 1, zeros }),
        Op::Thread(ThreadQuery::BlockDim, Axis::X) if mapping == Mapping::WholeRows => {
            Some(Variation::Strided { stride: 0, zeros })
        }
        _ => strides.get(&value).map(|&stride| Variation::Strided { stride: stride as i64, zeros: 0 }),
    };
    let group = Group { lanes: Some(width), given: &given, facts: Some(&facts), trusts_calls: false };
    let Some(uniformity) = Uniformity::new(&unit.module, source, (&cfg, &dominators, &loops), group) else {
        return Err(Obstacle::new("has a loop with more than one way in", Loc::NONE));
    };
    legality::check(unit, source, &loops, &uniformity)?;
    let (mut b, params) = Builder::with_params(source.params().iter().map(|&param| source.ty(param)));
    source.params().iter().zip(&params).for_each(|(&old, &new)| b.body.set_name(new, source.name(old)));
    b.body.inherit_inline_sites(source);
    let is_allocation = |position| unit.known_launches(id).is_some() && unit.split.is_allocation(id, position);
    let mut vectorizer = Vectorizer {
        unit,
        source,
        uniformity: &uniformity,
        width,
        mapping,
        uses: source.use_counts(),
        home: b.new_block(),
        b,
        record: source.params()[unit.records[&id]],
        variables: FxHashMap::default(),
        local: FxHashMap::default(),
        invariant: source.params().iter().copied().zip(params).collect(),
        current: Block::ENTRY,
        mask: None,
        copies: OrderedMap::default(),
        blocks: OrderedMap::default(),
        slow: OrderedSet::default(),
        allocations: (0..).zip(source.params()).filter(|&(at, _)| is_allocation(at)).map(|(_, &it)| it).collect(),
        tiled: FxHashMap::default(),
        tile,
    };
    vectorizer.choose_tiles(row_walks::find(&unit.module.types, source, &dominators, &loops, &uniformity));
    vectorizer.function()?;
    let mut body = promoted(&unit.module, vectorizer.b);
    body.replace_trivial_params(&Cfg::new(&body));
    drop_unused_values(&mut body);
    Ok(Vectorized { body, slow: vectorizer.slow })
}
