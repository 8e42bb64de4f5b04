//! The kernel's outline, and the choice of each statement.

use super::builder::{Generator, Visible};
use super::memory::{Buffer, PRIVATE_LENGTH};
use super::plan::Feature;
use super::tile::Phase;
use super::types::{I32, I64, Spread, Type, Value, declarations, list};

const MOST_DEPTH: u32 = 3;

/// Whether it is allowed here, how likely it is, and what writes it.
type Statement = (bool, u32, fn(&mut Generator));

impl Generator {
    pub fn kernel(&mut self) {
        self.prologue();
        self.budget = self.rng.i32(8..28);
        while self.budget > 0 {
            self.statements(1);
        }
        self.epilogue();
        let buffers = list(Buffer::ALL.map(|buffer| format!("{}: ptr", buffer.name())));
        let record = if self.plan.has(Feature::Structs) { "%record: Record, " } else { "" };
        let scalars = declarations(self.arguments.iter().map(|(parameter, _)| parameter));
        self.item(format!("kernel fn @k({buffers}, %alias: ptr, {record}{scalars}) {{\n{}}}", self.function.text));
    }

    /// The position in a grid or a block, with x varying fastest. Axes of size one are left out, as a programmer would.
    fn flat_id(&mut self, name: &str, [id, size]: [&str; 2], sizes: [i64; 3]) {
        let mut axes = ["x", "y", "z"][..=sizes.iter().rposition(|&size| size > 1).unwrap_or(0)].iter().rev();
        let mut flat = format!("{id} {}", axes.next().expect("there is always an x axis"));
        for axis in axes {
            let [outer, size, id] = [flat, format!("{size} {axis}"), format!("{id} {axis}")]
                .map(|instruction| self.define(I64, Spread::Thread, instruction));
            flat = format!("add {}, {id}", self.without_wrap("mul", &outer, &size));
        }
        self.line(format!("{name}: i64 = {flat}"));
    }

    fn prologue(&mut self) {
        self.flat_id("%tid", ["thread_id", "block_dim"], self.plan.block);
        self.flat_id("%block", ["block_id", "grid_dim"], self.plan.grid);
        let threads = match self.plan.block {
            [_, 1, 1] => "block_dim x".into(),
            _ => format!("const {}", self.plan.block_threads()),
        };
        self.line(format!("%threads: i64 = {threads}"));
        self.line("%first: i64 = mul %block, %threads".into());
        self.line("%gid: i64 = add %first, %tid".into());
        if self.plan.has(Feature::Structs) {
            self.item(format!(
                "struct Record {{ {} }}",
                list((0..3).map(|at| format!("f{at}: {}", self.plan.fields[at])))
            ));
            let value = Value::named("%record", Type::Record, Spread::Block);
            self.function.scope.push(Visible { value, is_used: true, bound: None });
        }
        if self.plan.has(Feature::PrivateArrays) {
            let (element, first) = (self.plan.element, self.global_index().value);
            let first = self.convert(&first, element);
            let rest = list((1..PRIVATE_LENGTH).map(|number| Value::literal(element, number)));
            self.line(format!("%private: ptr = alloca [{element}; {PRIVATE_LENGTH}]"));
            self.line(format!("%initial: [{element}; {PRIVATE_LENGTH}] = make {first}, {rest}"));
            self.line("store %private, %initial".into());
        }
        let index = self.global_index();
        let input = self.load_input_at(&index);
        self.offer(input);
        if self.plan.has(Feature::Barriers) {
            self.create_tile();
        }
    }

    /// Reads what was written to memory that the host cannot see.
    fn epilogue(&mut self) {
        if self.plan.has(Feature::Barriers) && self.phase != Phase::Reading {
            self.enter_phase(Phase::Reading);
            self.read_tile();
        }
        if self.plan.has(Feature::PrivateArrays) {
            let index = self.define(I64, Spread::Thread, format!("urem %gid, {PRIVATE_LENGTH}"));
            let address = self.offset("%private", self.plan.element, &index);
            self.offer(address);
        }
        self.close_scope(0);
        self.store_sum();
        self.line("ret".into());
    }

    pub fn store_sum(&mut self) {
        let index = self.global_index();
        let (address, sum) = (self.element_of(Buffer::Sums, &index), self.function.sum.clone());
        self.add_in_place(&address, &sum);
    }

    pub fn add_in_place(&mut self, address: &Value, value: &Value) {
        let old = self.load(I32, address);
        let new = self.binary("add", &old, value);
        self.line(format!("store {address}, {new}"));
    }

    /// Writes at least one statement, unless `most` is zero.
    pub fn statements(&mut self, most: u32) {
        for written in 0..most {
            if written > 0 && (self.budget <= 0 || self.chance(30)) {
                break;
            }
            let mut choices = self.choices();
            choices.retain(|&(is_allowed, ..)| is_allowed);
            let weighted = choices.into_iter().flat_map(|(_, weight, write)| (0..weight).map(move |_| write));
            let write = self.choose(&Vec::from_iter(weighted));
            write(self);
        }
    }

    fn choices(&self) -> Vec<Statement> {
        let has = |feature| self.plan.has(feature);
        let has_room = self.budget > 0;
        let nests = has_room && self.depth < MOST_DEPTH;
        let block_is_here = has(Feature::Barriers) && self.control == Spread::Block;
        let warp_is_here = has(Feature::Shuffles) && self.control <= Spread::Warp && self.live_threads.is_some();
        vec![
            (true, 4, Self::arithmetic),
            (true, 2, Self::read),
            (true, 3, Self::write),
            (has_room, 1, Self::write_sparsely),
            (has(Feature::PrivateArrays), 5, Self::access_private_array),
            (has(Feature::Atomics), 6, Self::atomic),
            (has(Feature::Guards) && has_room, 4, Self::guarded),
            (has(Feature::Throws), 7, Self::perhaps_throw),
            (has(Feature::Barriers), 2, Self::access_tile),
            (block_is_here, if self.depth > 0 { 20 } else { 4 }, Self::next_phase),
            (block_is_here && has_room, 1, Self::reduce_tile),
            (warp_is_here, if self.depth > 0 { 14 } else { 7 }, Self::shuffle),
            (has(Feature::Branches) && nests, 8, Self::branch),
            (has(Feature::Switches) && nests, 7, Self::switch),
            (has(Feature::Loops) && nests, 10, Self::counted_loop),
            (has(Feature::IrreducibleLoops) && nests, 8, Self::irreducible_loop),
            (self.depth <= MOST_DEPTH && !self.loops_to_leave().is_empty(), 10, Self::break_or_continue),
            (has(Feature::Returns) && self.function.is_kernel, 6, Self::early_return),
            (has(Feature::Calls) && nests, if self.function.is_kernel { 10 } else { 2 }, Self::call),
        ]
    }
}
