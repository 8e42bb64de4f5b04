//! Reading LLVM libraries, and linking them in.

use super::api::{Api, Owned, Ref};
use super::error::LlvmError;
use super::items::{Kind, defined};
use super::reports::{Reports, parse};
use crate::library::{Carrier, Definition, Library};
use rustc_hash::{FxHashMap, FxHashSet};
use std::ffi::{CStr, c_int};
use std::ptr::null_mut;
use std::sync::Arc;

// Values of enumerations in the `llvm-c` headers.
pub(super) const EXTERNAL_LINKAGE: c_int = 0;
const LINK_ONCE_LINKAGE: c_int = 3;
const APPENDING_LINKAGE: c_int = 7;
const INTERNAL_LINKAGE: c_int = 8;
const PRIVATE_LINKAGE: c_int = 9;
const VOID_TYPE: c_int = 0;
const STRUCT_TYPE: c_int = 10;
const ARRAY_TYPE: c_int = 11;

pub(super) fn read(reports: &Reports, name: &str, bytes: &[u8]) -> Result<Library, LlvmError> {
    let api = &*reports.api;
    // SAFETY: the context is new, and is declared before the module, which it so outlives. The reports outlive both.
    unsafe {
        let context = Owned::new((api.LLVMContextCreate)(), api.LLVMContextDispose);
        reports.listen_to(context.raw);
        let module = parse(api, context.raw, bytes)?;
        let triple = CStr::from_ptr((api.LLVMGetTarget)(module.raw)).to_string_lossy();
        let machine = triple.split('-').next().unwrap_or_default().into();
        let visible = defined(api, module.raw, Kind::Functions).filter(|&function| is_visible(api, function));
        let definitions = visible.map(|function| (name_of(api, function), definition(api, module.raw, function)));
        let digest = irc_ir::Digest::of(bytes);
        Ok(Library {
            name: name.into(),
            bytes: bytes.into(),
            digest,
            machine,
            definitions: Arc::new(definitions.collect()),
        })
    }
}

/// Links in what the module needs of the libraries, as its own internal code. Their order does not matter.
///
/// # Safety
/// The module must be live, and belong to the context.
pub(super) unsafe fn link<'l>(
    api: &Api,
    context: Ref,
    module: &Owned,
    libraries: impl Iterator<Item = &'l Library>,
) -> Result<(), String> {
    let mut libraries = Vec::from_iter(libraries);
    libraries.sort_by_key(|library| library.digest);
    libraries.dedup_by_key(|library| library.digest);
    // SAFETY: every handle is live. Linking takes its second module over, whether or not it succeeds.
    unsafe {
        let all = |module| defined(api, module, Kind::Functions).chain(defined(api, module, Kind::Variables));
        let external = |module| all(module).filter(|&item| (api.LLVMGetLinkage)(item) == EXTERNAL_LINKAGE);
        // The libraries are joined first, so that each finds what it needs of any other.
        let (mut joined, mut owners, mut rivals) = (None::<Owned>, FxHashMap::default(), FxHashMap::default());
        for library in libraries {
            let next = parse(api, context, &library.bytes).map_err(|error| error.to_string())?;
            (api.LLVMSetTarget)(next.raw, (api.LLVMGetTarget)(module.raw));
            (api.LLVMSetModuleDataLayout)(next.raw, (api.LLVMGetModuleDataLayout)(module.raw));
            for item in external(next.raw) {
                if let Some(other) = owners.insert(name_of(api, item), &library.name) {
                    rivals.insert(name_of(api, item), [other, &library.name]);
                    (api.LLVMSetLinkage)(item, LINK_ONCE_LINKAGE);
                }
            }
            match &joined {
                None => joined = Some(next),
                Some(joined) if (api.LLVMLinkModules2)(joined.raw, next.release()) == 0 => {}
                Some(_) => return Err(format!("{} cannot be linked with the other libraries", library.name)),
            }
        }
        let Some(joined) = joined else { return Ok(()) };
        let own: FxHashSet<String> = all(module.raw).map(|item| name_of(api, item)).collect();
        // LLVM copies such a definition only if something refers to it.
        external(joined.raw).for_each(|item| (api.LLVMSetLinkage)(item, LINK_ONCE_LINKAGE));
        if (api.LLVMLinkModules2)(module.raw, joined.release()) != 0 {
            return Err("the libraries cannot be linked with the program".into());
        }
        for item in all(module.raw).filter(|&item| is_visible(api, item) && !own.contains(&name_of(api, item))) {
            if let Some((name, [first, second])) = rivals.get_key_value(&name_of(api, item)) {
                return Err(format!("both {first} and {second} define `{name}`, which the program uses"));
            }
            (api.LLVMSetLinkage)(item, INTERNAL_LINKAGE);
        }
    }
    Ok(())
}

