//! Where the references of a type lie, and the constants that tell a collector so.

use crate::legalize::Unit;
use irc_ir::{Constant, Digest, Layout, Symbol, Type, Types};

/// A type that needs more runs than this is not described.
pub(super) const MOST_RUNS: usize = 4096;
/// The bounds on an object of the built-in heap.
const MOST_ALIGN: u32 = 4096;
const MOST_BYTES: u64 = 1 << 30;
const WORD: u64 = 8;

/// `count` references, `stride` bytes apart.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub(super) struct Run {
    pub offset: u64,
    pub count: u64,
    pub stride: u64,
}

impl Run {
    pub fn moved(self, bytes: u64) -> Self {
        Self { offset: self.offset + bytes, ..self }
    }

    fn offsets(self) -> impl Iterator<Item = u64> {
        (0..self.count).map(move |index| self.offset + index * self.stride)
    }
}

/// The references in a value.
pub(super) fn runs_of(types: &Types, ty: Type) -> Option<Vec<Run>> {
    if !types.holds_reference(ty) {
        return Some(Vec::new());
    }
    if types.is_reference(ty) {
        return Some(vec![Run { offset: 0, count: 1, stride: WORD }]);
    }
    let Some((element, length)) = types.as_array(ty) else { return runs_of_fields(types, ty) };
    let (size, mut runs) = (types.size(element), Vec::new());
    for run in runs_of(types, element)? {
        // A run in each element makes a grid, which is described along its longer side.
        let room = MOST_RUNS + 1 - runs.len();
        if run.count * run.stride == size {
            runs.push(Run { count: run.count * length, ..run });
        } else if run.count <= length {
            runs.extend(run.offsets().take(room).map(|offset| Run { offset, count: length, stride: size }));
        } else {
            runs.extend((0..length).take(room).map(|index| run.moved(index * size)));
        }
        (runs.len() <= MOST_RUNS).then_some(())?;
    }
    Some(runs)
}

/// The references in the fields of a struct or of an object.
fn runs_of_fields(types: &Types, ty: Type) -> Option<Vec<Run>> {
    let mut runs = Vec::<Run>::new();
    for field in types.fields(ty) {
        for run in runs_of(types, field.ty)?.into_iter().map(|run| run.moved(field.offset)) {
            match runs.last_mut() {
                Some(last) if last.stride == run.stride && last.offset + last.count * last.stride == run.offset => {
                    last.count += run.count
                }
                _ => runs.push(run),
            }
        }
        (runs.len() <= MOST_RUNS).then_some(())?;
    }
    Some(runs)
}

/// Whether the objects of this type have references in them.
pub(super) fn has_members(types: &Types, object: Type) -> bool {
    types.fields(object).iter().any(|field| types.holds_reference(field.ty))
}

/// Whether each aligned word of a value is a reference.
pub(super) fn is_all_references(types: &Types, ty: Type) -> bool {
    let Layout { size, align } = types.layout(ty);
    u64::from(align) >= WORD
        && runs_of(types, ty).is_some_and(|runs| runs == [Run { offset: 0, count: size / WORD, stride: WORD }])
}

/// The memory of an object. An empty one still takes some, so that two of them have different addresses.
pub(super) fn memory_of(types: &Types, object: Type) -> Layout {
    let Layout { size, align } = types.contents(object);
    Layout { size: size.max(align.into()), align }
}

/// Whether a collector can be told of the objects of this type.
pub(super) fn can_describe(types: &Types, object: Type) -> bool {
    let Layout { size, align } = types.contents(object);
    size <= MOST_BYTES && align <= MOST_ALIGN && runs_of_fields(types, object).is_some()
}

/// The `irc.Layout` of an object. Its symbol is weak and is named by its contents, so it outlives the code in a JIT.
pub(super) fn describe_object(unit: &mut Unit, object: Type) -> Symbol {
    let types = &unit.module.types;
    let (layout, runs) = (memory_of(types, object), runs_of_fields(types, object).unwrap_or_default());
    let bit = |bits: u64, offset: u64| {
        (offset.is_multiple_of(WORD) && offset < 32 * WORD).then(|| bits | 1 << (offset / WORD))
    };
    let words = layout.size.next_multiple_of(WORD);
    // See `irc.Header`. Without a bitmap, the object is followed by the address of its layout.
    let (header, used) = match runs.iter().flat_map(|run| run.offsets()).try_fold(0, bit) {
        Some(bitmap) => (bitmap, words),
        None => (1 << 40 | words, words + WORD),
    };
    let (cell, class) = match (WORD + used).next_multiple_of(layout.align.into()) {
        cell @ ..=1024 => (cell, cell / WORD),
        cell @ ..=16384 => (cell.next_power_of_two(), 118 + u64::from(cell.next_power_of_two().ilog2())),
        cell => (cell, 0),
    };
    let words = table(layout, [cell, class, header], &runs);
    unit.add_common_table(&format!("irc_layout_{:.32}", Digest::of((layout.size, layout.align, runs))), &words)
}

/// The `irc.Layout` of a frame's data, or of a global that is a root.
pub(super) fn describe_roots(unit: &mut Unit, size: u64, runs: &[Run]) -> Symbol {
    unit.add_table("irc.roots", &table(Layout { size, align: 1 }, [0; 3], runs))
}

fn table(layout: Layout, for_heap: [u64; 3], runs: &[Run]) -> Vec<Constant> {
    let head = [layout.size, layout.align.into(), runs.len() as u64].into_iter().chain(for_heap);
    head.chain(runs.iter().flat_map(|run| [run.offset, run.count, run.stride])).map(Constant::Bits).collect()
}
