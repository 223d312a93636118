//! `Buffer`, through which all elements pass on their way to and from Ruby numbers.

use magnus::prelude::*;
use magnus::{RArray, RClass, Value};
use sgc_driver::Region;
use sgc_element::Scalar;

use super::element_type::{ElementType, decode, encode};
use super::place::{Elements, Place, classes};
use crate::convert::{size, wrong_type};
use crate::error::{Error, Result, fail};
use crate::host::runtime;
use crate::ruby::{Define, Obj, raw};
use crate::{Namespaces, scope};

fn create(class: RClass, element: ElementType, count: Value, pinned: bool) -> Result<Obj<Place>> {
    let bytes = size(count, element.scalar.size(), "the size")? * element.width();
    let region = if pinned { Region::pinned(&scope::context()?, bytes) } else { Region::pageable(runtime(), bytes) }?;
    Ok(Obj::of_class(class, Place { region, element: Some(element) }))
}

/// Where an element starts.
#[inline(always)]
fn position(buffer: &Elements, index: Value) -> Result<u64> {
    match raw::fixnum(index).filter(|&index| (index as u64) < buffer.len()) {
        Some(index) => Ok(index as u64 * buffer.element.width()),
        None if magnus::Integer::from_value(index).is_none() => Err(wrong_type(index, "an Integer as the index")),
        None => fail!(Index, "index {index} is outside the buffer's 0...{}", buffer.len()),
    }
}

fn get(buffer: Elements, arguments: &[Value]) -> Result<Value> {
    let index = match *arguments {
        [index] if raw::fixnum(index).is_some() || magnus::Integer::from_value(index).is_some() => index,
        _ => return Ok(buffer.place.value().funcall("slice_view", arguments)?),
    };
    let bits = buffer
        .place
        .region
        .with_host_bytes(position(&buffer, index)?, buffer.element.width(), |it| sgc_element::load(it))?;
    Ok(buffer.element.decode(bits))
}

fn set(buffer: Elements, index: Value, value: Value) -> Result<Value> {
    let (skip, bits) = (position(&buffer, index)?, buffer.element.encode(value)?);
    buffer.place.region.with_host_bytes(skip, buffer.element.width(), |it| sgc_element::store(it, bits))?;
    Ok(value)
}

/// Runs `$body` with `$scalar` as a constant, so that each type gets a loop of its own.
macro_rules! specialised {
    ($scalar:ident, $body:expr) => {
        specialised!($scalar, $body, Int32 Int64 UInt8 UInt32 Float Double)
    };
    ($scalar:ident, $body:expr, $($common:ident)*) => {
        match $scalar {
            $(Scalar::$common => {
                let $scalar = Scalar::$common;
                $body
            })*
            _ => $body,
        }
    };
}

/// A new buffer of these numbers. `first` is the index of the first one, for errors.
fn pack(element: ElementType, numbers: RArray, first: u64) -> Result<Obj<Place>> {
    let (scalar, bytes) = (element.scalar, numbers.len() as u64 * element.width());
    let region = Region::pageable(runtime(), bytes)?;
    // Converting may run Ruby code, which is safe here: nothing else knows this region yet.
    region.with_host_bytes(0, bytes, |packed| specialised!(scalar, encode_all(scalar, numbers, packed, first)))??;
    Ok(Place::wrap(region, Some(element)))
}

#[inline(always)]
fn encode_all(scalar: Scalar, numbers: RArray, packed: &mut [u8], first: u64) -> Result<()> {
    for (index, slot) in packed.chunks_exact_mut(scalar.size()).enumerate() {
        match encode(scalar, raw::element(numbers, index)) {
            Ok(bits) => sgc_element::store(slot, bits),
            Err(Error(error)) => {
                return Err(error.reword(|why| format!("element {}: {why}", first + index as u64)).into());
            }
        }
    }
    Ok(())
}

/// Appends a buffer's elements to an Array.
fn unpack(buffer: Elements, numbers: RArray) -> Result<RArray> {
    let (scalar, region) = (buffer.element.scalar, &buffer.place.region);
    region.with_host_bytes(0, region.remaining(), |packed| {
        specialised!(scalar, {
            raw::extend(numbers, packed.chunks_exact(scalar.size()).map(|slot| decode(scalar, sgc_element::load(slot))))
        })
    })??;
    Ok(numbers)
}

pub fn init(namespaces: &Namespaces) -> Result<(), magnus::Error> {
    classes().buffer.variadic(c"[]", get).method(c"[]=", set).singleton().private(c"native_new", create);
    for class in [classes().buffer, classes().array] {
        class.private(c"native_array_with_room", |elements: Elements| {
            elements.place.region.check()?;
            raw::array_with_room(elements.len())
        });
    }
    namespaces.native.function(c"pack", pack).function(c"unpack", unpack);
    Ok(())
}
