//! Chooses the widths at which each kernel runs, and makes a variant of the kernel for each.

use super::coarsen::{Coarsened, coarsen};
use super::{maps, prepare, vectorize};
use crate::device::Needs;
use crate::legalize::plan::{Mapping, Obstacle, Plan, Variant};
use crate::legalize::unit::Unit;
use irc_ir::{Axis, Body, Diagnostic, FuncId, Function, Keyword, Layout, Loc, Note, Op, ShuffleKind, Side, Value};
use irc_opt::{Remark, RemarkKind};

/// The most instructions of a kernel that counts as small.
const SMALL: usize = 150;

pub(crate) fn vectorize_kernels(unit: &mut Unit) {
    let has_tiny_map = matches!(unit.cpu_kernels()[..], [only] if maps::is_tiny(unit, only));
    for id in unit.cpu_kernels() {
        let body = &unit.module.functions[id].body;
        let shuffle = body.insts().find(|&value| matches!(body[value].op, Op::Shuffle(_) | Op::Vote(_)));
        let (waits, shuffles) = (hidden_wait(unit, id), shuffle.is_some());
        let shapes = if has_tiny_map { vec![shape_of_tiny_map(unit, id)] } else { shapes(unit, id, shuffles) };
        let plan = match waits.map_or_else(|| vectorize_kernel(unit, id, shapes), Err) {
            Ok(variants) => variants,
            Err(obstacle) => {
                let as_fibers = shuffles || hidden_wait(unit, id).is_some();
                let how =
                    if as_fibers { "as fibers, each thread on a stack of its own" } else { "one thread at a time" };
                let place = unit.module.place_in(&unit.module.functions[id].body, obstacle.loc);
                remark(
                    unit,
                    id,
                    RemarkKind::Refused,
                    how,
                    vec![Note { message: format!("it {}", obstacle.reason), place }],
                );
                let scalar = (!as_fibers).then(|| vectorize::one_lane(unit, id));
                scalar.map(|body| add_variant(unit, id, body, (1, Mapping::WholeRows), 1)).into_iter().collect()
            }
        };
        unit.plans.insert(id, Plan { variants: plan, slices: 1, axes: Axis::ALL.len() });
    }
    unit.work_left = maps::work_left(unit, has_tiny_map);
}

/// Finds a place where a kernel waits for other threads other than at its own barriers and shuffles, such as in a
/// callee or a spin loop.
fn hidden_wait(unit: &Unit, id: FuncId) -> Option<Obstacle> {
    let (body, poll) = (&unit.module.functions[id].body, unit.linked("irc.poll"));
    body.insts().find_map(|value| {
        let reason = match body[value].op {
            op if op.symbol().is_some() && op.symbol() == poll => "may spin until another thread has acted".into(),
            Op::Call(callee) if unit.needs(callee).contains(Needs::WAITS) => {
                format!("calls {}, which waits for other threads and cannot be inlined", unit.module.describe(callee))
            }
            Op::CallIndirect(_) if unit.split.indirect_needs.contains(Needs::WAITS) => {
                "calls through an address that may lead to a barrier".into()
            }
            _ => return None,
        };
        Some(Obstacle { reason, loc: body[value].loc })
    })
}

/// The widths and mappings that the kernel's launches can use, best first.
fn shapes(unit: &Unit, id: FuncId, shuffles: bool) -> Vec<(u32, Mapping)> {
    // Two registers for each value hide the latency of arithmetic, without running out of registers.
    let (narrow, warp) = (unit.split.processor.vector_bits / 32, ShuffleKind::WARP_SIZE as u32);
    let all = match shuffles {
        true => vec![(warp, Mapping::WholeRows), (warp, Mapping::Linear)],
        false => vec![(2 * narrow, Mapping::WholeRows), (narrow, Mapping::Rows)],
    };
    let Some(launches) = unit.known_launches(id).filter(|all| all.iter().all(|sizes| sizes[3].is_some())) else {
        return all;
    };
    // A small kernel has registers to spare, and four chains of arithmetic keep a core busy. That is worth no further variant, so
    // it is only for launches that are known to suit it.
    let body = &unit.module.functions[id].body;
    let suits_four_registers =
        4 * narrow <= warp && body.size() <= SMALL && body.insts().all(|value| body[value].op != Op::Barrier);
    let choose = |row: u64| match shuffles {
        true => all[usize::from(!row.is_multiple_of(warp.into()))],
        false if suits_four_registers && row.is_multiple_of((4 * narrow).into()) => (4 * narrow, Mapping::WholeRows),
        false if row.is_multiple_of(narrow.into()) && !row.is_multiple_of((2 * narrow).into()) => {
            (narrow, Mapping::WholeRows)
        }
        false => all[usize::from(!row.is_multiple_of(narrow.into()))],
    };
    let mut wanted: Vec<_> = launches.iter().filter_map(|sizes| sizes[3]).map(choose).collect();
    wanted.sort_by_key(|&(width, mapping)| (std::cmp::Reverse(width), mapping != Mapping::WholeRows));
    wanted.dedup();
    wanted
}

