//! The module as front ends see it: a value that they pass from one step to the next, but cannot look inside.

/// A whole program or a library, with host and device code together.
///
/// It comes from `parse`, `import` or `Program::module`, and `optimize` makes a new one. To see what is in it, `print` it.
#[derive(Clone, Debug)]
#[repr(transparent)]
pub struct Module(crate::Module);

impl Module {
    /// Whether it defines `@main`, and so is a program rather than a library.
    pub fn has_main(&self) -> bool {
        self.0.main().is_some()
    }

    /// Whether it has a kernel, or a function that is exported from the device.
    pub fn has_device_code(&self) -> bool {
        self.0.functions.values().any(|function| function.kernel || function.device)
    }

    /// The name of each function, without its `@`. Before optimizing, the methods of one function share a name.
    pub fn function_names(&self) -> impl Iterator<Item = &str> {
        self.0.functions.values().map(|function| &self.0.names[function.name])
    }

    /// Whether it has a function of this name, or an instance or a copy of one.
    pub fn has_function(&self, name: &str) -> bool {
        self.0.functions.keys().any(|id| self.0.is_named(id, name))
    }

    /// The name of the function that the text form writes as `written`, with its `@` and any quotes.
    pub fn function_written_as(&self, written: &str) -> Option<&str> {
        let function = self.0.functions.values().find(|function| self.0.names.item(function.name) == written)?;
        Some(&self.0.names[function.name])
    }
}

/// Gives irc's own crates access to what is inside a [`Module`]. The `irc` crate does not export it.
pub trait Opaque: Sized {
    /// Hides a module.
    fn wrap(module: crate::Module) -> Self;
    /// Hides a module that is borrowed.
    fn wrap_ref(module: &crate::Module) -> &Self;
    /// The module itself.
    fn inner(&self) -> &crate::Module;
}

impl Opaque for Module {
    fn wrap(module: crate::Module) -> Self {
        Self(module)
    }

    fn wrap_ref(module: &crate::Module) -> &Self {
        // SAFETY: `Self` is a transparent wrapper of that type.
        unsafe { &*std::ptr::from_ref(module).cast() }
    }

    fn inner(&self) -> &crate::Module {
        &self.0
    }
}
