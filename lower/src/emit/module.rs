//! A whole legalized module as LLVM text.

use super::attributes;
use super::function::{write_definition, write_header};
use super::globals::{write_global, write_literal};
use super::lines::LineTables;
use super::pieces::{Division, Piece, Presence};
use super::program::Program;
use super::support::{Support, stack_switch};
use crate::Target;
use crate::legalize::Unit;
use crate::syntax::{commas, put};
use irc_ir::{Errors, FuncId, Symbol};

pub(crate) fn write_module(unit: &Unit) -> Result<String, Errors> {
    write_piece(&Program::new(unit)?, Piece { division: &Division::default(), index: 0 })
}

/// Writes a host's module as one or more texts, whose objects are to be merged.
pub(crate) fn write_pieces(unit: &Unit) -> Result<Vec<String>, Errors> {
    let program = Program::new(unit)?;
    Division::of(&program).pieces().map(|piece| write_piece(&program, piece)).collect()
}

fn write_piece(program: &Program, piece: Piece) -> Result<String, Errors> {
    let (Program { module, reach, .. }, mut out, mut support) = (program, String::new(), Support::default());
    support.lines = program.options.line_tables.then(LineTables::default);
    put!(out, "target triple = \"{}\"\n\n", program.target.triple());
    reach.strings.iter().for_each(|&id| write_literal(&mut out, program, id, piece.data()));
    reach.globals.iter().for_each(|&id| write_global(&mut out, program, id, piece.data()));
    let (declared, defined): (Vec<FuncId>, Vec<_>) =
        reach.functions.iter().partition(|&&id| module.functions[id].is_extern());
    for id in defined {
        match piece.function(id) {
            Presence::Elsewhere => {
                write_header(&mut out, program, id, &program.convention(id, &[]), Presence::Elsewhere)
            }
            presence => write_definition(&mut out, program, &mut support, id, presence),
        }
    }
    out.push('\n');
    support.write(&mut out, program)?;
    declared.into_iter().for_each(|id| write_declaration(&mut out, program, id));
    write_trailer(&mut out, program);
    support.loop_hints.write(&mut out);
    support.lines.into_iter().for_each(|lines| lines.write(&mut out, program.target));
    Ok(out)
}

/// Declares an `extern` function, unless another item already declares or defines its name.
fn write_declaration(mut out: &mut String, program: &Program, id: FuncId) {
    let (name, symbol) = (&program.module.names[program.module.functions[id].name], Symbol::Function(id));
    let Some(external) = program.symbols.external(name) else { return };
    if external.symbol != symbol {
        return;
    }
    if let (Target::Host(host), true) = (program.target, program.unit.linked("irc_switch_stacks") == Some(symbol)) {
        return out.push_str(stack_switch(host));
    }
    let (callee, attributes) = (program.symbols.operand(symbol), attributes::for_declaration(name));
    let convergent = if program.proved[id].convergent { " convergent" } else { "" };
    let weak = if program.module.may_be_null(symbol) { " extern_weak" } else { "" };
    if external.shared {
        // Each call states its own signature, and must not inherit attributes from another declaration of the name.
        return put!(out, "declare{weak} void {callee}(){attributes}{convergent}\n");
    }
    let convention = program.convention(id, &[]);
    let wires = convention.all_wires();
    put!(out, "declare{weak}{} {} {callee}", convention.result_attribute(), convention.result_type());
    put!(out, "({}{}){attributes}{convergent}\n", commas(wires.iter()), convention.ellipsis(wires.len()));
}

fn write_trailer(mut out: &mut String, program: &Program) {
    put!(out, "\nattributes #0 = {{ {} }}\n\n", attributes::common(program));
    if let Target::Nvptx64(_) = program.target {
        return write_annotations(out, program);
    }
    if program.target.is_gpu() {
        return;
    }
    if let (Some(stop), false) = (program.unit.linked("irc_stop_workers"), program.is_executable) {
        // A destructor stops the worker threads, which must not outlive a shared library's code.
        let entry = format!("{{ i32, ptr, ptr }} {{ i32 65535, ptr {}, ptr null }}", program.symbols.name(stop));
        put!(out, "@llvm.global_dtors = appending global [1 x {{ i32, ptr, ptr }}] [{entry}]\n");
    }
    put!(out, "!llvm.module.flags = !{{{}}}\n", if program.is_executable { "!0, !1" } else { "!0" });
    out.push_str("!0 = !{i32 8, !\"PIC Level\", i32 2}\n");
    if program.is_executable {
        out.push_str("!1 = !{i32 7, !\"PIE Level\", i32 2}\n");
    }
}

/// Tells LLVM that no kernel writes its aggregates, so that it need not copy one to take its address. LLVM 19 reads only
/// this form, which also gives the bounds of launches.
fn write_annotations(mut out: &mut String, program: &Program) {
    let mut count = 0;
    for &id in program.split.kernels.keys() {
        let wires = program.convention(id, &[]).all_wires();
        let by_value = (1..).zip(&wires).filter(|(_, wire)| wire.attribute.is_byval());
        let positions: Vec<String> = by_value.map(|(position, _)| format!("i32 {position}")).collect();
        let kernel = program.symbols.name(Symbol::Function(id));
        if !positions.is_empty() && program.target.is_sm_70_or_later() {
            put!(out, "!{count} = !{{ptr {kernel}, !\"grid_constant\", !{{{}}}}}\n", positions.join(", "));
            count += 1;
        }
        // Without a bound, the assembler may give each thread more registers than a large block can have.
        put!(out, "!{count} = !{{ptr {kernel}, !\"maxntidx\", i32 {}}}\n", program.split.most_threads(id));
        count += 1;
    }
    if count > 0 {
        put!(out, "!nvvm.annotations = !{{{}}}\n", commas((0..count).map(|number| format!("!{number}"))));
    }
}
