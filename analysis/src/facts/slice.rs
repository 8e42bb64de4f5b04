//! The backward slice of some values: every value whose range is needed to compute their ranges.

use irc_ir::{Arena, Block, Body, Cfg, Op, SideTables, Value};

/// Follows operands, the arguments of block parameters, and comparisons, since a branch on one bounds each side by the other.
pub(super) fn of(
    body: &Body,
    cfg: &Cfg,
    homes: &Arena<Value, Block>,
    subjects: impl IntoIterator<Item = Value>,
) -> Arena<Value, bool> {
    // For each value, a linked list of the values that it is compared with.
    let (mut first, mut links) = (body.values.table(u32::MAX), Vec::with_capacity(body.blocks.len()));
    for inst in body.values.values().filter(|inst| matches!(inst.op, Op::Math(math) if math.is_comparison())) {
        if let [a, b] = inst.args[..]
            && body.as_bits(b).is_none()
        {
            for (subject, other) in [(a, b), (b, a)] {
                links.push((other, std::mem::replace(&mut first[subject], links.len() as u32)));
            }
        }
    }
    let mut positions = body.values.table(0u32);
    for data in body.blocks.values() {
        (0..).zip(&data.params).for_each(|(position, &param)| positions[param] = position);
    }
    let (mut is_in_slice, mut pending) = (body.values.table(false), Vec::from_iter(subjects));
    while let Some(value) = pending.pop() {
        if body[value].op.is_constant() || std::mem::replace(&mut is_in_slice[value], true) {
            continue;
        }
        let compared = std::iter::successors(links.get(first[value] as usize), |link| links.get(link.1 as usize));
        pending.extend(compared.map(|link| link.0));
        match body[value].op {
            Op::Math(_) | Op::Copy => pending.extend_from_slice(&body[value].args),
            Op::Param => {
                let position = positions[value] as usize;
                pending.extend(cfg.incoming(homes[value]).iter().map(|&edge| body.edge(edge).args[position]));
            }
            _ => {}
        }
    }
    is_in_slice
}
