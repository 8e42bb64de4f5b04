//! The instructions of a body that touch memory, with their addresses worked out once.

use irc_analysis::{Access, Aliasing};
use irc_ir::{Arena, Block, Body, Op, SideTables, Value};

pub(crate) struct MemoryAccesses {
    positions: Arena<Value, u32>,
    accesses: Vec<Access>,
    /// The plain accesses and the other instructions that may write, block by block.
    events: Vec<Value>,
    spans: Arena<Block, std::ops::Range<u32>>,
    /// How many accesses, fills and `new`s start from each base.
    users: Arena<Value, u32>,
}

impl MemoryAccesses {
    pub fn new(body: &Body, aliasing: &Aliasing) -> Self {
        let (positions, users) = (body.values.table(u32::MAX), body.values.table(0));
        let (accesses, events) = (Vec::with_capacity(body.values.len() / 2), Vec::with_capacity(body.values.len()));
        let mut found = Self { positions, accesses, events, spans: Arena::with_capacity(body.blocks.len()), users };
        for block in body.blocks.values() {
            let start = found.events.len() as u32;
            for &value in &block.insts {
                match (aliasing.access(body, value), body[value].op) {
                    (Some(access), _) => {
                        found.users[access.location.base] += 1;
                        found.positions[value] = found.accesses.len() as u32;
                        found.accesses.push(access);
                    }
                    (None, Op::New) => found.users[value] += 1,
                    (None, Op::Memset | Op::Memcpy | Op::Memmove) => {
                        found.users[aliasing.span(body, &body[value], 0).base] += 1
                    }
                    (None, _) if aliasing.is_writer(&body[value]) => {}
                    (None, _) => continue,
                }
                found.events.push(value);
            }
            found.spans.push(start..found.events.len() as u32);
        }
        found
    }

    pub fn of(&self, value: Value) -> Option<&Access> {
        self.accesses.get(*self.positions.get(value)? as usize)
    }

    pub fn in_block(&self, block: Block) -> &[Value] {
        &self.events[self.spans[block].start as usize..self.spans[block].end as usize]
    }

    /// Whether another access has the same base pointer. Without one, no other access is known to touch the same bytes.
    pub fn shares_base(&self, value: Value) -> bool {
        self.of(value).is_some_and(|access| self.users[access.location.base] > 1)
    }
}
