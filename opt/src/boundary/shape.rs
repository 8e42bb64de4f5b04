//! The threads of one launch, and how addresses are shared out among them.

use super::sum::{Atom, Sum};
use irc_ir::{Axis, Body, Math, ThreadQuery, Value};

pub(super) struct Shape {
    sizes: [Sum; 6],
    pub threads: Sum,
    /// Two ways to number the threads from zero without gaps: row by row across the grid, and block by block.
    numberings: [Sum; 2],
    /// The length that the grid was rounded up from.
    rounded_from: Option<Sum>,
}

/// An offset of `start + stride × number`, where each thread has its own number.
pub(super) struct Spread<'a> {
    pub start: Sum,
    pub stride: u64,
    pub number: &'a Sum,
}

impl Shape {
    pub fn new(body: &Body, operands: &[Value]) -> Self {
        let sizes: [Sum; 6] = std::array::from_fn(|at| Sum::of(body, operands[at]));
        let threads = sizes.iter().fold(Sum::constant(1), |product, size| product.times(size));
        let mut shape = Self { sizes, threads, numberings: Default::default(), rounded_from: None };
        let ids = |query| [Axis::Z, Axis::Y, Axis::X].map(|axis| (query, axis));
        let (blocks, threads) = (ids(ThreadQuery::BlockId), ids(ThreadQuery::ThreadId));
        let by_rows = blocks.into_iter().zip(threads).flat_map(|(block, thread)| [block, thread]).collect();
        shape.numberings = [by_rows, [blocks, threads].concat()].map(|digits: Vec<_>| {
            digits.into_iter().fold(Sum::default(), |number, (query, axis)| {
                number.times(&shape.sizes[query.size_position(axis)]).plus(&shape.query(query, axis))
            })
        });
        shape.rounded_from = shape.find_rounding(body, operands[0]);
        shape
    }

    /// Recognises a row of `(length + block - 1) / block` blocks. If that sum wraps, the launch throws.
    fn find_rounding(&self, body: &Body, grid: Value) -> Option<Sum> {
        let block = self.sizes[3].as_size().filter(|&block| block > 0)?;
        let (math, &[padded, by]) = body.as_math(grid)? else { return None };
        let divisor = match math {
            Math::Sdiv | Math::Udiv => body.as_bits(by)?,
            Math::Lshr | Math::Ashr => 1 << (body.as_bits(by)? % 64),
            _ => return None,
        };
        let is_row = self.threads == self.sizes[0].scaled(block);
        (is_row && divisor == block).then(|| Sum::of(body, padded).minus(&Sum::constant(block - 1)))
    }

    pub fn query(&self, query: ThreadQuery, axis: Axis) -> Sum {
        let size = &self.sizes[query.size_position(axis)];
        match query {
            ThreadQuery::BlockDim | ThreadQuery::GridDim => size.clone(),
            _ if size.as_constant() == Some(1) => Sum::default(),
            _ => Sum::atom(Atom::Id(query, axis)),
        }
    }

    pub fn is_single_thread(&self) -> bool {
        self.sizes.iter().all(|size| size.as_constant() == Some(1))
    }

    pub fn is_numbering(&self, sum: &Sum) -> bool {
        self.numberings.contains(sum)
    }

    pub fn spread(&self, offset: &Sum) -> Option<Spread<'_>> {
        const LARGEST_STRIDE: u64 = 1 << 20;
        let start = offset.uniform_part();
        let own = offset.minus(&start);
        let (stride, number) = self.numberings.iter().find_map(|number| Some((own.multiple_of(number)?, number)))?;
        (stride <= LARGEST_STRIDE).then_some(Spread { start, stride, number })
    }

    /// How many threads have a number below `limit`.
    pub fn threads_below(&self, limit: &Sum) -> Option<Sum> {
        match (limit.as_size(), self.threads.as_size()) {
            (Some(limit), Some(threads)) => Some(Sum::constant(limit.min(threads))),
            _ => (self.rounded_from.as_ref() == Some(limit) || self.threads == *limit).then(|| limit.clone()),
        }
    }
}
