//! Exchanging values within a warp.

use super::Writer;
use crate::Target;
use crate::syntax::Operand;
use irc_ir::{Axis, Inst, ShuffleKind, ThreadQuery};

const LAST_LANE: usize = ShuffleKind::WARP_SIZE - 1;

impl<'m> Writer<'m> {
    pub(super) fn shuffle(&mut self, inst: &Inst, kind: ShuffleKind) -> Operand<'m> {
        let (value, operand, width) = (self.typed(inst.args[0]), self.typed(inst.args[1]), inst.ty.bits());
        let operand = compute!(self, "and {operand}, {LAST_LANE}");
        let bits = compute!(self, "bitcast {value} to i{width}");
        let offered = if width == 64 { bits } else { compute!(self, "zext i{width} {bits} to i64") };
        let taken = if self.program.target.is_gpu() {
            let low = self.shuffle_word(kind, offered, operand);
            let high = if width == 64 {
                let upper = compute!(self, "lshr i64 {offered}, 32");
                self.shuffle_word(kind, upper, operand)
            } else {
                Operand::Int(0)
            };
            let high = compute!(self, "shl i64 {high}, 32");
            compute!(self, "or i64 {high}, {low}")
        } else {
            let (context, thread) = (self.context, self.thread_number());
            let lane = self.source_lane(kind, thread, operand);
            self.runtime.require("irc_shuffle");
            compute!(self, "call i64 @irc_shuffle(ptr {context}, i64 {offered}, i64 {lane})")
        };
        let bits = if width == 64 { taken } else { compute!(self, "trunc i64 {taken} to i{width}") };
        compute!(self, "bitcast i{width} {bits} to {}", value.ty)
    }

    /// Exchanges the low half of an `i64`, which is as much as a GPU does at a time.
    fn shuffle_word(&mut self, kind: ShuffleKind, offered: Operand, operand: Operand<'m>) -> Operand<'m> {
        let word = compute!(self, "trunc i64 {offered} to i32");
        let taken = if let Target::Nvptx64(_) = self.program.target {
            let name = format!("llvm.nvvm.shfl.sync.{}.i32", ["idx", "up", "down", "bfly"][kind as usize]);
            let (operand, bound) =
                (compute!(self, "trunc i64 {operand} to i32"), if kind == ShuffleKind::Up { 0 } else { LAST_LANE });
            self.runtime.declare_signature(format!("i32 @{name}(i32, i32, i32, i32)"));
            compute!(self, "call i32 @{name}(i32 -1, i32 {word}, i32 {operand}, i32 {bound})")
        } else {
            // A wavefront may hold two warps, and its lanes are addressed in bytes.
            let thread = self.thread_number();
            let (lane, warp) = (self.source_lane(kind, thread, operand), compute!(self, "and i64 {thread}, 32"));
            let source = compute!(self, "or i64 {warp}, {lane}");
            let address = compute!(self, "shl i64 {source}, 2");
            let address = compute!(self, "trunc i64 {address} to i32");
            self.runtime.declare_signature("i32 @llvm.amdgcn.ds.bpermute(i32, i32)".into());
            compute!(self, "call i32 @llvm.amdgcn.ds.bpermute(i32 {address}, i32 {word})")
        };
        compute!(self, "zext i32 {taken} to i64")
    }

    /// The thread's place in its block.
    fn thread_number(&mut self) -> Operand<'m> {
        [Axis::Y, Axis::X].into_iter().fold(self.thread_query(ThreadQuery::ThreadId, Axis::Z), |outer, axis| {
            let (size, id) =
                (self.thread_query(ThreadQuery::BlockDim, axis), self.thread_query(ThreadQuery::ThreadId, axis));
            let before = compute!(self, "mul i64 {outer}, {size}");
            compute!(self, "add i64 {before}, {id}")
        })
    }

    /// What [`ShuffleKind::source`] computes.
    fn source_lane(&mut self, kind: ShuffleKind, thread: Operand, operand: Operand<'m>) -> Operand<'m> {
        let instruction = match kind {
            ShuffleKind::Index => return operand,
            ShuffleKind::Up => "sub",
            ShuffleKind::Down => "add",
            ShuffleKind::Xor => "xor",
        };
        let lane = compute!(self, "and i64 {thread}, {LAST_LANE}");
        let other = compute!(self, "{instruction} i64 {lane}, {operand}");
        let is_inside = compute!(self, "icmp ule i64 {other}, {LAST_LANE}");
        compute!(self, "select i1 {is_inside}, i64 {other}, i64 {lane}")
    }
}
