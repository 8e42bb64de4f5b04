//! The probe that keeps a stack from overflowing inside the C library.

use super::writer::Writer;
use crate::Target;
use crate::stack::HEADROOM_BYTES;
use irc_ir::Host;

impl Writer<'_> {
    /// Touches the stack some way below the current frame. A recursion then meets the guard page here, and not in a
    /// callee.
    pub(super) fn probe_ahead(&mut self) {
        let Target::Host(host) = self.program.target else { return };
        match (self.program.probes_ahead(self.id), host) {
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
