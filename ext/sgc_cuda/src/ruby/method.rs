//! Defines methods. Unlike magnus's own, these turn a panic into an error that a program can rescue.

use std::ffi::{CStr, c_int, c_void};
use std::panic::{AssertUnwindSafe, catch_unwind};

use magnus::rb_sys::AsRawValue;
use magnus::value::ReprValue;
use magnus::{IntoValue, RClass, Value};
use rb_sys::VALUE;

use super::{raw, vm};
use crate::convert::FromRuby;
use crate::error::{Error, Result};

/// Runs the body of a callback from Ruby, and raises its error.
#[inline(always)]
pub fn call<R: IntoValue>(body: impl FnOnce() -> Result<R>) -> VALUE {
    let result = catch_unwind(AssertUnwindSafe(|| body().map(|it| it.into_value_with(&vm()).as_raw())));
    match result.unwrap_or_else(|panic| Err(Error::from_panic(panic))) {
        Ok(value) => value,
        Err(error) => raise(error),
    }
}

#[cold]
fn raise(error: Error) -> ! {
    let error = error.into_ruby();
    // SAFETY: only the method's own frames are jumped over, and they hold nothing to drop.
    unsafe { magnus::rb_sys::resume_error(error) }
}

/// Makes the only value of a function's type, which has no size.
#[inline(always)]
fn conjure<F>() -> F {
    const { assert!(size_of::<F>() == 0, "a method cannot capture anything") };
    // SAFETY: the type has no bytes, and a value of it was passed in when the method was defined.
    unsafe { std::mem::zeroed() }
}

/// A function whose parameters come from Ruby. `WITH_SELF` tells whether the first one is the receiver.
pub trait Body<Parameters, const WITH_SELF: bool> {
    const ARITY: c_int;
    fn entry() -> *const c_void;
}

macro_rules! bodies {
    ($($arity:literal: ($($name:ident $type:ident)*))*) => {$(
        impl<F: Fn(S, $($type),*) -> Result<R>, S: FromRuby, $($type: FromRuby,)* R: IntoValue> Body<(S, $($type,)*), true> for F {
            const ARITY: c_int = $arity;
            fn entry() -> *const c_void {
                extern "C" fn entry<F: Fn(S, $($type),*) -> Result<R>, S: FromRuby, $($type: FromRuby,)* R: IntoValue>(
                    this: VALUE, $($name: VALUE),*
                ) -> VALUE {
                    call(|| conjure::<F>()(S::from_ruby(raw::value(this))?, $($type::from_ruby(raw::value($name))?),*))
                }
                entry::<F, S, $($type,)* R> as _
            }
        }

        impl<F: Fn($($type),*) -> Result<R>, $($type: FromRuby,)* R: IntoValue> Body<($($type,)*), false> for F {
            const ARITY: c_int = $arity;
            fn entry() -> *const c_void {
                extern "C" fn entry<F: Fn($($type),*) -> Result<R>, $($type: FromRuby,)* R: IntoValue>(
                    _: VALUE, $($name: VALUE),*
                ) -> VALUE {
                    call(|| conjure::<F>()($($type::from_ruby(raw::value($name))?),*))
                }
                entry::<F, $($type,)* R> as _
            }
        }
    )*};
}

bodies! {
    0: ()
    1: (a A)
    2: (a A b B)
    3: (a A b B c C)
    4: (a A b B c C d D)
    5: (a A b B c C d D e E)
    6: (a A b B c C d D e E g G)
    7: (a A b B c C d D e E g G h H)
    8: (a A b B c C d D e E g G h H i I)
    9: (a A b B c C d D e E g G h H i I j J)
    10: (a A b B c C d D e E g G h H i I j J k K)
}

type AnyFunction = Option<unsafe extern "C" fn() -> VALUE>;

pub trait Define: ReprValue {
    /// An instance method. The body's first parameter is the receiver.
    fn method<P, F: Body<P, true>>(self, name: &CStr, _: F) -> Self {
        define(rb_sys::rb_define_method, self, name, F::entry(), F::ARITY)
    }

    /// The same, for the class's Ruby file alone.
    fn private<P, F: Body<P, true>>(self, name: &CStr, _: F) -> Self {
        define(rb_sys::rb_define_private_method, self, name, F::entry(), F::ARITY)
    }

    /// Where the methods of the class or module itself are defined.
    fn singleton(self) -> RClass {
        // SAFETY: every class and module has a singleton class.
        RClass::from_value(raw::value(unsafe { rb_sys::rb_singleton_class(self.as_raw()) })).expect("it is a class")
    }

    /// A private method of the class or module itself.
    fn private_function<P, F: Body<P, false>>(self, name: &CStr, _: F) -> Self {
        define(rb_sys::rb_define_private_method, self.singleton(), name, F::entry(), F::ARITY);
        self
    }

    /// A method of the class or module itself.
    fn function<P, F: Body<P, false>>(self, name: &CStr, _: F) -> Self {
        define(rb_sys::rb_define_singleton_method, self, name, F::entry(), F::ARITY)
    }

    /// An instance method that takes any number of arguments.
    fn variadic<F: Fn(S, &[Value]) -> Result<R>, S: FromRuby, R: IntoValue>(self, name: &CStr, _: F) -> Self {
        extern "C" fn entry<F: Fn(S, &[Value]) -> Result<R>, S: FromRuby, R: IntoValue>(
            count: c_int,
            values: *const Value,
            this: VALUE,
        ) -> VALUE {
            // SAFETY: Ruby passes `count` live values, which stay on its stack for the call.
            let values = if count > 0 { unsafe { std::slice::from_raw_parts(values, count as usize) } } else { &[] };
            call(|| conjure::<F>()(S::from_ruby(raw::value(this))?, values))
        }
        define(rb_sys::rb_define_method, self, name, entry::<F, S, R> as _, -1)
    }
}

impl Define for RClass {}
impl Define for magnus::RModule {}

fn define<T: ReprValue>(
    how: unsafe extern "C" fn(VALUE, *const std::ffi::c_char, AnyFunction, c_int),
    owner: T,
    name: &CStr,
    entry: *const c_void,
    arity: c_int,
) -> T {
    // SAFETY: Ruby calls the entry with the signature that `arity` stands for, which is the one that it has.
    unsafe { how(owner.as_raw(), name.as_ptr(), std::mem::transmute::<*const c_void, AnyFunction>(entry), arity) };
    owner
}
