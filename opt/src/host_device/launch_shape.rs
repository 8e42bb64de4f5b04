//! The grid and blocks of one launch, and which addresses are strided across its threads.

use super::footprint::Guard;
use super::polynomial::{Atom, Polynomial};
use irc_ir::{Axis, Body, Geometry, Math, Op, ThreadQuery, Value};

pub(crate) struct LaunchShape {
    sizes: [Polynomial; 6],
    /// A bound on each size, in a launch that runs at all.
    most: [u64; 6],
    pub threads: Polynomial,
    /// Two ways to number the threads from zero without gaps: row by row across the grid, and block by block.
    numberings: [Polynomial; 2],
    /// The length that the grid was rounded up from.
    rounded_from: Option<Polynomial>,
}

/// An offset of `start + stride × number`, where each thread has its own number.
pub(crate) struct Strided<'a> {
    pub start: Polynomial,
    pub stride: u64,
    pub number: &'a Polynomial,
}

impl LaunchShape {
    pub fn new(body: &Body, operands: &[Value], most: [u64; Op::LAUNCH_SIZES]) -> Self {
        let limits = [Geometry::MAX_GRID, Geometry::MAX_BLOCK].concat();
        let most = std::array::from_fn(|at| most[at].min(limits[at]));
        let sizes: [Polynomial; 6] = std::array::from_fn(|at| Polynomial::of(body, operands[at]));
        let threads = sizes.iter().fold(Polynomial::constant(1), |product, size| product.times(size));
        let mut shape = Self { sizes, most, threads, numberings: Default::default(), rounded_from: None };
        let ids = |query| [Axis::Z, Axis::Y, Axis::X].map(|axis| (query, axis));
        let (blocks, threads) = (ids(ThreadQuery::BlockId), ids(ThreadQuery::ThreadId));
        let by_rows = blocks.into_iter().zip(threads).flat_map(|(block, thread)| [block, thread]).collect();
        shape.numberings = [by_rows, [blocks, threads].concat()].map(|digits: Vec<_>| {
            digits.into_iter().fold(Polynomial::default(), |number, (query, axis)| {
                number.times(&shape.sizes[query.size_position(axis)]).plus(&shape.query(query, axis))
            })
        });
        shape.rounded_from = shape.find_rounding(body, operands[0]);
        shape
    }

    /// Recognises a row of `(length + block - 1) / block` blocks. If that sum wraps, the launch throws.
    fn find_rounding(&self, body: &Body, grid: Value) -> Option<Polynomial> {
        let block = self.sizes[3].as_size().filter(|&block| block > 0)?;
        let (math, &[padded, by]) = body.as_math(grid)? else { return None };
        let divisor = match math {
            Math::Sdiv | Math::Udiv => body.as_bits(by)?,
            Math::Lshr | Math::Ashr => 1 << (body.as_bits(by)? % 64),
            _ => return None,
        };
        let is_row = self.threads == self.sizes[0].scaled(block);
        (is_row && divisor == block).then(|| Polynomial::of(body, padded).minus(&Polynomial::constant(block - 1)))
    }

    pub fn query(&self, query: ThreadQuery, axis: Axis) -> Polynomial {
        let size = &self.sizes[query.size_position(axis)];
        match query {
            ThreadQuery::BlockDim | ThreadQuery::GridDim => size.clone(),
            _ if size.as_constant() == Some(1) => Polynomial::default(),
            _ => Polynomial::atom(Atom::Id(query, axis)),
        }
    }

    pub fn is_single_thread(&self) -> bool {
        self.sizes.iter().all(|size| size.as_constant() == Some(1))
    }

    pub fn is_numbering(&self, sum: &Polynomial) -> bool {
        self.numberings.contains(sum)
    }

    pub fn strided(&self, offset: &Polynomial) -> Option<Strided<'_>> {
        const LARGEST_STRIDE: u64 = 1 << 20;
        let start = offset.uniform_part();
        let own = offset.minus(&start);
        let (stride, number) = self.numberings.iter().find_map(|number| Some((own.multiple_of(number)?, number)))?;
        (stride <= LARGEST_STRIDE).then_some(Strided { start, stride, number })
    }

    /// A bound on a sum of thread ids and sizes that cannot be negative.
    pub fn most_of(&self, sum: &Polynomial) -> Option<u64> {
        sum.most(|atom| match atom {
            Atom::Id(query, axis) => Some(self.most[query.size_position(axis)].saturating_sub(1)),
            _ => self.sizes.iter().position(|size| *size == Polynomial::atom(atom)).map(|at| self.most[at]),
        })
    }

    /// Like [`strided`](Self::strided), for numbers that need only differ between the threads that pass the guards. So they may
    /// have gaps, as in a matrix whose rows are longer than the grid's, and a thread may have several, in a grid-stride loop.
    pub fn apart(&self, offset: &Polynomial, bounds: &[Guard]) -> Option<(Polynomial, u64, Polynomial)> {
        let skipped =
            offset.rounds().map_or_else(Polynomial::default, |rounds| self.threads.times(&Polynomial::atom(rounds)));
        let first = offset.minus(&skipped.scaled(offset.coefficient_of(&skipped).unwrap_or(0)));
        if let Some(Strided { start, stride, number }) = self.strided(&first) {
            return (first.plus(&skipped.scaled(stride)) == *offset).then(|| (start, stride, number.clone()));
        }
        const LARGEST_ELEMENT: u64 = 32;
        let (start, is_flat) =
            (offset.uniform_part(), [2, 5].iter().all(|&at| self.sizes[at].as_constant() == Some(1)));
        let own = Some(offset.minus(&start)).filter(|_| is_flat)?;
        let index = |axis| {
            let first = self.query(ThreadQuery::BlockId, axis).times(&self.query(ThreadQuery::BlockDim, axis));
            first.plus(&self.query(ThreadQuery::ThreadId, axis))
        };
        [(Axis::X, Axis::Y), (Axis::Y, Axis::X)].into_iter().find_map(|(across, down)| {
            let (column, row) = (index(across), index(down));
            let stride = own.coefficient_of(&column).filter(|stride| (1..=LARGEST_ELEMENT).contains(stride))?;
            let rows = own.minus(&column.scaled(stride));
            let limits = bounds.iter().filter(|guard| guard.number == column && guard.limit.is_uniform());
            let mut limits = limits
                .map(|guard| guard.limit.clone())
                .chain(self.most_of(&column).map(|most| Polynomial::constant(most + 1)));
            // These bounds keep every offset far from wrapping around.
            let pitch = rows.multiple_of(&row.scaled(stride)).filter(|&pitch| pitch < 1 << 31);
            let fits = |limit: Polynomial| match limit.as_constant() {
                Some(limit) => pitch.is_some_and(|pitch| limit <= pitch),
                None => rows == row.times(&limit).scaled(stride),
            };
            (self.most_of(&row)? < 1 << 26 && limits.any(fits)).then(|| (start.clone(), stride, own.clone()))
        })
    }

    /// How many threads have a number below `limit`.
    pub fn threads_below(&self, limit: &Polynomial) -> Option<Polynomial> {
        match (limit.as_size(), self.threads.as_size()) {
            (Some(limit), Some(threads)) => Some(Polynomial::constant(limit.min(threads))),
            _ => (self.rounded_from.as_ref() == Some(limit) || self.threads == *limit).then(|| limit.clone()),
        }
    }
}
