//! `CUDeviceArray`'s constructors.

use magnus::prelude::*;
use magnus::{RClass, Symbol, Value};
use sgc_driver::generate::{Interval, Target};
use sgc_driver::{Allocator, Number, Region};

use super::element_type::ElementType;
use super::memory_pool::PoolHandle;
use super::place::Place;
use crate::convert::{FromRuby, describe, list, size};
use crate::error::{Result, fail};
use crate::ruby::raw::{self, Name};
use crate::ruby::{Define, Obj};
use crate::{Namespaces, scope};

static DEVICE: Name = Name::new(c"device");
static MANAGED: Name = Name::new(c"managed");
static PLAIN: Name = Name::new(c"plain");
static ALLOCATOR: Name = Name::new(c"@allocator");

/// The `memory:` and `allocator:` keywords. Without an allocator, the current stream context's applies.
#[inline(always)]
fn choose_allocator(memory: Value, allocator: Value) -> Result<Allocator> {
    if !DEVICE.is(memory) {
        if !MANAGED.is(memory) {
            fail!(Argument, "memory: must be :device or :managed, not {}", describe(memory));
        }
        if !allocator.is_nil() && !PLAIN.is(allocator) {
            fail!(Argument, "managed memory cannot come from a pool");
        }
        return Ok(Allocator::Managed);
    }
    let chosen =
        if allocator.is_nil() { scope::owner()?.map_or_else(raw::nil, |it| ALLOCATOR.get(it)) } else { allocator };
    match Obj::<PoolHandle>::cast(chosen) {
        Some(pool) => pool.get().map(Allocator::Pool),
        None if chosen.is_nil() => Ok(Allocator::Default),
        None if PLAIN.is(chosen) => Ok(Allocator::Plain),
        None if Symbol::from_value(chosen).is_some() => fail!(Argument, "{}", not_an_allocator(chosen)),
        None => fail!(Type, "{}", not_an_allocator(chosen)),
    }
}

fn not_an_allocator(value: Value) -> String {
    format!("allocator: must be a CUMemoryPool or :plain, not {}", describe(value))
}

#[inline(always)]
fn build(
    class: RClass,
    element: ElementType,
    [count, memory, allocator]: [Value; 3],
    make: impl FnOnce(&Target) -> sgc_driver::Result<Region>,
) -> Result<Obj<Place>> {
    let (count, allocator) = (size(count, element.scalar.size(), "the size")?, choose_allocator(memory, allocator)?);
    let (context, stream) = (scope::context()?, scope::stream()?);
    let target =
        Target { context: &context, element: element.scalar, count, allocator: &allocator, stream: stream.as_deref() };
    Ok(Obj::of_class(class, Place { region: make(&target)?, element: Some(element) }))
}

fn create(class: RClass, element: ElementType, count: Value, memory: Value, allocator: Value) -> Result<Obj<Place>> {
    build(class, element, [count, memory, allocator], |it| {
        Region::array(it.context, it.count * element.width(), it.allocator, it.stream)
    })
}

fn ascending(
    class: RClass,
    element: ElementType,
    count: Value,
    memory: Value,
    allocator: Value,
    first: Number,
    step: Number,
) -> Result<Obj<Place>> {
    build(class, element, [count, memory, allocator], |target| target.ascending(first, step))
}

/// The first and last value of a range, whether it excludes the last, the seed, and whether to sort.
struct Draw(Interval, u64, bool);

impl FromRuby for Draw {
    fn from_ruby(value: Value) -> Result<Self> {
        let parts = magnus::RArray::from_ruby(value)?;
        let ends = list(raw::element(parts, 0), Number::from_ruby)?;
        let [from, to] = ends[..] else { fail!(Argument, "a range has two ends") };
        let interval = Interval { from, to, excludes_end: raw::element(parts, 1).to_bool() };
        Ok(Self(interval, u64::from_ruby(raw::element(parts, 2))?, raw::element(parts, 3).to_bool()))
    }
}

fn random(
    class: RClass,
    element: ElementType,
    count: Value,
    memory: Value,
    allocator: Value,
    draw: Draw,
) -> Result<Obj<Place>> {
    build(class, element, [count, memory, allocator], |target| target.random(&draw.0, draw.1, draw.2))
}

pub fn init(namespaces: &Namespaces) -> Result<(), magnus::Error> {
    namespaces
        .native
        .function(c"array_new", create)
        .function(c"array_ascending", ascending)
        .function(c"array_random", random)
        .function(c"check_allocator", |allocator: Value| choose_allocator(DEVICE.symbol(), allocator).map(drop));
    Ok(())
}