/// # Safety
/// `item` must be a live function or variable, here and below.
pub(super) unsafe fn is_visible(api: &Api, item: Ref) -> bool {
    // SAFETY: the caller vouches for the handle.
    ![APPENDING_LINKAGE, INTERNAL_LINKAGE, PRIVATE_LINKAGE].contains(&unsafe { (api.LLVMGetLinkage)(item) })
}

pub(super) unsafe fn name_of(api: &Api, item: Ref) -> String {
    let mut length = 0;
    // SAFETY: LLVM gives the name's bytes with their number, and they are copied at once.
    unsafe {
        let start = (api.LLVMGetValueName2)(item, &mut length).cast::<u8>();
        if length == 0 {
            String::new()
        } else {
            String::from_utf8_lossy(std::slice::from_raw_parts(start, length)).into()
        }
    }
}

unsafe fn definition(api: &Api, module: Ref, function: Ref) -> Definition {
    // SAFETY: the handles are live, and the list has room for the type of each parameter.
    unsafe {
        let signature = (api.LLVMGlobalGetValueType)(function);
        let mut types = vec![null_mut(); (api.LLVMCountParamTypes)(signature) as usize];
        (api.LLVMGetParamTypes)(signature, types.as_mut_ptr());
        let in_memory = |position, word: &'static str| {
            let kind = (api.LLVMGetEnumAttributeKindForName)(word.as_ptr().cast(), word.len());
            let attribute = (api.LLVMGetEnumAttributeAtIndex)(function, position, kind);
            let size = |ty| (api.LLVMABISizeOfType)((api.LLVMGetModuleDataLayout)(module), ty);
            (!attribute.is_null()).then(|| Carrier::Memory(word, size((api.LLVMGetTypeAttributeValue)(attribute))))
        };
        let carrier = |(position, ty)| {
            let pointer = ["byval", "byref", "sret"].into_iter().find_map(|word| in_memory(position, word));
            pointer.unwrap_or_else(|| Carrier::Value(scalars(api, ty)))
        };
        Definition {
            params: (1..).zip(types).map(carrier).collect(),
            result: scalars(api, (api.LLVMGetReturnType)(signature)),
            variadic: (api.LLVMIsFunctionVarArg)(signature) != 0,
        }
    }
}

/// The scalars of an LLVM type. The list is cut off once it is longer than any convention passes as a value.
unsafe fn scalars(api: &Api, ty: Ref) -> Vec<String> {
    const MOST: usize = 1 << 16;
    let (mut words, mut pending) = (Vec::new(), vec![ty]);
    for _ in 0..4 * MOST {
        let Some(ty) = pending.pop() else { break };
        // SAFETY: the type is live, and each question is asked only of the kind of type that has an answer.
        unsafe {
            match (api.LLVMGetTypeKind)(ty) {
                VOID_TYPE => {}
                STRUCT_TYPE => {
                    let fields = (0..(api.LLVMCountStructElementTypes)(ty)).rev();
                    pending.extend(fields.map(|index| (api.LLVMStructGetTypeAtIndex)(ty, index)));
                }
                ARRAY_TYPE => {
                    let length = ((api.LLVMGetArrayLength2)(ty) as usize).min(MOST);
                    pending.extend(std::iter::repeat_n((api.LLVMGetElementType)(ty), length));
                }
                // Calls pass a `bf16` as a `half`.
                _ => words.push(api.take_message((api.LLVMPrintTypeToString)(ty)).replace("bfloat", "half")),
            }
        }
    }
    words
}
