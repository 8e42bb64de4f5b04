//! Links position-independent ELF objects into the running process, and frees them again.
//!
//! Every back end writes such objects, so code from any of them, or from a disk cache, is loaded in the same way and needs no
//! LLVM. A loaded object is an [`Image`]. It is unmapped once no handle and no other image refers to it.
//!
//! As in a static linker, the first definition of a weak symbol wins. Weak *data* is moved out of its object, and lives as long as
//! the [`Loader`]. A variable therefore outlives the code that happened to define it first.

mod debugger;
mod error;
mod image;
mod link;
mod machine;
mod memory;
mod parse;
mod perf;
mod process;
mod table;
mod thread_local;

pub use error::LoadError;
pub use link::Linking;
pub use parse::mentions;
pub use process::file_of;

use image::{Mapped, Target};
use std::ffi::c_void;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use table::{Definition, Table};

/// A symbol table, and the data that the objects in it share.
#[derive(Clone, Default)]
pub struct Loader(Arc<Mutex<Table>>);

impl Loader {
    fn table(&self) -> MutexGuard<'_, Table> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Gives a symbol its address for the objects that are loaded from now on. Those that are loaded keep what they have.
    pub fn define(&self, name: &str, address: *const c_void) {
        self.table().publish(name, &Definition::of(Target::Address(address.expose_provenance())));
    }

    /// The address of a symbol that was defined, or that a live object exports. That of a thread-local is this thread's.
    pub fn address(&self, name: &str) -> Option<*mut c_void> {
        self.table().find(name).map(|definition| definition.target.address())
    }

    /// A thread-local variable that the objects share.
    pub fn thread_local(&self, name: &str) -> Option<ThreadLocal> {
        let definition = self.table().find(name).filter(|it| matches!(it.target, Target::ThreadLocal { .. }))?;
        Some(ThreadLocal { definition, _loader: self.clone() })
    }

    /// Keeps the object that defines a symbol for as long as the loader lives.
    pub fn keep(&self, name: &str) {
        let mut table = self.table();
        table.find(name).and_then(|definition| definition.owner).into_iter().for_each(|owner| table.keep(owner));
    }

    /// Links an object against the live ones and the process, and runs its constructors. After an error nothing has changed.
    ///
    /// # Safety
    /// The object's constructors, destructors and hooks must be safe to run.
    pub unsafe fn load(&self, object: &[u8], linking: &Linking) -> Result<Image, LoadError> {
        let mapped = link::link(&mut self.table(), object, linking, None)?;
        let image = Image { mapped, loader: self.clone() };
        if image.mapped.is_resident() {
            image.make_resident();
        }
        // SAFETY: the caller vouches for them.
        unsafe { image.mapped.start() };
        Ok(image)
    }
}

/// A loaded object. It keeps alive all that the object refers to.
#[derive(Clone)]
pub struct Image {
    // It is dropped first, since its hooks may use the loader's data.
    mapped: Arc<Mapped>,
    loader: Loader,
}

impl Image {
    /// The address that the object has for a symbol which it exports or imports.
    pub fn address(&self, name: &str) -> Option<*mut c_void> {
        self.mapped.symbols.get(name).map(|target| target.address())
    }

    /// The address of a constant or a variable that the object keeps to itself.
    pub fn local_address(&self, name: &str) -> Option<*mut c_void> {
        self.mapped.local_data.get(name).map(|&address| memory::pointer(address))
    }

    /// Keeps it for as long as its loader lives.
    pub fn keep(&self) {
        self.loader.table().keep(self.mapped.clone());
    }

    /// Keeps it, and its loader, until the process ends.
    pub fn make_resident(&self) {
        std::mem::forget(self.clone());
    }

    /// Loads another compilation of the same code, to which calls of this [replaceable](Linking::is_replaceable) image go from
    /// now on. It has the same addresses for all symbols, and is freed with this one.
    ///
    /// # Safety
    /// The object's functions must behave as this image's do, and it must have no constructors and no private variables.
    pub unsafe fn replace(&self, object: &[u8], linking: &Linking) -> Result<(), LoadError> {
        let successor = link::link(&mut self.loader.table(), object, linking, Some(&self.mapped))?;
        self.mapped.hand_over(successor);
        Ok(())
    }

    /// Whether [`Image::replace`] has succeeded.
    pub fn is_replaced(&self) -> bool {
        self.mapped.is_replaced()
    }

    /// A handle that does not keep it alive.
    pub fn downgrade(&self) -> WeakImage {
        WeakImage(Arc::downgrade(&self.mapped), Arc::downgrade(&self.loader.0))
    }
}

impl std::fmt::Debug for Image {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Image").finish_non_exhaustive()
    }
}

/// An [`Image`] that may have been freed.
pub struct WeakImage(Weak<Mapped>, Weak<Mutex<Table>>);

impl WeakImage {
    /// The image, if it is still alive.
    pub fn upgrade(&self) -> Option<Image> {
        let loader = Loader(self.1.upgrade()?);
        Some(Image { mapped: self.0.upgrade()?, loader })
    }
}

/// A thread-local variable of the loaded objects.
#[derive(Clone)]
pub struct ThreadLocal {
    definition: Definition,
    _loader: Loader,
}

impl ThreadLocal {
    /// The address of this thread's copy.
    pub fn get(&self) -> *mut c_void {
        self.definition.target.address()
    }
}

impl std::fmt::Debug for ThreadLocal {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("ThreadLocal").finish_non_exhaustive()
    }
}
