//! The record that tells a thread of the `cpu` or `ve` device which one it is. On a GPU, its first field serves as the
//! launch's failure. `irc.Thread` in the runtime has the same layout.

use super::build::Builder;
use irc_ir::{Axis, Keyword, ThreadQuery, Type, Value};

/// The offset of a query's answer. The throw site comes first in the record, and three words for each [`ThreadQuery`]
/// follow.
fn offset(query: ThreadQuery, axis: Axis) -> u64 {
    8 * (1 + 3 * query as u64 + axis as u64)
}

const SHARED_MEMORY: u64 = 8 * 13;
/// Where a throw's payload goes: after a thread's record, or after the ids in a GPU's failure.
pub(super) const PAYLOAD: u64 = SHARED_MEMORY + 8;
pub(super) const FAILURE_PAYLOAD: u64 = 8 * 7;

impl Builder {
    pub fn read_query(&mut self, record: Value, query: ThreadQuery, axis: Axis) -> Value {
        let field = self.inside(record, offset(query, axis));
        self.load(Type::I64, field)
    }

    pub fn read_shared_memory(&mut self, record: Value) -> Value {
        let field = self.inside(record, SHARED_MEMORY);
        self.load(Type::PTR, field)
    }

    pub fn write_query(&mut self, record: Value, query: ThreadQuery, axis: Axis, answer: Value) {
        let field = self.inside(record, offset(query, axis));
        self.store(field, answer);
    }

    /// Stores a thread's ids in the record, where a callee or a throw will read them.
    pub fn write_thread_ids(&mut self, record: Value, ids: [Value; 3]) {
        Axis::ALL.iter().zip(ids).for_each(|(&axis, id)| self.write_query(record, ThreadQuery::ThreadId, axis, id));
    }
}
