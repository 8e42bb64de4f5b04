//! Reads the sections, symbols and relocations of an object.

use crate::error::LoadError;
use crate::machine::{self, Reference};
use object::read::elf::{ElfFile64, ElfSection64, ElfSymbol64};
use object::{
    Object as _, ObjectSection, ObjectSymbol, RelocationFlags, RelocationTarget, SectionFlags, SymbolKind,
    SymbolSection, elf,
};

/// Where a section goes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Class {
    /// It is not loaded, as debug information is not.
    Absent,
    Code,
    ReadOnly,
    Writable,
    ThreadLocal,
}

pub(crate) struct Section<'o> {
    pub name: &'o str,
    pub class: Class,
    /// Empty if it is all zeros.
    pub bytes: &'o [u8],
    pub size: usize,
    pub align: usize,
    /// In the order of their offsets.
    pub relocations: Vec<Relocation>,
}

impl Section<'_> {
    /// Whether it describes the object's own code. Its relocations mean that code, even where another definition has won.
    pub fn is_description(&self) -> bool {
        self.class == Class::Absent || self.is_frames()
    }

    pub fn is_frames(&self) -> bool {
        self.name == ".eh_frame"
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Relocation {
    pub offset: usize,
    pub symbol: usize,
    /// Its ELF type.
    pub kind: u32,
    pub addend: i64,
    /// The number of bytes that it changes.
    pub width: usize,
    pub reference: Reference,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Symbol<'o> {
    pub name: &'o str,
    /// `None` if the symbol is undefined.
    pub section: Option<usize>,
    pub offset: usize,
    pub size: usize,
    pub is_global: bool,
    pub is_weak: bool,
    pub is_function: bool,
    /// A bit for each [`Reference`] that the object's code or data makes to it.
    references: u8,
}

impl Symbol<'_> {
    pub fn has(&self, reference: Reference) -> bool {
        self.references & 1 << reference as u8 != 0
    }

    pub fn is_used(&self) -> bool {
        self.references != 0
    }
}

/// Sections and symbols have their indices in the file. Every index in it is valid, and every range lies in its section.
pub(crate) struct Object<'o> {
    pub sections: Vec<Section<'o>>,
    pub symbols: Vec<Symbol<'o>>,
}

fn damaged(what: &str) -> LoadError {
    LoadError::Unsupported(format!("{what} lies outside its section"))
}

pub(crate) fn parse(bytes: &[u8]) -> Result<Object<'_>, LoadError> {
    let file = ElfFile64::<object::NativeEndian>::parse(bytes)?;
    if file.architecture() != machine::ARCHITECTURE {
        return Err(LoadError::Unsupported("it is for another machine".into()));
    }
    let null = Section { name: "", class: Class::Absent, bytes: &[], size: 0, align: 1, relocations: Vec::new() };
    let sections: Vec<_> = [Ok(null)].into_iter().chain(file.sections().map(section)).collect::<Result<_, _>>()?;
    let symbols = file.symbols().map(|it| symbol(it, &sections));
    let mut symbols: Vec<_> = [Ok(Symbol::default())].into_iter().chain(symbols).collect::<Result<_, _>>()?;
    for section in &sections {
        for relocation in &section.relocations {
            let symbol = symbols.get_mut(relocation.symbol).ok_or_else(|| damaged("a relocation's symbol"))?;
            if !section.is_description() || symbol.section.is_none() {
                symbol.references |= 1 << relocation.reference as u8;
            }
        }
    }
    Ok(Object { sections, symbols })
}

fn section<'o>(section: ElfSection64<'o, '_, object::NativeEndian>) -> Result<Section<'o>, LoadError> {
    let has = |flag: u32| matches!(section.flags(), SectionFlags::Elf { sh_flags } if sh_flags & u64::from(flag) != 0);
    let (name, size) = (section.name()?, section.size() as usize);
    let class = match () {
        () if !has(elf::SHF_ALLOC) => Class::Absent,
        () if has(elf::SHF_TLS) => Class::ThreadLocal,
        () if has(elf::SHF_EXECINSTR) => Class::Code,
        () if has(elf::SHF_WRITE) && !name.starts_with(".data.rel.ro") => Class::Writable,
        () => Class::ReadOnly,
    };
    let relocation = |(offset, relocation): (u64, object::Relocation)| {
        let (RelocationFlags::Elf { r_type: kind }, RelocationTarget::Symbol(symbol)) =
            (relocation.flags(), relocation.target())
        else {
            return Err(LoadError::Unsupported(format!("a relocation in {name} has no symbol")));
        };
        let unknown = || LoadError::Unsupported(format!("{name} has a relocation of type {kind}"));
        let (reference, width) = machine::classify(kind).ok_or_else(unknown)?;
        let (offset, addend) = (offset as usize, relocation.addend());
        let relocation = Relocation { offset, symbol: symbol.0, kind, addend, width, reference };
        if offset.saturating_add(width) <= size { Ok(relocation) } else { Err(damaged("a relocation")) }
    };
    // Of the debug information, the loader itself reads only the lines.
    let relocations = section.relocations().filter(|_| class != Class::Absent || name == ".debug_line");
    let mut relocations: Vec<_> = relocations.map(relocation).collect::<Result<_, _>>()?;
    relocations.sort_by_key(|relocation| relocation.offset);
    Ok(Section { name, class, bytes: section.data()?, size, align: section.align().max(1) as usize, relocations })
}

fn symbol<'o>(
    symbol: ElfSymbol64<'o, '_, object::NativeEndian>,
    sections: &[Section],
) -> Result<Symbol<'o>, LoadError> {
    let (name, offset, size) = (symbol.name()?, symbol.address() as usize, symbol.size() as usize);
    let fits = |section: &Section| offset.saturating_add(size) <= section.size;
    let section = match symbol.section() {
        SymbolSection::Section(index) if sections.get(index.0).is_some_and(fits) => Some(index.0),
        SymbolSection::Section(_) => return Err(damaged(name)),
        SymbolSection::Common => return Err(LoadError::Unsupported(format!("`{name}` is a common symbol"))),
        _ => None,
    };
    let (is_global, is_weak, is_function) = (symbol.is_global(), symbol.is_weak(), symbol.kind() == SymbolKind::Text);
    Ok(Symbol { name, section, offset, size, is_global, is_weak, is_function, references: 0 })
}

/// Those of the names that are global symbols of the object. One that cannot be read has none.
pub fn mentions<'n>(object: &[u8], names: &[&'n str]) -> Vec<&'n str> {
    let Ok(file) = ElfFile64::<object::NativeEndian>::parse(object) else { return Vec::new() };
    let globals = file.symbols().filter(|symbol| symbol.is_global());
    globals.filter_map(|symbol| names.iter().copied().find(|&name| symbol.name() == Ok(name))).collect()
}
