//! The part of LLVM's C API that irc calls, found in a shared library at run time.

use libloading::Library;
use std::ffi::{CStr, OsStr, c_char, c_int, c_uint, c_void};
use std::sync::{Mutex, PoisonError};

pub(super) const OLDEST_VERSION: c_uint = 19;

/// Any of LLVM's opaque handles.
pub(super) type Ref = *mut c_void;
/// An `LLVMErrorRef`, which is null on success.
pub(super) type ErrorRef = *mut c_void;
/// An `LLVMBool` that is not zero on failure.
type Failed = c_int;
type Text = *const c_char;
/// Text that the caller must dispose of.
type Message = *mut c_char;

macro_rules! api {
    ($($name:ident($($param:ty),*) $(-> $result:ty)?;)*) => {
        #[allow(non_snake_case)]
        pub(super) struct Api {
            $(pub $name: unsafe extern "C" fn($($param),*) $(-> $result)?,)*
            pub major_version: c_uint,
            /// The back ends that this LLVM has, by LLVM's names for them.
            pub back_ends: Vec<&'static str>,
        }

        impl Api {
            fn bind(library: &Library, major_version: c_uint) -> Result<Self, String> {
                // SAFETY: each type is that of the function's declaration in the `llvm-c` headers.
                unsafe {
                    Ok(Self {
                        $($name: function(library, stringify!($name))?,)*
                        major_version,
                        back_ends: start_back_ends(library),
                    })
                }
            }
        }
    };
}

