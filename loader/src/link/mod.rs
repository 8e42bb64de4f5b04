//! Linking one object: its symbols are bound, its sections are laid out and copied, and its relocations are applied.

mod bind;
mod layout;
mod relocate;

pub use bind::Linking;

use crate::error::LoadError;
use crate::image::{Frames, Lifecycle, Mapped, Target};
use crate::machine::Reference;
use crate::parse::{Object, parse};
use crate::table::{Definition, Table};
use crate::{debugger, perf};
use bind::{Binding, Bindings};
use relocate::Placed;
use std::sync::{Arc, OnceLock};

/// `predecessor` is the image that the object is to replace.
pub(crate) fn link(
    table: &mut Table,
    bytes: &[u8],
    linking: &Linking,
    predecessor: Option<&Arc<Mapped>>,
) -> Result<Arc<Mapped>, LoadError> {
    let mut object = parse(bytes)?;
    for symbol in object.symbols.iter_mut().filter(|symbol| symbol.is_global) {
        symbol.name = linking.renamed.get(symbol.name).map_or(symbol.name, String::as_str);
    }
    let bindings = bind::bind(table, &object, linking, predecessor)?;
    let placed = Placed::new(&object, &bindings)?;

    let globals = || object.symbols.iter().enumerate().filter(|(_, symbol)| symbol.is_global);
    let symbols = globals().filter_map(|(index, symbol)| Some((symbol.name.into(), placed.target(index)?))).collect();
    let functions = globals().filter(|(_, symbol)| symbol.is_function);
    let bodies = functions.filter_map(|(index, symbol)| Some((symbol.name.into(), placed.own(index)?))).collect();
    let locals = object
        .symbols
        .iter()
        .enumerate()
        .filter(|(_, symbol)| !symbol.is_global && !symbol.is_function && symbol.size > 0);
    let local_data = locals.filter_map(|(index, symbol)| Some((symbol.name.into(), placed.own(index)?))).collect();
    let lifecycle = lifecycle(&object, &bindings, &placed, linking.unload_hooks);
    let addresses: Vec<_> = (0..object.sections.len()).map(|section| placed.section(section)).collect();
    perf::report(&object, &addresses);
    let frames = object.sections.iter().zip(&addresses).filter(|(section, _)| section.is_frames());
    // SAFETY: the layout leaves a zero word after such a section, and the image drops the result before its pages.
    let frames =
        frames.filter_map(|(_, address)| address.map(|address| unsafe { Frames::register(address) })).collect();
    let (pages, thread_locals) = placed.into_memory();

    let Bindings { of_symbols, data, slots, .. } = bindings;
    let owners = of_symbols.iter().filter_map(|binding| binding.owner());
    let mapped = Arc::new(Mapped {
        symbols,
        local_data,
        bodies,
        slots: slots.into_iter().map(|(index, slot)| (object.symbols[index].name.into(), slot)).collect(),
        successor: OnceLock::new(),
        lifecycle,
        dependencies: owners.cloned().collect(),
        _announcement: debugger::announce(bytes, &addresses),
        _frames: frames,
        _thread_locals: thread_locals,
        _pages: pages,
    });
    for (index, symbol) in globals() {
        let owner = match of_symbols[index] {
            Binding::Datum(_) => None,
            Binding::Own | Binding::Stub if predecessor.is_none() && symbol.section.is_some() => Some(mapped.clone()),
            _ => continue,
        };
        if let (Some(&target), None) = (mapped.symbols.get(symbol.name), table.find(symbol.name)) {
            table.publish(symbol.name, &Definition { target, owner });
        }
    }
    // Data lives as long as the loader, and so must the code that it points to.
    for &(index, _) in &data {
        for relocation in relocate::within(&object, index) {
            match &of_symbols[relocation.symbol] {
                Binding::Own | Binding::Stub => table.keep(mapped.clone()),
                binding => binding.owner().into_iter().for_each(|owner| table.keep(owner.clone())),
            }
        }
    }
    table.data.extend(data.into_iter().map(|(_, datum)| datum));
    Ok(mapped)
}

fn lifecycle(object: &Object, bindings: &Bindings, placed: &Placed, hooks: &[&str]) -> Lifecycle {
    let is_hook = |symbol: usize| object.symbols[symbol].is_global && hooks.contains(&object.symbols[symbol].name);
    // A list's name may end in its priority, as in `.init_array.101`. One without comes last. LLVM's C API writes the older
    // lists, such as `.ctors.65434`, in which both the priorities and the entries are reversed.
    let listed = |prefix: &str, older: &str| {
        let priority = |rest: &str| rest.trim_start_matches('.').parse::<i64>().ok();
        let order = |name: &str, offset: i64| match name.strip_prefix(prefix) {
            Some(rest) => Some((priority(rest).unwrap_or(i64::MAX), offset)),
            None => Some((priority(name.strip_prefix(older)?).map_or(i64::MAX, |number| 65535 - number), -offset)),
        };
        let all = object.sections.iter().flat_map(|list| list.relocations.iter().map(move |it| (list.name, it)));
        let mut entries = Vec::from_iter(all.filter_map(|(name, it)| Some((order(name, it.offset as i64)?, it))));
        entries.sort_by_key(|&(order, _)| order);
        let functions =
            entries.into_iter().filter(|(_, it)| it.reference == Reference::Absolute && !is_hook(it.symbol));
        let address = |(_, entry): (_, &crate::parse::Relocation)| match placed.target(entry.symbol)? {
            Target::Address(address) => Some(address.wrapping_add_signed(entry.addend as isize)),
            Target::ThreadLocal(_) => None,
        };
        functions.filter_map(address).collect()
    };
    Lifecycle {
        constructors: listed(".init_array", ".ctors"),
        destructors: listed(".fini_array", ".dtors"),
        unload_hooks: (0..object.symbols.len()).filter(|&it| is_hook(it)).filter_map(|it| placed.own(it)).collect(),
        registers_handlers: bindings.registers_handlers,
    }
}