/// The one shape that serves every launch. A vector fills two registers, so it has half as many lanes if the elements have 64 bits.
fn shape_of_tiny_map(unit: &Unit, id: FuncId) -> (u32, Mapping) {
    let body = &unit.module.functions[id].body;
    let accessed = |value: Value| match body[value].op {
        Op::Load => Some(body.ty(value)),
        Op::Store => Some(body.ty(body[value].args[1])),
        _ => None,
    };
    let is_wide = body.insts().filter_map(accessed).any(|ty| unit.module.types.size(ty) >= 8);
    (2 * unit.split.processor.vector_bits / if is_wide { 64 } else { 32 }, Mapping::Rows)
}

fn vectorize_kernel(unit: &mut Unit, id: FuncId, shapes: Vec<(u32, Mapping)>) -> Result<Vec<Variant>, Obstacle> {
    if unit.split.options.has_scalar_kernels {
        return Err(Obstacle::new(
            "is compiled by a back end that does not use vectors",
            unit.module.functions[id].loc,
        ));
    }
    let scalar = prepare::with_scalars(unit, id)?;
    let heights: Option<Vec<u64>> = unit.known_launches(id).and_then(|all| all.iter().map(|sizes| sizes[4]).collect());
    let registers = shapes[0].0 * 32 / unit.split.processor.vector_bits;
    let (scalar, rows, sharing) = match coarsen(&unit.module.types, &scalar, registers, heights.as_deref()) {
        Some(Coarsened { body, rows, shared }) => {
            (body, rows, Some((shared, format!("{rows} rows of a block run together, and share this load"))))
        }
        None => (scalar, 1, None),
    };
    let prepared = prepare::with_closed_loops(&unit.module, scalar);
    let vectorized = shapes.iter().map(|&(width, mapping)| vectorize::vectorize(unit, id, &prepared, width, mapping));
    let vectorized = vectorized.collect::<Result<Vec<_>, _>>()?;
    let how = match shapes[..] {
        [(width, _), .., (last, _)] if width != last => {
            format!("{width} threads at a time, or {last} if its blocks' rows are no multiple of {width}")
        }
        _ => format!("{} threads at a time", shapes[0].0),
    };
    let note = |(loc, message): &(Loc, String)| Note {
        message: message.clone(),
        place: unit.module.place_in(&prepared, *loc),
    };
    let notes = sharing.iter().chain(&vectorized[0].slow).map(note).collect();
    remark(unit, id, RemarkKind::Vectorized, &how, notes);
    let variants = vectorized.into_iter().zip(shapes);
    Ok(variants.map(|(done, shape)| add_variant(unit, id, done.body, shape, rows)).collect())
}

fn add_variant(unit: &mut Unit, id: FuncId, body: Body, (width, mapping): (u32, Mapping), rows: u32) -> Variant {
    let kernel = &unit.module.functions[id];
    let (name, (signature, instance)) =
        (format!("{}.x{width}", &unit.module.names[kernel.name]), (kernel.signature.clone(), kernel.instance.clone()));
    let function =
        unit.add_function(&name, Function { loc: kernel.loc, instance, body, ..Function::new(kernel.name, signature) });
    unit.functions.insert(function, Side::Device);
    unit.needs.insert(function, unit.needs(id));
    unit.records.insert(function, unit.records[&id]);
    Variant { function, width, mapping, rows, frame: Layout { size: 0, align: 1 } }
}

fn remark(unit: &mut Unit, id: FuncId, kind: RemarkKind, how: &str, notes: Vec<Note>) {
    let (module, kernel) = (&unit.module, &unit.module.functions[id]);
    let message = format!("kernel {} runs {how}", module.describe(id));
    let diagnostic = Diagnostic::remark(module.sources.place(kernel.loc), message).with_notes(notes);
    let (function, remains) = (module.names[kernel.name].into(), kind == RemarkKind::Refused);
    unit.remarks.push(Remark { kind, function, callee: module.describe(id), remains, site: 0, diagnostic });
}
