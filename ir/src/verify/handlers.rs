//! Handlers, and the instructions that look at what they have caught.

use super::Verifier;
use crate::throw_record::PAYLOAD_BYTES;
use crate::{Behaviour, Block, Body, Cfg, ExitKind, Late, Op, Type, Value};

/// Whether a `catch` may follow an instruction. Any arithmetic may, since a call of the math library resolves to that.
pub(crate) fn is_guardable(body: &Body, value: Value) -> bool {
    match body[value].op {
        Op::Late(id) => matches!(body.late[id], Late::Call(_) | Late::CallBase(_) | Late::Launch(..)),
        Op::Math(_) | Op::Lanes(_) => true,
        op => {
            op.row().throws
                || op.side() == Some(crate::Side::Host)
                || matches!(op.row().behaviour, Behaviour::Calls | Behaviour::Checked(_))
        }
    }
}

impl Verifier<'_> {
    pub(super) fn caught(&self, value: Value) -> Result<(), String> {
        let is_caught = self.body[value].op == Op::Caught;
        if is_caught { Ok(()) } else { Err(format!("{} must be the result of `caught`", self.value_text(value))) }
    }

    pub(super) fn payload(&self, ty: Type) -> Result<(), String> {
        let types = &self.module.types;
        if types.is_generic(ty) || types.size(ty) <= PAYLOAD_BYTES {
            return Ok(());
        }
        let (text, size) = (self.module.type_text(ty), types.size(ty));
        Err(format!(
            "a payload takes at most {PAYLOAD_BYTES} bytes, but {text} takes {size}; put it in a mutable struct"
        ))
    }

    pub(super) fn handlers(&mut self, cfg: &Cfg) {
        let body = self.body;
        for (block, data) in body.blocks.iter() {
            if data.exit.kind == ExitKind::Catch
                && let Some(&last) = data.insts.last().filter(|&&last| !is_guardable(body, last))
            {
                self.error(data.exit.loc, format!("`catch` follows `{}`, which never throws", body.word(last)));
            }
            for (position, &value) in data.insts.iter().enumerate().filter(|(_, it)| body[**it].op == Op::Caught) {
                let is_throw = |edge: &crate::EdgeRef| {
                    let exit = &body[edge.from].exit;
                    exit.handler().is_some() && edge.position as usize + 1 == exit.edges.len()
                };
                if position > 0 || block == Block::ENTRY || !cfg.incoming(block).iter().all(is_throw) {
                    self.error(body[value].loc, "`caught` must come first in a block that only throws lead to".into());
                }
            }
        }
    }
}
