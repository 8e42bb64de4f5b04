//! Merges the ELF objects of a module's pieces into one.
//!
//! Sections of one name are joined, and the pieces' references to each other's symbols are resolved. A hidden symbol becomes local.

use object::read::elf::ElfFile64;
use object::write::{self, SectionId, SymbolId, SymbolSection};
use object::{
    BinaryFormat, Endianness, Object, ObjectSection, ObjectSymbol, RelocationTarget, SectionFlags, SectionIndex,
    SectionKind, SymbolFlags, SymbolIndex, SymbolKind, SymbolScope, elf,
};
use rustc_hash::FxHashMap;
use std::error::Error;

type Piece<'a> = ElfFile64<'a, Endianness>;
type Merged<T> = Result<T, Box<dyn Error>>;

/// Where each section of a piece lies: in which section of the result, and at which offset.
type Places = FxHashMap<SectionIndex, (SectionId, u64)>;

pub(super) fn merge(objects: &[Vec<u8>]) -> Merged<Vec<u8>> {
    let pieces = objects.iter().map(|bytes| Piece::parse(&**bytes)).collect::<Result<Vec<_>, _>>()?;
    let first = pieces.first().ok_or("there is no piece")?;
    let output = write::Object::new(BinaryFormat::Elf, first.architecture(), first.endianness());
    let (sections, visible, hidden) = Default::default();
    let mut merger = Merger { output, sections, visible, hidden };
    let places = pieces.iter().map(|piece| merger.add_sections(piece)).collect::<Merged<Vec<_>>>()?;
    let defined = pieces.iter().zip(&places).map(|(piece, places)| merger.add_definitions(piece, places));
    let defined = defined.collect::<Merged<Vec<_>>>()?;
    for ((piece, places), defined) in pieces.iter().zip(&places).zip(&defined) {
        merger.add_relocations(piece, places, defined)?;
    }
    Ok(merger.output.write()?)
}

struct Merger<'a> {
    output: write::Object<'a>,
    sections: FxHashMap<&'a [u8], SectionId>,
    /// The symbols that other objects see or define.
    visible: FxHashMap<&'a [u8], SymbolId>,
    /// The local symbols to which hidden references bind.
    hidden: FxHashMap<&'a [u8], SymbolId>,
}

impl<'a> Merger<'a> {
    fn add_sections(&mut self, piece: &Piece<'a>) -> Merged<Places> {
        let mut places = Places::default();
        for section in piece.sections() {
            let SectionFlags::Elf { sh_flags } = section.flags() else { continue };
            // The writer cannot state the size of a section's entries, without which a linker cannot merge them.
            let kind = match section.kind() {
                SectionKind::Metadata => continue,
                SectionKind::ReadOnlyString => SectionKind::ReadOnlyData,
                SectionKind::OtherString => SectionKind::Other,
                kind => kind,
            };
            let (name, sh_flags) = (section.name_bytes()?, sh_flags & !u64::from(elf::SHF_MERGE | elf::SHF_STRINGS));
            let id =
                *self.sections.entry(name).or_insert_with(|| self.output.add_section(Vec::new(), name.into(), kind));
            let joined = self.output.section_mut(id);
            joined.flags = SectionFlags::Elf { sh_flags };
            // Padding would end the list of unwind entries.
            let align = if name == b".eh_frame" && !joined.data().is_empty() { 1 } else { section.align().max(1) };
            let offset = match kind.is_bss() {
                true => joined.append_bss(section.size(), align),
                false => joined.append_data(section.data()?, align),
            };
            places.insert(section.index(), (id, offset));
        }
        Ok(places)
    }

    /// Returns what each symbol that the piece defines has become: a symbol of the result, and an offset from it.
    fn add_definitions(
        &mut self,
        piece: &Piece<'a>,
        places: &Places,
    ) -> Merged<FxHashMap<SymbolIndex, (SymbolId, u64)>> {
        let mut defined = FxHashMap::default();
        for symbol in piece.symbols() {
            let Some(&(section, start)) = symbol.section_index().and_then(|index| places.get(&index)) else { continue };
            if symbol.kind() == SymbolKind::Section {
                defined.insert(symbol.index(), (self.output.section_symbol(section), start));
                continue;
            }
            let (name, entry) = (symbol.name_bytes()?, symbol.elf_symbol());
            let is_visible = !symbol.is_local() && entry.st_visibility() != elf::STV_HIDDEN;
            let binding = if is_visible { entry.st_bind() } else { elf::STB_LOCAL };
            let id = self.output.add_symbol(write::Symbol {
                value: start + symbol.address(),
                size: symbol.size(),
                section: SymbolSection::Section(section),
                ..named(name, binding, entry.st_type())
            });
            if !symbol.is_local() {
                if is_visible { &mut self.visible } else { &mut self.hidden }.insert(name, id);
            }
            defined.insert(symbol.index(), (id, 0));
        }
        Ok(defined)
    }

    fn add_relocations(
        &mut self,
        piece: &Piece<'a>,
        places: &Places,
        defined: &FxHashMap<SymbolIndex, (SymbolId, u64)>,
    ) -> Merged<()> {
        for section in piece.sections() {
            let Some(&(id, start)) = places.get(&section.index()) else { continue };
            for (offset, relocation) in section.relocations() {
                let RelocationTarget::Symbol(index) = relocation.target() else {
                    return Err("a relocation has no symbol".into());
                };
                let (symbol, shift) = match defined.get(&index) {
                    Some(&own) => own,
                    None => (self.resolve(piece, index)?, 0),
                };
                let (offset, addend) = (start + offset, relocation.addend() + shift as i64);
                self.output
                    .add_relocation(id, write::Relocation { offset, symbol, addend, flags: relocation.flags() })?;
            }
        }
        Ok(())
    }

    /// The symbol that a piece means by one that it does not define.
    fn resolve(&mut self, piece: &Piece<'a>, index: SymbolIndex) -> Merged<SymbolId> {
        let symbol = piece.symbol_by_index(index)?;
        let (name, entry) = (symbol.name_bytes()?, symbol.elf_symbol());
        // LLVM drops the visibility of a constant whose value it has been shown.
        let is_internal = !self.visible.contains_key(name) && self.hidden.contains_key(name);
        if entry.st_visibility() != elf::STV_HIDDEN && !is_internal {
            let undefined = || self.output.add_symbol(named(name, entry.st_bind(), entry.st_type()));
            return Ok(*self.visible.entry(name).or_insert_with(undefined));
        }
        if let Some(&id) = self.hidden.get(name) {
            return Ok(id);
        }
        // The module's own uses of an exported function cannot be interposed, so they go to a local alias of it.
        let export = self.output.symbol(*self.visible.get(name).ok_or("no piece defines a hidden symbol")?);
        let alias = named(&[b".L", name, b"$local"].concat(), elf::STB_LOCAL, elf::STT_FUNC);
        let id = self.output.add_symbol(write::Symbol { value: export.value, section: export.section, ..alias });
        self.hidden.insert(name, id);
        Ok(id)
    }
}

/// A symbol that has no place yet.
fn named(name: &[u8], binding: u8, kind: u8) -> write::Symbol {
    write::Symbol {
        name: name.into(),
        value: 0,
        size: 0,
        kind: SymbolKind::Unknown,
        scope: if binding == elf::STB_LOCAL { SymbolScope::Compilation } else { SymbolScope::Dynamic },
        weak: binding == elf::STB_WEAK,
        section: SymbolSection::Undefined,
        flags: SymbolFlags::Elf { st_info: binding << 4 | kind, st_other: elf::STV_DEFAULT },
    }
}