api! {
    LLVMDisposeMessage(Message);
    LLVMInstallFatalErrorHandler(unsafe extern "C" fn(Text));
    LLVMGetErrorMessage(ErrorRef) -> Message;
    LLVMDisposeErrorMessage(Message);
    LLVMContextCreate() -> Ref;
    LLVMContextDispose(Ref);
    LLVMContextSetDiscardValueNames(Ref, c_int);
    LLVMContextSetDiagnosticHandler(Ref, unsafe extern "C" fn(Ref, *mut c_void), *mut c_void);
    LLVMGetDiagInfoDescription(Ref) -> Message;
    LLVMGetDiagInfoSeverity(Ref) -> c_int;
    LLVMCreateMemoryBufferWithMemoryRangeCopy(Text, usize, Text) -> Ref;
    LLVMGetBufferStart(Ref) -> Text;
    LLVMGetBufferSize(Ref) -> usize;
    LLVMDisposeMemoryBuffer(Ref);
    LLVMParseIRInContext(Ref, Ref, *mut Ref, *mut Message) -> Failed;
    LLVMVerifyModule(Ref, c_int, *mut Message) -> Failed;
    LLVMGetTarget(Ref) -> Text;
    LLVMSetTarget(Ref, Text);
    LLVMDisposeModule(Ref);
    LLVMLinkModules2(Ref, Ref) -> Failed;
    LLVMGetModuleDataLayout(Ref) -> Ref;
    LLVMGetFirstFunction(Ref) -> Ref;
    LLVMGetNextFunction(Ref) -> Ref;
    LLVMGetFirstGlobal(Ref) -> Ref;
    LLVMGetNextGlobal(Ref) -> Ref;
    LLVMGetNamedFunction(Ref, Text) -> Ref;
    LLVMAddGlobalInAddressSpace(Ref, Ref, Text, c_uint) -> Ref;
    LLVMGetPointerAddressSpace(Ref) -> c_uint;
    LLVMTypeOf(Ref) -> Ref;
    LLVMConstInt(Ref, u64, c_int) -> Ref;
    LLVMGetAsString(Ref, *mut usize) -> Text;
    LLVMGetFirstUse(Ref) -> Ref;
    LLVMGetNextUse(Ref) -> Ref;
    LLVMGetUser(Ref) -> Ref;
    LLVMGetNumOperands(Ref) -> c_int;
    LLVMGetOperand(Ref, c_uint) -> Ref;
    LLVMIsAUser(Ref) -> Ref;
    LLVMIsAFunction(Ref) -> Ref;
    LLVMIsAGlobalVariable(Ref) -> Ref;
    LLVMIsAConstantDataArray(Ref) -> Ref;
    LLVMGetAlignment(Ref) -> c_uint;
    LLVMSetAlignment(Ref, c_uint);
    LLVMIsThreadLocal(Ref) -> c_int;
    LLVMSetThreadLocalMode(Ref, c_int);
    LLVMGetNamedMetadataNumOperands(Ref, Text) -> c_uint;
    LLVMGetNamedMetadataOperands(Ref, Text, *mut Ref);
    LLVMGetMDString(Ref, *mut c_uint) -> Text;
    LLVMValueAsMetadata(Ref) -> Ref;
    LLVMReplaceMDNodeOperandWith(Ref, c_uint, Ref);
    LLVMReplaceAllUsesWith(Ref, Ref);
    LLVMIsDeclaration(Ref) -> c_int;
    LLVMGetValueName2(Ref, *mut usize) -> Text;
    LLVMGetLinkage(Ref) -> c_int;
    LLVMSetLinkage(Ref, c_int);
    LLVMGlobalGetValueType(Ref) -> Ref;
    LLVMGetReturnType(Ref) -> Ref;
    LLVMCountParamTypes(Ref) -> c_uint;
    LLVMGetParamTypes(Ref, *mut Ref);
    LLVMIsFunctionVarArg(Ref) -> c_int;
    LLVMGetTypeKind(Ref) -> c_int;
    LLVMCountStructElementTypes(Ref) -> c_uint;
    LLVMStructGetTypeAtIndex(Ref, c_uint) -> Ref;
    LLVMGetElementType(Ref) -> Ref;
    LLVMGetArrayLength2(Ref) -> u64;
    LLVMPrintTypeToString(Ref) -> Message;
    LLVMABISizeOfType(Ref, Ref) -> u64;
    LLVMGetEnumAttributeKindForName(Text, usize) -> c_uint;
    LLVMGetEnumAttributeAtIndex(Ref, c_uint, c_uint) -> Ref;
    LLVMGetStringAttributeAtIndex(Ref, c_uint, Text, c_uint) -> Ref;
    LLVMCreateEnumAttribute(Ref, c_uint, u64) -> Ref;
    LLVMAddAttributeAtIndex(Ref, c_uint, Ref);
    LLVMRemoveEnumAttributeAtIndex(Ref, c_uint, c_uint);
    LLVMGetTypeAttributeValue(Ref) -> Ref;
    LLVMGetTargetFromTriple(Text, *mut Ref, *mut Message) -> Failed;
    LLVMCreateTargetMachine(Ref, Text, Text, Text, c_int, c_int, c_int) -> Ref;
    LLVMDisposeTargetMachine(Ref);
    LLVMCreateTargetDataLayout(Ref) -> Ref;
    LLVMSetModuleDataLayout(Ref, Ref);
    LLVMDisposeTargetData(Ref);
    LLVMTargetMachineEmitToMemoryBuffer(Ref, Ref, c_int, *mut Message, *mut Ref) -> Failed;
    LLVMCreatePassBuilderOptions() -> Ref;
    LLVMDisposePassBuilderOptions(Ref);
    LLVMRunPasses(Ref, Text, Ref, Ref) -> ErrorRef;
}

/// # Safety
/// `F` must be the type of a pointer to that function, which must not be called once the library is unloaded.
unsafe fn function<F: Copy>(library: &Library, name: &str) -> Result<F, String> {
    // SAFETY: the caller vouches for the type.
    unsafe { library.get::<F>(name) }.map(|symbol| *symbol).map_err(|_| format!("it has no `{name}`"))
}

