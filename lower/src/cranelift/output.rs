//! The object under construction: its symbols, globals and strings.

use super::lines::LineTable;
use crate::emit::Program;
use crate::layout::global_layout;
use crate::reserved::needed_by_runtime;
use cranelift_codegen::ir::Signature;
use cranelift_codegen::isa::OwnedTargetIsa;
use cranelift_module::{DataDescription, DataId, FuncId, FuncOrDataId, Linkage, Module as _, ModuleError};
use cranelift_object::{ObjectBuilder, ObjectModule};
use irc_ir::{Code, Errors, GlobalId, Symbol};
use rustc_hash::FxHashMap;

pub(super) struct Output<'m> {
    pub program: &'m Program<'m>,
    pub module: ObjectModule,
    pub lines: LineTable,
    symbols: FxHashMap<Symbol, FuncOrDataId>,
    formats: FxHashMap<String, DataId>,
}

/// An error that no input should cause.
pub(super) fn failure(error: impl std::fmt::Debug) -> Errors {
    Code::Internal.error(None, format!("Cranelift failed: {error:?}")).into()
}

impl<'m> Output<'m> {
    /// Declares every item, and defines the data.
    pub fn new(isa: OwnedTargetIsa, program: &'m Program<'m>) -> Result<Self, Errors> {
        let mut builder = ObjectBuilder::new(isa, "irc", cranelift_module::default_libcall_names()).map_err(failure)?;
        builder.unwind_info(true);
        let (module, (lines, symbols, formats)) = (ObjectModule::new(builder), Default::default());
        let (mut output, reach) = (Self { program, module, lines, symbols, formats }, &program.reach);
        for symbol in reach.symbols() {
            let id = output.declare(symbol).map_err(failure)?;
            output.symbols.insert(symbol, id);
        }
        for &id in &reach.strings {
            let mut data = DataDescription::new();
            data.define([program.module.string(id), &[0]].concat().into());
            output.define(Symbol::Str(id), &data)?;
        }
        for &id in reach.globals.iter().filter(|&&id| program.module.globals[id].linkage != irc_ir::Linkage::Extern) {
            output.define(Symbol::Global(id), &output.initial_value(id))?;
        }
        Ok(output)
    }

    /// Each call states its own signature, since several `extern`s may share a name.
    fn no_signature(&self) -> Signature {
        self.module.make_signature()
    }

    fn declare(&mut self, symbol: Symbol) -> Result<FuncOrDataId, Box<ModuleError>> {
        let Program { module, options, symbols, .. } = self.program;
        let name = symbols.plain(symbol);
        let linkage = |linkage, is_weak: bool| match linkage {
            irc_ir::Linkage::Extern if is_weak => Linkage::Preemptible,
            irc_ir::Linkage::Extern => Linkage::Import,
            irc_ir::Linkage::Internal => Linkage::Local,
            irc_ir::Linkage::Export if is_weak || options.common_data => Linkage::Preemptible,
            irc_ir::Linkage::Export => Linkage::Export,
        };
        // Of the items that share a name, one says what the symbol is.
        Ok(match symbols.external(&name).map_or(symbol, |external| external.symbol) {
            Symbol::Function(id) => {
                let function = &module.functions[id];
                let own = if self.program.is_visible(id) { irc_ir::Linkage::Export } else { function.linkage };
                let (linkage, signature) = (linkage(own, function.attributes.weak), self.no_signature());
                FuncOrDataId::Func(self.module.declare_function(&name, linkage, &signature)?)
            }
            Symbol::Global(id) => {
                let global = &module.globals[id];
                let linkage = linkage(global.linkage, global.weak);
                FuncOrDataId::Data(self.module.declare_data(&name, linkage, !global.constant, global.thread_local)?)
            }
            Symbol::Str(id) => {
                let linkage = if symbols.is_common(id) { Linkage::Preemptible } else { Linkage::Local };
                FuncOrDataId::Data(self.module.declare_data(&name, linkage, false, false)?)
            }
        })
    }

    pub fn id(&self, symbol: Symbol) -> FuncOrDataId {
        self.symbols[&symbol]
    }

    fn define(&mut self, symbol: Symbol, data: &DataDescription) -> Result<(), Errors> {
        let FuncOrDataId::Data(id) = self.id(symbol) else { unreachable!("a definition says what its symbol is") };
        self.module.define_data(id, data).map_err(failure)
    }

    fn initial_value(&self, id: GlobalId) -> DataDescription {
        let (image, layout) = (&self.program.module.globals[id].init, global_layout(self.program.module, id));
        // An empty global takes one byte, so that it has an address of its own.
        let (mut data, size) = (DataDescription::new(), layout.size.max(1) as usize);
        data.set_align(layout.align.into());
        if image.bytes().iter().all(|&byte| byte == 0) && image.addresses().is_empty() {
            data.define_zeroinit(size);
            return data;
        }
        let mut bytes = image.bytes().to_vec();
        bytes.resize(size, 0);
        for &(at, to) in image.addresses() {
            bytes[at as usize..][..8].fill(0);
            // Only data can have an addend, so a function is named as if it were data.
            let target = match self.id(to.symbol) {
                FuncOrDataId::Func(id) => id.into(),
                FuncOrDataId::Data(id) => id.into(),
            };
            let target = data.import_global_value(target);
            data.write_data_addr(at as u32, target, to.offset);
        }
        data.define(bytes.into());
        data
    }

    /// A function of the C library or of the loader, which the module did not ask for by name.
    pub fn import(&mut self, name: &str) -> Result<FuncOrDataId, Errors> {
        if let Some(export) = self.program.symbols.external(name).filter(|external| external.defined) {
            return Err(needed_by_runtime(self.program.module, name, export.loc).into());
        }
        let signature = self.no_signature();
        let declare =
            |module: &mut ObjectModule| module.declare_function(name, Linkage::Import, &signature).map_err(failure);
        self.module.get_name(name).map_or_else(|| declare(&mut self.module).map(FuncOrDataId::Func), Ok)
    }

    /// A format for `printf`.
    pub fn format(&mut self, text: String) -> Result<FuncOrDataId, Errors> {
        if let Some(&id) = self.formats.get(&text) {
            return Ok(FuncOrDataId::Data(id));
        }
        let (id, mut data) =
            (self.module.declare_anonymous_data(false, false).map_err(failure)?, DataDescription::new());
        data.define([text.as_bytes(), &[0]].concat().into());
        self.module.define_data(id, &data).map_err(failure)?;
        self.formats.insert(text, id);
        Ok(FuncOrDataId::Data(id))
    }

    pub fn function(&self, id: irc_ir::FuncId) -> FuncId {
        let FuncOrDataId::Func(id) = self.id(Symbol::Function(id)) else {
            unreachable!("a definition says what its symbol is")
        };
        id
    }

    pub fn finish(self) -> Result<Vec<u8>, Errors> {
        let mut product = self.module.finish();
        self.lines.write(&mut product)?;
        product.emit().map_err(failure)
    }
}
