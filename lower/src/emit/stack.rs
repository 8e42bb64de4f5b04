//! The probe that keeps a stack from overflowing inside the C library.

use super::writer::Writer;
use crate::Target;
use crate::stack::{HEADROOM_BYTES, may_recurse};
use irc_ir::{Effect, Host};

impl Writer<'_> {
    /// Touches the stack some way below the current frame. A recursion then meets the guard page here, and not in a
    /// callee.
    pub(super) fn probe_ahead(&mut self) {
        let (program, split) = (self.program, self.program.split);
        let Target::Host(host) = program.target else { return };
        let summary = &program.proved[self.id];
        let is_wanted = (program.options.probe_ahead || program.unit.is_device_code(self.id))
            && split.module.functions.get(self.id).is_some()
            && may_recurse(&split.graph, self.id)
            && (summary.needs_device_or_library || !summary.effects.has(Effect::EffectFree));
        match (is_wanted, host) {
            (false, _) => {}
            (_, Host::X86_64) => {
                emit!(self, r#"call void asm sideeffect "cmpb $$0, -{HEADROOM_BYTES}(%rsp)", "~{{flags}}"()"#)
            }
            (_, Host::Aarch64) => {
                emit!(
                    self,
                    r#"call void asm sideeffect "sub x16, sp, #{HEADROOM_BYTES}; ldrb wzr, [x16]", "~{{x16}}"()"#
                );
            }
        }
    }
}
