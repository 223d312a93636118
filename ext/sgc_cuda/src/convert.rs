//! Ruby values to Rust ones. Nothing is coerced, truncated or wrapped, and each error names the value.

use std::time::Duration;

use magnus::prelude::*;
use magnus::{Float, Integer, RArray, RClass, RString, Range, Symbol, Value};
use sgc_driver::Kind;
use sgc_element::Number;

use crate::classes::Scattered;
use crate::error::{Error, Result, fail};
use crate::ruby::{Obj, lease, raw, vm};

pub trait FromRuby: Sized {
    fn from_ruby(value: Value) -> Result<Self>;
}

/// The class of a value, or the value itself if that says more.
#[cold]
pub fn describe(value: Value) -> String {
    let plain = value.is_nil() || raw::fixnum(value).is_some() || Float::from_value(value).is_some();
    if plain || Symbol::from_value(value).is_some() || !value.to_bool() || raw::same(value, vm().qtrue().as_value()) {
        return value.inspect();
    }
    if Obj::<Scattered>::cast(value).is_some() {
        return "a CUTensor whose elements lie apart (its #contiguous makes a copy that would do)".into();
    }
    // SAFETY: the name is copied before any Ruby code can run.
    format!("an instance of {}", unsafe { value.classname() })
}

/// A Symbol or an Integer for a message. Showing it runs no Ruby code, so the driver crate may do that at any time.
pub struct Described(pub Value);

impl std::fmt::Display for Described {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match Symbol::from_value(self.0) {
            Some(symbol) => f.write_str(&symbol.name().unwrap_or_default()),
            None => raw::fixnum(self.0).unwrap_or_default().fmt(f),
        }
    }
}

#[cold]
pub fn wrong_type(value: Value, expected: &str) -> Error {
    sgc_driver::Error::new(Kind::Type, format!("expected {expected}, not {}", describe(value))).into()
}

pub trait Bounded: TryFrom<i64> + TryFrom<i128> {
    const RANGE: (i128, i128);
}

macro_rules! integers {
    ($($type:ty)*) => {$(
        impl Bounded for $type {
            const RANGE: (i128, i128) = (<$type>::MIN as i128, <$type>::MAX as i128);
        }

        impl FromRuby for $type {
            #[inline(always)]
            fn from_ruby(value: Value) -> Result<Self> {
                integer(value, "the number")
            }
        }
    )*};
}

integers!(i32 u32 i64 u64 u8 usize);

#[inline(always)]
pub fn integer<T: Bounded>(value: Value, what: &str) -> Result<T> {
    raw::fixnum(value).and_then(|number| T::try_from(number).ok()).map_or_else(|| large_integer(value, what), Ok)
}

#[cold]
fn large_integer<T: Bounded>(value: Value, what: &str) -> Result<T> {
    let Some(integer) = Integer::from_value(value) else {
        fail!(Type, "{what} must be an Integer, not {}", describe(value))
    };
    match integer.to_i128().ok().and_then(|number| T::try_from(number).ok()) {
        Some(number) => Ok(number),
        None => fail!(Range, "{what} is {integer}; it must be from {} to {}", T::RANGE.0, T::RANGE.1),
    }
}

/// A count of elements of `width` bytes, whose total size is one that memory could have.
#[inline(always)]
pub fn size(value: Value, width: usize, what: &str) -> Result<u64> {
    let count: u64 = integer(value, what)?;
    if count > i64::MAX as u64 / 8 && count > i64::MAX as u64 / width as u64 {
        fail!(Range, "{what} is {count}, more than any memory can hold");
    }
    Ok(count)
}

/// `None` for anything but a real number.
#[inline(always)]
pub fn real(value: Value) -> Result<Option<Number>> {
    if let Some(integer) = raw::fixnum(value) {
        return Ok(Some(Number::Integer(integer.into())));
    }
    raw::flonum(value).map_or_else(|| unusual_real(value), |float| Ok(Some(Number::Float(float))))
}

fn unusual_real(value: Value) -> Result<Option<Number>> {
    if let Some(float) = Float::from_value(value) {
        return Ok(Some(Number::Float(float.to_f64())));
    }
    if let Some(integer) = Integer::from_value(value) {
        return Ok(Some(match integer.to_i128() {
            Ok(exact) => Number::Integer(exact),
            _ => Number::Huge(value.funcall("to_f", ())?),
        }));
    }
    if !value.is_kind_of(vm().class_numeric()) || !value.funcall::<_, _, bool>("real?", ())? {
        return Ok(None);
    }
    let float: f64 = value.funcall("to_f", ())?;
    let overflowed = float.is_infinite() && value.funcall::<_, _, bool>("finite?", ())?;
    Ok(Some(if overflowed { Number::Huge(float) } else { Number::Float(float) }))
}

