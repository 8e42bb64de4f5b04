//! Line tables, as DWARF. An instruction that was inlined has the line that it has in its own function.

use super::output::failure;
use cranelift_codegen::ir::SourceLoc;
use cranelift_module::FuncId;
use cranelift_object::ObjectProduct;
use gimli::write::{
    Address, AttributeValue, DwarfUnit, EndianVec, LineProgram, LineString, RelocateWriter, Relocation,
    RelocationTarget, Sections,
};
use irc_ir::{Errors, OrderedSet, Place};
use object::write::StandardSection;
use object::{RelocationEncoding, RelocationFlags, RelocationKind, SectionKind};

const ENCODING: gimli::Encoding = gimli::Encoding { format: gimli::Format::Dwarf32, version: 4, address_size: 8 };

struct Function {
    id: FuncId,
    name: String,
    /// Each offset at which the code of a place starts.
    rows: Vec<(u32, SourceLoc)>,
}

#[derive(Default)]
pub(super) struct LineTable {
    places: OrderedSet<Place>,
    functions: Vec<Function>,
}

/// A section's bytes, and the places in it that hold addresses of code.
#[derive(Clone)]
struct Section(EndianVec<gimli::NativeEndian>, Vec<Relocation>);

impl RelocateWriter for Section {
    type Writer = EndianVec<gimli::NativeEndian>;

    fn writer(&self) -> &Self::Writer {
        &self.0
    }

    fn writer_mut(&mut self) -> &mut Self::Writer {
        &mut self.0
    }

    fn relocate(&mut self, relocation: Relocation) {
        // There is one unit, so every offset into another section is zero.
        self.1.extend(matches!(relocation.target, RelocationTarget::Symbol(_)).then_some(relocation));
    }
}

/// DWARF ends a string at a zero byte, and has no empty names.
fn text(name: &str) -> Vec<u8> {
    if name.is_empty() { "<unknown>".into() } else { name.replace('\0', "_").into() }
}

impl LineTable {
    pub fn location(&mut self, place: Option<Place>) -> SourceLoc {
        place.map_or_else(SourceLoc::default, |place| SourceLoc::new(self.places.insert_full(place).0 as u32))
    }

    pub fn add(&mut self, id: FuncId, name: &str, rows: impl Iterator<Item = (u32, SourceLoc)>) {
        let rows = Vec::from_iter(rows.filter(|(_, location)| !location.is_default()));
        self.functions.extend((!rows.is_empty()).then(|| Function { id, name: name.into(), rows }));
    }

    pub fn write(self, product: &mut ObjectProduct) -> Result<(), Errors> {
        let Some(first) = self.places.first().filter(|_| !self.functions.is_empty()) else { return Ok(()) };
        let (mut dwarf, name) = (DwarfUnit::new(ENCODING), |name: &str| LineString::String(text(name)));
        let mut lines = LineProgram::new(ENCODING, Default::default(), name("."), None, name(&first.file), None);
        let (root, in_code) = (dwarf.unit.root(), |offset: u64| Address::Symbol { symbol: 0, addend: offset as i64 });
        let mut end = 0;
        for function in &self.functions {
            let symbol = product.object.symbol(product.function_symbol(function.id));
            lines.begin_sequence(Some(in_code(symbol.value)));
            for &(offset, location) in &function.rows {
                let place = &self.places[location.bits() as usize];
                let file = lines.add_file(name(&place.file), lines.default_directory(), None);
                let row = lines.row();
                (row.address_offset, row.file, row.line, row.column) =
                    (offset.into(), file, place.line.into(), place.column.into());
                lines.generate_row();
            }
            lines.end_sequence(symbol.size);
            let entry = dwarf.unit.add(root, gimli::DW_TAG_subprogram);
            let entry = dwarf.unit.get_mut(entry);
            entry.set(gimli::DW_AT_name, AttributeValue::String(text(&function.name)));
            entry.set(gimli::DW_AT_low_pc, AttributeValue::Address(in_code(symbol.value)));
            entry.set(gimli::DW_AT_high_pc, AttributeValue::Udata(symbol.size));
            end = end.max(symbol.value + symbol.size);
        }
        dwarf.unit.line_program = lines;
        let unit = dwarf.unit.get_mut(root);
        unit.set(gimli::DW_AT_name, AttributeValue::String(text(&first.file)));
        unit.set(gimli::DW_AT_language, AttributeValue::Language(gimli::DW_LANG_C));
        unit.set(gimli::DW_AT_low_pc, AttributeValue::Address(in_code(0)));
        unit.set(gimli::DW_AT_high_pc, AttributeValue::Udata(end));

        let (mut sections, object) =
            (Sections::new(Section(EndianVec::new(Default::default()), Vec::new())), &mut product.object);
        dwarf.write(&mut sections).map_err(failure)?;
        let code = object.section_id(StandardSection::Text);
        let symbol = object.section_symbol(code);
        sections.for_each(|id, Section(bytes, relocations)| {
            if bytes.slice().is_empty() {
                return Ok(());
            }
            let section = object.add_section(Vec::new(), id.name().into(), SectionKind::Debug);
            object.set_section_data(section, bytes.slice().to_vec(), 1);
            relocations.iter().try_for_each(|&Relocation { offset, addend, .. }| {
                let flags = RelocationFlags::Generic {
                    kind: RelocationKind::Absolute,
                    encoding: RelocationEncoding::Generic,
                    size: 64,
                };
                object
                    .add_relocation(section, object::write::Relocation { offset: offset as u64, symbol, addend, flags })
                    .map_err(failure)
            })
        })
    }
}
