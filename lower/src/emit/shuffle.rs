//! Exchanging values within a GPU's warp.

use super::writer::Writer;
use crate::Target;
use crate::syntax::{LlvmType, Operand, Typed};
use irc_ir::{Inst, ShuffleKind, Type};

const LAST_LANE: i64 = ShuffleKind::WARP_SIZE as i64 - 1;

impl<'m> Writer<'m> {
    pub(super) fn shuffle(&mut self, inst: &Inst, kind: ShuffleKind) -> Operand<'m> {
        let (value, operand, width) = (self.typed(inst.args[0]), self.typed(inst.args[1]), inst.ty.bits());
        let operand = compute!(self, "trunc {operand} to i32");
        let operand = compute!(self, "and i32 {operand}, {LAST_LANE}");
        let bits = compute!(self, "bitcast {value} to i{width}");
        let offered = if width == 64 { bits } else { compute!(self, "zext i{width} {bits} to i64") };
        let mut taken = self.shuffle_word(kind, offered, operand);
        if width == 64 {
            let upper = compute!(self, "lshr i64 {offered}, 32");
            let high = self.shuffle_word(kind, upper, operand);
            let high = compute!(self, "shl i64 {high}, 32");
            taken = compute!(self, "or i64 {high}, {taken}");
        } else {
            taken = compute!(self, "trunc i64 {taken} to i{width}");
        }
        compute!(self, "bitcast i{width} {taken} to {}", value.ty)
    }

    /// Exchanges the low half of an `i64`, which is as much as a GPU does at a time.
    fn shuffle_word(&mut self, kind: ShuffleKind, offered: Operand, operand: Operand<'m>) -> Operand<'m> {
        let word = compute!(self, "trunc i64 {offered} to i32");
        let taken = if let Target::Nvptx64(_) = self.program.target {
            let name = format!("nvvm.shfl.sync.{}.i32", ["idx", "up", "down", "bfly"][kind as usize]);
            let bound = if kind == ShuffleKind::Up { 0 } else { LAST_LANE };
            self.on_words(&name, &[Operand::Int(-1), word, operand, Operand::Int(bound)])
        } else {
            // A wavefront may hold two warps, and its lanes are addressed in bytes.
            let own = self.lane_in_wavefront();
            let (lane, warp) = (self.source_lane(kind, own, operand), compute!(self, "and i32 {own}, 32"));
            let source = compute!(self, "or i32 {warp}, {lane}");
            let address = compute!(self, "shl i32 {source}, 2");
            self.on_words("amdgcn.ds.bpermute", &[address, word])
        };
        compute!(self, "zext i32 {taken} to i64")
    }

    /// Legalization has turned the other votes into ballots.
    pub(super) fn ballot(&mut self, inst: &Inst) -> Operand<'m> {
        let vote = self.typed(inst.args[0]);
        if let Target::Nvptx64(_) = self.program.target {
            let everyone = Typed::plain(Type::I32, Operand::Int(-1));
            return self.intrinsic("nvvm.vote.ballot.sync", &[], LlvmType::Int(32), &[everyone, vote]);
        }
        let votes = self.intrinsic("amdgcn.ballot", &[LlvmType::Int(64)], LlvmType::Int(64), &[vote]);
        let own = self.lane_in_wavefront();
        let first = compute!(self, "and i32 {own}, 32");
        let first = compute!(self, "zext i32 {first} to i64");
        let of_warp = compute!(self, "lshr i64 {votes}, {first}");
        compute!(self, "trunc i64 {of_warp} to i32")
    }

    fn lane_in_wavefront(&mut self) -> Operand<'m> {
        let low = self.on_words("amdgcn.mbcnt.lo", &[Operand::Int(-1), Operand::Int(0)]);
        self.on_words("amdgcn.mbcnt.hi", &[Operand::Int(-1), low])
    }

    fn on_words(&mut self, intrinsic: &str, args: &[Operand<'m>]) -> Operand<'m> {
        let args: Vec<Typed> = args.iter().map(|&arg| Typed::plain(Type::I32, arg)).collect();
        self.intrinsic(intrinsic, &[], LlvmType::Int(32), &args)
    }

    /// The lane that a shuffle reads, as [`ShuffleKind::source`] defines it.
    fn source_lane(&mut self, kind: ShuffleKind, own: Operand, operand: Operand<'m>) -> Operand<'m> {
        let instruction = match kind {
            ShuffleKind::Index => return operand,
            ShuffleKind::Up => "sub",
            ShuffleKind::Down => "add",
            ShuffleKind::Xor => "xor",
        };
        let lane = compute!(self, "and i32 {own}, {LAST_LANE}");
        let other = compute!(self, "{instruction} i32 {lane}, {operand}");
        let is_inside = compute!(self, "icmp ule i32 {other}, {LAST_LANE}");
        compute!(self, "select i1 {is_inside}, i32 {other}, i32 {lane}")
    }
}