#[inline(always)]
pub fn from_number(number: Number) -> Value {
    match number {
        Number::Integer(integer) => raw::integer(integer),
        Number::Huge(float) | Number::Float(float) => raw::float(float),
    }
}

impl FromRuby for Number {
    #[inline(always)]
    fn from_ruby(value: Value) -> Result<Self> {
        real(value)?.ok_or_else(|| wrong_type(value, "a real number"))
    }
}

/// Seconds, or nil for no limit.
pub struct Timeout(pub Option<Duration>);

impl FromRuby for Timeout {
    #[inline]
    fn from_ruby(value: Value) -> Result<Self> {
        if value.is_nil() {
            return Ok(Self(None));
        }
        let seconds = real(value)?.ok_or_else(|| wrong_type(value, "a timeout in seconds"))?.to_f64();
        if seconds.is_nan() || seconds < 0.0 {
            fail!(Argument, "the timeout is {seconds}; it must be 0 or more seconds");
        }
        Ok(Self(Duration::try_from_secs_f64(seconds).ok()))
    }
}

impl FromRuby for Value {
    #[inline(always)]
    fn from_ruby(value: Value) -> Result<Self> {
        Ok(value)
    }
}

impl FromRuby for bool {
    #[inline(always)]
    fn from_ruby(value: Value) -> Result<Self> {
        Ok(value.to_bool())
    }
}

impl<T: FromRuby> FromRuby for Option<T> {
    #[inline(always)]
    fn from_ruby(value: Value) -> Result<Self> {
        if value.is_nil() { Ok(None) } else { T::from_ruby(value).map(Some) }
    }
}

macro_rules! built_in {
    ($($type:ident $expected:literal)*) => {$(
        impl FromRuby for $type {
            #[inline(always)]
            fn from_ruby(value: Value) -> Result<Self> {
                Self::from_value(value).ok_or_else(|| wrong_type(value, $expected))
            }
        }
    )*};
}

built_in!(RString "a String" RArray "an Array" RClass "a Class" Range "a Range");

/// A copy of a String's bytes.
pub struct Bytes(pub Vec<u8>);

impl FromRuby for Bytes {
    fn from_ruby(value: Value) -> Result<Self> {
        RString::from_ruby(value).map(|string| Self(lease::peek(string, <[u8]>::to_vec)))
    }
}

/// From a String or a Symbol.
impl FromRuby for String {
    fn from_ruby(value: Value) -> Result<Self> {
        let string = if Symbol::from_value(value).is_some() { value.funcall("name", ())? } else { value };
        match Self::from_utf8(Bytes::from_ruby(string)?.0) {
            Ok(text) => Ok(text),
            Err(_) => fail!(Argument, "{} is not valid UTF-8", string.inspect()),
        }
    }
}

/// Converts each element. The results must hold no Ruby values, which the GC would not see on the heap.
pub fn list<T>(array: Value, convert: impl Fn(Value) -> Result<T>) -> Result<Vec<T>> {
    let array = RArray::from_ruby(array)?;
    (0..array.len()).map(|index| convert(raw::element(array, index))).collect()
}

/// An Integer, or an Array of one to three, padded with ones.
#[inline(always)]
pub fn dimensions<T: Bounded + Copy + From<u8>>(value: Value, what: &str) -> Result<[T; 3]> {
    match RArray::from_value(value) {
        Some(array) => listed_dimensions(array, what),
        None => Ok([integer(value, what)?, T::from(1), T::from(1)]),
    }
}

#[inline(never)]
fn listed_dimensions<T: Bounded + Copy + From<u8>>(array: RArray, what: &str) -> Result<[T; 3]> {
    let mut sizes = [T::from(1); 3];
    if !(1..=3).contains(&array.len()) {
        fail!(Argument, "{what} has {} dimensions; it must have 1 to 3", array.len());
    }
    for (axis, size) in sizes.iter_mut().enumerate().take(array.len()) {
        *size = integer(raw::element(array, axis), what)?;
    }
    Ok(sizes)
}
