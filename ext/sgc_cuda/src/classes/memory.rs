//! `CUMemory`'s copies and fills, and those of buffers and arrays.

use std::rc::Rc;

use magnus::prelude::*;
use magnus::{RString, Value};
use sgc_driver::{Region, Stream, Transfer, generate, reclaim};

use super::compounds;
use super::element_type::Element;
use super::place::{AnyElements, Anywhere, Place};
use crate::convert::{FromRuby, describe, integer};
use crate::error::{Result, fail};
use crate::ruby::raw::Name;
use crate::ruby::{Define, Obj, lease, release_garbage, vm};
use crate::scope::{OldStream, StreamKeyword};
use crate::{Namespaces, scope};

static HOST: Name = Name::new(c"host");
static DEVICE: Name = Name::new(c"device");

fn transfer(queued: bool) -> Transfer {
    if queued { Transfer::Queued } else { Transfer::Finished }
}

/// `side` is `:host`, `:device`, or nil for either. Managed memory is on both.
fn check_side(value: Value, region: &Region, side: Value, role: &str) -> Result<()> {
    if !region.is_managed() && if region.is_host() { DEVICE.is(side) } else { HOST.is(side) } {
        fail!(Type, "the {role} must be {side} memory, not {}", describe(value));
    }
    Ok(())
}

fn with_source<T>(source: Value, copy: impl FnOnce(&Region) -> Result<T>) -> Result<T> {
    match RString::from_value(source) {
        Some(string) => lease::read_string(string, copy),
        None => copy(&Anywhere::from_ruby(source)?.0.region),
    }
}

fn memcpy(
    to: Anywhere,
    from: Value,
    bytes: Value,
    stream: OldStream,
    queued: bool,
    to_side: Value,
    from_side: Value,
) -> Result<()> {
    let (bytes, target) = (integer(bytes, "nbytes")?, &to.0.region);
    check_side(to.0.value(), target, to_side, "destination")?;
    with_source(from, |source| {
        check_side(from, source, from_side, "source")?;
        Ok(target.copy_from(source, bytes, stream.0.as_deref(), transfer(queued))?)
    })
}

/// Copies `bytes` bytes to `skip` bytes into a buffer or an array.
fn write(to: AnyElements, skip: u64, from: Value, bytes: u64, stream: StreamKeyword) -> Result<()> {
    let target = to.place.region.view(skip, bytes)?;
    with_source(from, |source| Ok(target.copy_from(source, bytes, stream.0.as_deref(), Transfer::Queued)?))
}

/// Where `count` elements from index `at` start, if they fit.
#[inline]
fn room(target: &AnyElements, at: Value, count: u64) -> Result<u64> {
    target.place.region.check()?;
    let (at, size) = (integer::<u64>(at, "at:")?, target.len());
    if at.checked_add(count).is_none_or(|end| end > size) {
        let width = u128::from(target.element.width());
        let (bytes, room) = (u128::from(count) * width, u128::from(size.saturating_sub(at)) * width);
        fail!(
            code::INVALID_VALUE,
            "{count} elements ({bytes} bytes) at index {at} are out of bounds: of {size} elements, {room} bytes are left there"
        );
    }
    Ok(at * target.element.width())
}

/// Writes a String of whole elements, a buffer or an array of the same type, all of which need no preparing in Ruby.
/// It answers false for anything else.
fn write_packed(to: AnyElements, at: Value, from: Value, stream: StreamKeyword) -> Result<bool> {
    let alike = |place: &Obj<Place>| place.element.is_some_and(|element| element.is_same(to.element));
    let bytes = match RString::from_value(from) {
        Some(string) => Some(string.len() as u64).filter(|bytes| bytes % to.element.width() == 0),
        None => Obj::cast(from).filter(alike).map(|place| place.region.remaining()),
    };
    let Some(bytes) = bytes else { return Ok(false) };
    write(to, room(&to, at, bytes / to.element.width())?, from, bytes, stream).map(|()| true)
}

fn read_into_string(from: AnyElements, string: RString, stream: StreamKeyword) -> Result<RString> {
    let (source, bytes) = (&from.place.region, from.place.region.remaining());
    source.check()?;
    lease::write_string(string, bytes as usize, |it| {
        Ok(it.copy_from(source, bytes, stream.0.as_deref(), Transfer::Finished)?)
    })?;
    Ok(string)
}

/// The current stream, if it is of the memory's own context: no other is sure to reach it.
pub fn current_stream_for(region: &Region) -> Result<Option<Rc<Stream>>> {
    Ok(scope::stream()?.filter(|stream| region.context().is_some_and(|own| Rc::ptr_eq(own, stream.context()))))
}

fn memset(to: Anywhere, byte: Value, bytes: Value, stream: Value, queued: bool) -> Result<()> {
    let (byte, bytes) = (integer::<u8>(byte, "the byte")?, integer(bytes, "nbytes")?);
    let stream = if stream.is_nil() { current_stream_for(&to.0.region)? } else { OldStream::from_ruby(stream)?.0 };
    Ok(to.0.region.fill(byte.into(), 1, bytes, stream.as_deref(), transfer(queued))?)
}

fn fill(target: AnyElements, value: Value) -> Result<Value> {
    let region = &target.place.region;
    match target.element {
        Element::Plain(it) => {
            generate::fill(region, it.encode(value)?, it.scalar.size(), current_stream_for(region)?.as_deref())?
        }
        Element::Compound(layout) => compounds::fill(layout, region, value)?,
    }
    Ok(target.place.value())
}

/// Yields a `MemoryPointer` that is valid for the block, its size, its format and its shape.
fn with_memory_view(object: Value) -> Result<Value> {
    lease::read_memory_view(object, |region, format, shape| {
        Ok(vm().yield_values((Place::wrap(region.offset(0)?, None), region.remaining(), format, shape))?)
    })
}

fn check_element(element: Element, value: Value) -> Result<()> {
    match element {
        Element::Plain(plain) => plain.encode(value).map(drop),
        Element::Compound(layout) => compounds::encode(layout, value).map(drop),
    }
}

fn info() -> Result<(usize, usize)> {
    let context = scope::context()?;
    release_garbage()?;
    Ok(reclaim::memory_info(&context)?)
}

pub fn init(namespaces: &Namespaces) -> Result<(), magnus::Error> {
    for class in [super::place::classes().buffer, super::place::classes().array] {
        class
            .method(c"fill", fill)
            .private(c"native_write_packed", write_packed)
            .private(c"native_check_room", |to: AnyElements, at: Value, count: u64, _: StreamKeyword| {
                room(&to, at, count)
            })
            .private(c"native_read_into_string", read_into_string);
    }
    // `CUMemory`'s functions also run as methods of whatever includes it, so they cannot be its private ones.
    namespaces
        .native
        .function(c"memcpy", memcpy)
        .function(c"memset", memset)
        .function(c"check_element", check_element)
        .function(c"mem_info", info)
        .function(c"write", write)
        .function(c"memory_view?", |object: Value| Ok(lease::has_memory_view(object)))
        .function(c"with_memory_view", with_memory_view);
    Ok(())
}