fn start_back_ends(library: &Library) -> Vec<&'static str> {
    /// LLVM's registry of targets belongs to the process, and has no lock of its own.
    static REGISTRY: Mutex<()> = Mutex::new(());
    let _guard = REGISTRY.lock().unwrap_or_else(PoisonError::into_inner);
    let initialize = |part: &str| {
        // SAFETY: these take and return nothing, and may be called again and again.
        unsafe {
            function::<unsafe extern "C" fn()>(library, &format!("LLVMInitialize{part}")).map(|run| run()).is_ok()
        }
    };
    let start = |back_end: &&str| {
        ["TargetInfo", "Target", "TargetMC", "AsmPrinter"].iter().all(|part| initialize(&format!("{back_end}{part}")))
    };
    let back_ends: Vec<_> = ["X86", "AArch64", "NVPTX", "AMDGPU", "VE"].into_iter().filter(start).collect();
    // The `cpu` device switches stacks in inline assembly.
    ["X86AsmParser", "AArch64AsmParser"].into_iter().for_each(|part| _ = initialize(part));
    back_ends
}

impl Api {
    /// Loads a library permanently, or says why it is not usable.
    pub fn open(path: &OsStr) -> Result<Self, String> {
        // SAFETY: loading runs the library's initializers. It is named as LLVM, whose own are sound.
        let library = unsafe { Library::new(path) }
            .map_err(|error| std::error::Error::source(&error).map_or(error.to_string(), ToString::to_string))?;
        // LLVM starts threads and registers exit handlers, so it can never be unloaded.
        let library = std::mem::ManuallyDrop::new(library);
        let [mut major, mut minor, mut patch] = [0; 3];
        // SAFETY: this is the function's declaration, and it only writes the three numbers.
        unsafe {
            type GetVersion = unsafe extern "C" fn(*mut c_uint, *mut c_uint, *mut c_uint);
            if let Ok(get_version) = function::<GetVersion>(&library, "LLVMGetVersion") {
                get_version(&mut major, &mut minor, &mut patch);
            }
        }
        if major < OLDEST_VERSION {
            return Err(format!("it is not LLVM {OLDEST_VERSION} or later"));
        }
        Self::bind(&library, major)
    }

    /// # Safety
    /// `message` is null, or came from LLVM to be disposed of with `LLVMDisposeMessage`.
    pub unsafe fn take_message(&self, message: Message) -> String {
        if message.is_null() {
            return String::new();
        }
        // SAFETY: it is a C string, and is not used again.
        unsafe {
            let text = CStr::from_ptr(message).to_string_lossy().trim_end().to_owned();
            (self.LLVMDisposeMessage)(message);
            text
        }
    }

    /// # Safety
    /// `error` came from LLVM, and has not been consumed.
    pub unsafe fn check(&self, error: ErrorRef) -> Result<(), String> {
        if error.is_null() {
            return Ok(());
        }
        // SAFETY: asking for the message consumes the error, and gives a C string that is disposed of once.
        unsafe {
            let message = (self.LLVMGetErrorMessage)(error);
            let text = CStr::from_ptr(message).to_string_lossy().into_owned();
            (self.LLVMDisposeErrorMessage)(message);
            Err(text)
        }
    }
}

/// A handle that is disposed of when dropped.
pub(super) struct Owned {
    pub raw: Ref,
    dispose: unsafe extern "C" fn(Ref),
}

impl Owned {
    /// # Safety
    /// `dispose` must be what frees `raw`, and still be safe to call on it when this is dropped.
    pub unsafe fn new(raw: Ref, dispose: unsafe extern "C" fn(Ref)) -> Self {
        Self { raw, dispose }
    }

    /// Gives up ownership, for a call that takes the handle over.
    pub fn release(self) -> Ref {
        std::mem::ManuallyDrop::new(self).raw
    }
}

impl Drop for Owned {
    fn drop(&mut self) {
        // SAFETY: whoever made this vouched for it.
        unsafe { (self.dispose)(self.raw) }
    }
}
