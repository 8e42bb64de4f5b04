//! LLVM's attributes and linkage words. Each is translated, ignored as a mere hint, or refused.

use super::operand::is_constant_word;
use super::types::is_type_word;
use super::{Kind, Lazy, Reader, Token, Ty};
use crate::refusal::{Imported, Refusal, malformed, unsupported};
use irc_ir::{Effect, EffectSet, Inlining};

#[derive(Clone, Copy, PartialEq, Eq, Default)]
pub enum Extension {
    #[default]
    None,
    Zero,
    Sign,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Default)]
pub(super) enum Memory {
    #[default]
    Written,
    OnlyRead,
    Untouched,
}

/// How a symbol is linked. Of several items with one name, the greatest wins.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Default)]
pub(super) enum Binding {
    /// Its address is null if nothing defines it.
    WeaklyDeclared,
    Declared,
    /// A definition that each user has a copy of, as of an inline function.
    Once,
    Weak,
    #[default]
    Strong,
    Private,
}

#[derive(Clone, Copy, Default)]
pub struct Attributes {
    pub(super) binding: Binding,
    pub(super) thread_local: bool,
    pub(super) address_space: u32,
    /// The host may write it, even if it is `constant`.
    pub(super) is_set_from_outside: bool,
    pub(super) is_kernel: bool,
    pub returns_twice: bool,
    /// Its address is not significant.
    pub unnamed: bool,
    pub extension: Extension,
    pub noalias: bool,
    pub align: Option<u32>,
    pub byval: Option<Ty>,
    pub sret: bool,
    pub inlining: Option<Inlining>,
    pub(super) will_return: bool,
    pub(super) memory: Memory,
}

impl Attributes {
    /// What an `extern` with these attributes promises.
    pub fn promises(&self) -> EffectSet {
        match self.memory {
            Memory::Untouched if self.will_return => EffectSet::TOTAL,
            Memory::OnlyRead if self.will_return => EffectSet::TOTAL - Effect::Consistent,
            _ => Effect::Nothrow.into(),
        }
    }
}

/// Whether the program means the same without this word, because it only states a fact, permits an optimization or
/// tunes the code.
#[rustfmt::skip]
fn is_hint(word: &str) -> bool {
    matches!(word,
        // Of symbols.
        "dso_local" | "dso_preemptable" | "local_unnamed_addr" | "default" | "hidden" | "protected" | "ccc"
        // Of parameters and results.
        | "noundef" | "nonnull" | "captures" | "nocapture" | "readonly" | "readnone" | "writeonly" | "writable"
        | "returned" | "dereferenceable" | "dereferenceable_or_null" | "dead_on_unwind" | "dead_on_return"
        | "initializes" | "range" | "nofpclass" | "immarg" | "allocalign" | "allocptr"
        // Of functions.
        | "nounwind" | "uwtable" | "optnone" | "optsize" | "minsize" | "inlinehint" | "cold" | "hot" | "noreturn"
        | "norecurse" | "nofree" | "nosync" | "nocallback" | "nomerge" | "mustprogress" | "speculatable"
        | "nocreateundeforpoison" | "allocsize" | "allockind" | "nonlazybind" | "ssp" | "sspstrong" | "sspreq"
        | "comdat" | "convergent" | "builtin" | "nobuiltin" | "noduplicate" | "ptx_device"
    ) || is_fast_math_flag(word)
}

pub(super) fn is_fast_math_flag(word: &str) -> bool {
    matches!(word, "fast" | "nnan" | "ninf" | "nsz" | "arcp" | "contract" | "afn" | "reassoc")
}

/// The same for a quoted attribute.
#[rustfmt::skip]
fn is_quoted_hint(key: &str) -> bool {
    matches!(key,
        "frame-pointer" | "min-legal-vector-width" | "no-trapping-math" | "stack-protector-buffer-size"
        | "target-cpu" | "target-features" | "tune-cpu" | "alloc-family" | "modular-format" | "disable-tail-calls"
        | "no-infs-fp-math" | "no-nans-fp-math" | "no-signed-zeros-fp-math" | "less-precise-fpmad" | "unsafe-fp-math"
        | "use-soft-float" | "uniform-work-group-size" | "nvvm.maxntid" | "nvvm.minctasm" | "nvvm.maxnreg"
        | "nvvm.grid_constant"
    )
}

fn refuse<T>(Token { text, at, .. }: Token) -> Imported<T> {
    match text {
        "personality" => unsupported(at, "C++'s exceptions: compile with `-fno-exceptions`"),
        "ifunc" => unsupported(at, "an `ifunc`"),
        _ => unsupported(at, format_args!("the attribute `{text}`")),
    }
}

