//! `Buffer`, through which all elements pass on their way to and from Ruby numbers.

use magnus::prelude::*;
use magnus::{RArray, RClass, Value};
use sgc_driver::Region;
use sgc_element::Scalar;

use super::compounds;
use super::element_type::{Element, decode, encode};
use super::place::{AnyElements, Place, classes};
use crate::convert::{size, wrong_type};
use crate::error::{Error, Result, fail};
use crate::host::runtime;
use crate::ruby::{Define, Obj, raw};
use crate::{Namespaces, scope};

fn create(class: RClass, element: Element, count: Value, pinned: bool) -> Result<Obj<Place>> {
    let bytes = size(count, element.width() as usize, "the size")? * element.width();
    let region = if pinned { Region::pinned(&scope::context()?, bytes) } else { Region::pageable(runtime(), bytes) }?;
    Ok(Obj::of_class(class, Place { region, element: Some(element) }))
}

#[inline(always)]
fn position(buffer: &AnyElements, index: Value) -> Result<u64> {
    match raw::fixnum(index).filter(|&index| (index as u64) < buffer.len()) {
        Some(index) => Ok(index as u64),
        None if magnus::Integer::from_value(index).is_none() => Err(wrong_type(index, "an Integer as the index")),
        None => fail!(Index, "index {index} is outside the buffer's 0...{}", buffer.len()),
    }
}

fn get(buffer: AnyElements, arguments: &[Value]) -> Result<Value> {
    let index = match *arguments {
        [index] if raw::fixnum(index).is_some() || magnus::Integer::from_value(index).is_some() => index,
        _ => return Ok(buffer.place.value().funcall("slice_view", arguments)?),
    };
    let (region, index) = (&buffer.place.region, position(&buffer, index)?);
    match buffer.element {
        Element::Plain(it) => {
            Ok(it.decode(region.with_host_bytes(index * it.width(), it.width(), |slot| sgc_element::load(slot))?))
        }
        Element::Compound(layout) => compounds::get(layout, region, index),
    }
}

fn set(buffer: AnyElements, index: Value, value: Value) -> Result<Value> {
    let (region, index) = (&buffer.place.region, position(&buffer, index)?);
    match buffer.element {
        Element::Plain(it) => {
            let bits = it.encode(value)?;
            region.with_host_bytes(index * it.width(), it.width(), |slot| sgc_element::store(slot, bits))?;
        }
        Element::Compound(layout) => compounds::set(layout, region, index, value)?,
    }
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
fn pack(element: Element, numbers: RArray, first: u64) -> Result<Obj<Place>> {
    let scalar = match element {
        Element::Plain(plain) => plain.scalar,
        Element::Compound(layout) => return Ok(Place::wrap(compounds::pack(layout, numbers, first)?, Some(element))),
    };
    let bytes = numbers.len() as u64 * element.width();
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
fn unpack(buffer: AnyElements, numbers: RArray) -> Result<RArray> {
    let region = &buffer.place.region;
    let scalar = match buffer.element {
        Element::Plain(plain) => plain.scalar,
        Element::Compound(layout) => {
            let append = |index| Ok(numbers.push(compounds::get(layout, region, index)?)?);
            return (0..buffer.len()).try_for_each(append).map(|()| numbers);
        }
    };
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
        class.private(c"native_array_with_room", |elements: AnyElements| {
            elements.place.region.check()?;
            raw::array_with_room(elements.len())
        });
    }
    namespaces.native.function(c"pack", pack).function(c"unpack", unpack);
    Ok(())
}
