//! The limit on the size of the globals in one program.

use crate::layout::global_layout;
use crate::options::LowerOptions;
use irc_ir::{Code, Device, Diagnostic, Global, Linkage, Module, Side, Storage, Symbol};

/// Code reaches a global by a signed offset of 32 bits, and needs room of its own within that.
const MAX_HOST_DATA: u64 = 2_000_000_000;

/// Refuses to make machine code for the host of a module whose globals could not be linked.
pub(crate) fn require_room(module: &Module, options: &LowerOptions) -> Result<(), Diagnostic> {
    let is_on_host = |global: &Global| match global.storage {
        _ if global.linkage == Linkage::Extern => false,
        Storage::Host => options.device == Device::Cpu || options.side == Side::Host,
        storage => options.device == Device::Cpu && storage == Storage::Device,
    };
    let mut total = 0;
    for (id, global) in module.globals.iter().filter(|(_, global)| is_on_host(global)) {
        let layout = global_layout(module, id);
        total = layout.size + u64::next_multiple_of(total, layout.align.into());
        if total > MAX_HOST_DATA {
            let name = module.describe_symbol(Symbol::Global(id));
            let message = format!(
                "with {name}, the globals have {total} bytes, but the limit in machine code is {MAX_HOST_DATA}"
            );
            return Err(module.error(Code::Limit, global.loc, message).note("allocate so much memory at run time"));
        }
    }
    Ok(())
}