impl Reader<'_> {
    /// Reads as many attributes as stand here.
    pub fn attributes(&mut self) -> Imported<Attributes> {
        let mut attributes = Attributes::default();
        self.more_attributes(&mut attributes).map(|()| attributes)
    }

    pub(super) fn more_attributes(&mut self, attributes: &mut Attributes) -> Imported<()> {
        let ends =
            |word| is_type_word(word) || is_constant_word(word) || matches!(word, "global" | "constant" | "alias");
        while !self.cursor.token.starts_line {
            match self.cursor.token.kind {
                Kind::Word if !ends(self.cursor.token.text) => self.word_attribute(attributes)?,
                Kind::Text => self.quoted_attribute()?,
                Kind::Hash => {
                    let group = self.attribute_group()?;
                    attributes.inlining = attributes.inlining.or(group.inlining);
                    attributes.will_return |= group.will_return;
                    attributes.returns_twice |= group.returns_twice;
                    attributes.memory = attributes.memory.max(group.memory);
                }
                _ => break,
            }
        }
        Ok(())
    }

    fn word_attribute(&mut self, attributes: &mut Attributes) -> Imported<()> {
        let token = self.cursor.advance();
        match token.text {
            "internal" | "private" | "appending" => attributes.binding = Binding::Private,
            "external" | "available_externally" => attributes.binding = Binding::Declared,
            "extern_weak" => attributes.binding = Binding::WeaklyDeclared,
            "linkonce_odr" => attributes.binding = Binding::Once,
            "weak" | "weak_odr" | "linkonce" | "common" => attributes.binding = Binding::Weak,
            "thread_local" => {
                attributes.thread_local = true;
                self.cursor.is(b'(').then(|| self.cursor.skip_brackets()).transpose()?;
            }
            "addrspace" => attributes.address_space = self.address_space()?,
            "externally_initialized" => attributes.is_set_from_outside = true,
            "ptx_kernel" => attributes.is_kernel = true,
            "returns_twice" => attributes.returns_twice = true,
            // That section only groups the code that runs once.
            "section" if self.cursor.token.text == ".text.startup" => _ = self.cursor.advance(),
            "unnamed_addr" => attributes.unnamed = true,
            "zeroext" => attributes.extension = Extension::Zero,
            "signext" => attributes.extension = Extension::Sign,
            "noalias" => attributes.noalias = true,
            "align" => attributes.align = Some(self.cursor.alignment()?),
            "byval" => attributes.byval = Some(self.type_argument()?),
            "sret" => attributes.sret = self.type_argument().map(|_| true)?,
            "noinline" => attributes.inlining = Some(Inlining::Never),
            "alwaysinline" => attributes.inlining = Some(Inlining::Always),
            "willreturn" => attributes.will_return = true,
            "memory" if self.cursor.is(b'(') => {
                attributes.memory = match self.cursor.skip_brackets()? {
                    "(none)" => Memory::Untouched,
                    accesses if accesses.contains("write") => Memory::Written,
                    _ => Memory::OnlyRead,
                }
            }
            word if !is_hint(word) => return refuse(token),
            _ if self.cursor.is(b'(') => _ = self.cursor.skip_brackets()?,
            _ => {}
        }
        Ok(())
    }

    fn type_argument(&mut self) -> Imported<Ty> {
        self.cursor.expect(b'(')?;
        let ty = self.ty()?;
        self.cursor.expect(b')').map(|()| ty)
    }

    fn quoted_attribute(&mut self) -> Imported<()> {
        let key = self.cursor.advance();
        if self.cursor.eat(b'=') {
            self.cursor.take(Kind::Text, "the attribute's value")?;
        }
        if is_quoted_hint(key.text) { Ok(()) } else { refuse(key) }
    }

    fn attribute_group(&mut self) -> Imported<Attributes> {
        let Token { text, at, .. } = self.cursor.advance();
        let place = match self.file.attribute_groups.get(text) {
            Some(Lazy::Read(group)) => return Ok(*group),
            Some(Lazy::Unread(place)) => *place,
            Some(Lazy::Refused) => return Err(Refusal::Inherited),
            Some(Lazy::Reading) => return malformed(at, format!("the attribute group `#{text}` contains itself")),
            None => return malformed(at, format!("there is no attribute group `#{text}`")),
        };
        self.file.attribute_groups.insert(text, Lazy::Reading);
        let group = self.elsewhere(place, |reader| {
            let group = reader.attributes()?;
            reader.cursor.expect(b'}').map(|()| group)
        });
        self.file.attribute_groups.insert(text, group.as_ref().map_or(Lazy::Refused, |group| Lazy::Read(*group)));
        // The error points at the use, which shows the function, rather than at the attribute group.
        group.map_err(|refusal| match refusal {
            Refusal::At(_, message) => Refusal::At(at, message),
            inherited => inherited,
        })
    }
}
