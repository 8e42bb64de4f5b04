//! The Rust types that cross into compiled code.

use super::registers::{self, FloatWords};
use irc_ir::{Digest, Layout, Module, Type};
use std::ffi::c_void;

/// A Rust type that compiled code can take or return.
///
/// `bool`, the signed integers and the floats stand for the IR's types of the same name, a raw pointer for a `ptr` or
/// a reference, and `()` for no result. Implement it for a struct to let that stand for a struct of the IR.
///
/// # Safety
/// The type is `#[repr(C)]`, and zeros are a valid value of it.
pub unsafe trait Native: Copy {
    /// The types of a struct's scalars, in order, with those of nested structs and arrays written out. Without them the
    /// engine can check only the struct's size, its alignment, and the registers that it is passed in.
    const FIELDS: Option<&'static [Type]> = None;

    #[doc(hidden)]
    const SCALAR: Option<Type> = None;
}

macro_rules! scalars {
    ($($rust:ty: $ty:ident),*) => {$(
        // SAFETY: C has this type, and its zero.
        unsafe impl Native for $rust {
            const SCALAR: Option<Type> = Some(Type::$ty);
        }
    )*};
}

scalars!((): VOID, bool: BOOL, i8: I8, i16: I16, i32: I32, i64: I64, f32: F32, f64: F64);

// SAFETY: a thin pointer is C's, and may be null.
unsafe impl<T> Native for *const T {
    const SCALAR: Option<Type> = Some(Type::PTR);
}

// SAFETY: the same.
unsafe impl<T> Native for *mut T {
    const SCALAR: Option<Type> = Some(Type::PTR);
}

/// What can be checked of a Rust type.
pub struct Form {
    scalar: Option<Type>,
    layout: Layout,
    fields: Option<&'static [Type]>,
    float_words: fn() -> Option<FloatWords>,
}

impl Form {
    pub(super) fn of<T: Native>() -> Self {
        let layout = Layout { size: size_of::<T>() as u64, align: align_of::<T>() as u32 };
        Self { scalar: T::SCALAR, layout, fields: T::FIELDS, float_words: registers::of_rust::<T> }
    }

    pub(super) fn fits(&self, shape: &Shape) -> bool {
        match (self.scalar, &shape.kind) {
            (Some(scalar), Kind::Scalar(word)) => scalar.word() == Some(word) && self.layout.size == shape.size,
            (None, Kind::Aggregate { align, float_words, scalars }) => {
                self.layout == Layout { size: shape.size, align: *align }
                    && (self.float_words)().is_none_or(|words| words == *float_words)
                    && self.fields.is_none_or(|fields| digest_of(fields) == *scalars)
            }
            _ => false,
        }
    }
}

/// What a Rust type is checked against: the same facts about a type of the IR.
#[derive(serde::Serialize, serde::Deserialize)]
pub(super) struct Shape {
    /// For messages.
    pub text: String,
    size: u64,
    kind: Kind,
}

#[derive(serde::Serialize, serde::Deserialize)]
enum Kind {
    /// The name of its type. Every address is a `ptr`, and every absent result is `void`.
    Scalar(String),
    Aggregate {
        align: u32,
        float_words: FloatWords,
        scalars: Digest,
    },
}

impl Shape {
    pub fn new(module: &Module, ty: Type) -> Self {
        let types = &module.types;
        let plain = |scalar: Type| if types.is_address(scalar) { Type::PTR } else { scalar };
        let named = |scalar: Type| Kind::Scalar(scalar.word().unwrap_or_default().into());
        if !ty.is_value() {
            return Self { text: "()".into(), size: 0, kind: named(Type::VOID) };
        }
        let kind = if types.is_aggregate(ty) {
            let mut scalars = Vec::new();
            types.for_each_scalar(ty, 0, &mut |scalar, _| scalars.push(plain(scalar)));
            Kind::Aggregate {
                align: types.layout(ty).align,
                float_words: registers::of_ir(types, ty),
                scalars: digest_of(&scalars),
            }
        } else {
            named(plain(ty))
        };
        Self { text: module.type_text(ty), size: types.size(ty), kind }
    }
}

/// The handle of a scalar type is the same in every module.
fn digest_of(scalars: &[Type]) -> Digest {
    Digest::of(scalars)
}

/// Copies an argument, given by its position, its address and its size.
type Copier<'a> = &'a mut dyn FnMut(usize, *const u8, usize);

/// Nothing outside can name this, and so nothing outside can implement [`Arguments`].
pub trait Tuple {
    fn forms() -> Vec<Form>;

    fn for_each(&self, copy: Copier);

    /// # Safety
    /// `code` is a C function that takes these arguments and gives `R`, and is safe to call with them.
    unsafe fn pass_to<R>(self, code: *const c_void) -> R;
}

/// A tuple of up to twelve [`Native`] types: `()`, `(i64,)`, `(*mut f32, i64)`.
pub trait Arguments: Tuple {}

macro_rules! tuples {
    ($($name:ident $position:tt)*) => {
        impl<$($name: Native),*> Arguments for ($($name,)*) {}

        impl<$($name: Native),*> Tuple for ($($name,)*) {
            fn forms() -> Vec<Form> {
                vec![$(Form::of::<$name>()),*]
            }

            fn for_each(&self, _copy: Copier) {
                $(_copy($position, (&raw const self.$position).cast(), size_of::<$name>());)*
            }

            unsafe fn pass_to<R>(self, code: *const c_void) -> R {
                // SAFETY: the caller vouches for the signature and for the call.
                unsafe { std::mem::transmute::<*const c_void, unsafe extern "C" fn($($name),*) -> R>(code)($(self.$position),*) }
            }
        }
    };
}

macro_rules! each_length {
    ([$($done:tt)*]) => { tuples!($($done)*); };
    ([$($done:tt)*] $name:ident $position:tt $($rest:tt)*) => {
        tuples!($($done)*);
        each_length!([$($done)* $name $position] $($rest)*);
    };
}

each_length!([] A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7 I 8 J 9 K 10 L 11);
