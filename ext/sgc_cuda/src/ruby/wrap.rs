//! Rust values inside Ruby objects.

use std::cell::Cell;
use std::ffi::CStr;
use std::ops::Deref;

use magnus::prelude::*;
use magnus::rb_sys::AsRawValue;
use magnus::typed_data::{DataType, DataTypeFunctions};
use magnus::{IntoValue, RClass, Ruby, Value, gc};

use super::{Guarded, collector, raw, vm};
use crate::convert::{FromRuby, wrong_type};
use crate::error::Result;

pub trait Wrapped: Sized + 'static {
    /// Whether it holds Ruby values, which `mark` then keeps alive and in place.
    const MARKS: bool = false;

    fn binding() -> &'static Binding;

    fn mark(&self, _: &gc::Marker) {}
}

/// The tie between a Rust type and its Ruby class.
pub struct Binding {
    name: &'static CStr,
    data_type: DataType,
    class: Guarded<Cell<rb_sys::VALUE>>,
}

#[repr(transparent)]
struct Held<T>(T);

// SAFETY: the value is used under the GVL only. Another Ractor's GC may call `free`, which only moves the box.
unsafe impl<T> Send for Held<T> {}

impl<T: Wrapped> DataTypeFunctions for Held<T> {
    fn free(self: Box<Self>) {
        collector::bury(self);
    }

    fn mark(&self, marker: &gc::Marker) {
        self.0.mark(marker);
    }
}

impl Binding {
    pub const fn new<T: Wrapped>(name: &'static CStr) -> Self {
        let builder = DataType::builder::<Held<T>>(name).free_immediately();
        let data_type = if T::MARKS { builder.mark().build() } else { builder.build() };
        Self { name, data_type, class: Guarded(Cell::new(0)) }
    }

    #[inline(always)]
    fn raw_type(&self) -> *const rb_sys::rb_data_type_t {
        // magnus's DataType is a transparent wrapper.
        std::ptr::from_ref(&self.data_type).cast()
    }
}

/// Makes a type wrappable under a class name. Further items go into its `Wrapped` implementation.
macro_rules! wrapped {
    ($type:ty, $name:literal $(, $item:item)*) => {
        impl $crate::ruby::Wrapped for $type {
            #[inline(always)]
            fn binding() -> &'static $crate::ruby::Binding {
                static BINDING: $crate::ruby::Binding = $crate::ruby::Binding::new::<$type>($name);
                &BINDING
            }
            $($item)*
        }
    };
}
pub(crate) use wrapped;

/// A Ruby object that holds a `T`. It derefs through the object, so holding one on the stack keeps both alive.
pub struct Obj<T>(Value, std::marker::PhantomData<*const T>);

impl<T> Clone for Obj<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Obj<T> {}

impl<T: Wrapped> Obj<T> {
    /// Without an allocator, `new`, `allocate`, `dup` and `clone` can make no empty shell and no second owner.
    pub fn define_class_named(under: impl magnus::Module, name: &str) -> Result<RClass, magnus::Error> {
        let class = under.define_class(name, vm().class_object())?;
        class.undef_default_alloc_func();
        vm().gc_register_mark_object(class);
        Ok(class)
    }

    pub fn define_class(under: impl magnus::Module) -> Result<RClass, magnus::Error> {
        let class = Self::define_class_named(under, &T::binding().name.to_string_lossy())?;
        T::binding().class.set(class.as_raw());
        Ok(class)
    }

    /// An instance of the type's class, or an object hidden from Ruby code if it has none.
    #[inline]
    pub fn new(data: T) -> Self {
        Self::wrap(T::binding().class.get(), data)
    }

    #[inline]
    pub fn of_class(class: RClass, data: T) -> Self {
        Self::wrap(class.as_raw(), data)
    }

    #[inline]
    fn wrap(class: rb_sys::VALUE, data: T) -> Self {
        let data = Box::into_raw(Box::new(Held(data)));
        // SAFETY: the pointer is the box that this data type's functions expect.
        let object = unsafe { rb_sys::rb_data_typed_object_wrap(class, data.cast(), T::binding().raw_type()) };
        Self(raw::value(object), std::marker::PhantomData)
    }

    #[inline(always)]
    pub fn cast(value: Value) -> Option<Self> {
        let object = value.as_raw();
        // SAFETY: each test establishes what the next one needs.
        let is_ours = unsafe {
            rb_sys::RB_TYPE(object) == rb_sys::ruby_value_type::RUBY_T_DATA
                && rb_sys::RTYPEDDATA_P(object)
                && rb_sys::RTYPEDDATA_TYPE(object) == T::binding().raw_type()
        };
        is_ours.then_some(Self(value, std::marker::PhantomData))
    }

    #[inline(always)]
    pub fn value(self) -> Value {
        self.0
    }
}

impl<T> Deref for Obj<T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        // SAFETY: the object was made from, or checked to hold, a `Held<T>`, and is alive.
        unsafe { &*rb_sys::RTYPEDDATA_GET_DATA(self.0.as_raw()).cast() }
    }
}

impl<T: Wrapped> FromRuby for Obj<T> {
    #[inline(always)]
    fn from_ruby(value: Value) -> Result<Self> {
        Self::cast(value).ok_or_else(|| wrong_type(value, &format!("a {}", T::binding().name.to_string_lossy())))
    }
}

impl<T> IntoValue for Obj<T> {
    #[inline(always)]
    fn into_value_with(self, _: &Ruby) -> Value {
        self.0
    }
}
