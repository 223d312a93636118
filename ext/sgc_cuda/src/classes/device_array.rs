//! `CUDeviceArray`.

use std::rc::Rc;

use magnus::prelude::*;
use magnus::{Integer, RClass, Range, Symbol, Value};
use sgc_driver::generate::{Interval, Target};
use sgc_driver::{Allocator, Region};
use sgc_element::{Number, Scalar};

use super::compounds;
use super::element_type::{Element, ElementType};
use super::memory_pool::PoolHandle;
use super::place::{AnyElements, Place, classes};
use crate::convert::{FromRuby, describe, size};
use crate::error::{Result, fail};
use crate::ruby::raw::{self, Name};
use crate::ruby::{Define, Obj};
use crate::{Namespaces, scope};

static DEVICE: Name = Name::new(c"device");
static MANAGED: Name = Name::new(c"managed");
static SHAREABLE: Name = Name::new(c"shareable");
static PLAIN: Name = Name::new(c"plain");
static ALLOCATOR: Name = Name::new(c"@allocator");

/// The `memory:` and `allocator:` keywords. Without an allocator, the current stream context's applies.
#[inline(always)]
fn choose_allocator(memory: Value, allocator: Value) -> Result<Allocator> {
    if !DEVICE.is(memory) {
        let (kind, chosen) = match () {
            () if MANAGED.is(memory) => ("managed", Allocator::Managed),
            () if SHAREABLE.is(memory) => ("shareable", Allocator::Shareable),
            () => fail!(Argument, "memory: must be :device, :managed or :shareable, not {}", describe(memory)),
        };
        if !allocator.is_nil() && !PLAIN.is(allocator) {
            fail!(Argument, "{kind} memory cannot come from a pool");
        }
        return Ok(chosen);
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
    Ok(Obj::of_class(class, Place { region: make(&target)?, element: Some(element.into()) }))
}

fn create(class: RClass, element: Element, count: Value, memory: Value, allocator: Value) -> Result<Obj<Place>> {
    let bytes = size(count, element.width() as usize, "the size")? * element.width();
    let (allocator, context) = (choose_allocator(memory, allocator)?, scope::context()?);
    let region = Region::array(&context, bytes, &allocator, scope::stream()?.as_deref())?;
    Ok(Obj::of_class(class, Place { region, element: Some(element) }))
}

fn check_holds_numbers(element: ElementType) -> Result<()> {
    if element.scalar == Scalar::Bool {
        fail!(Type, "an array of :bool holds true and false, not numbers; use fill, from or generate");
    }
    Ok(())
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
    check_holds_numbers(element)?;
    build(class, element, [count, memory, allocator], |target| target.ascending(first, step))
}

#[allow(clippy::too_many_arguments)]
fn random(
    class: RClass,
    element: ElementType,
    count: Value,
    memory: Value,
    allocator: Value,
    range: Range,
    seed: u64,
    sorted: bool,
) -> Result<Obj<Place>> {
    check_holds_numbers(element)?;
    let (from, to) = (Number::from_ruby(range.beg()?)?, Number::from_ruby(range.end()?)?);
    let interval = Interval { from, to, excludes_end: range.excl() };
    build(class, element, [count, memory, allocator], |target| target.random(&interval, seed, sorted))
}

/// An element, as an Array would give it, or else a view.
fn get(array: AnyElements, arguments: &[Value]) -> Result<Value> {
    let (region, width) = (&array.place.region, array.element.width());
    let index = match *arguments {
        [index] if Integer::from_value(index).is_some() => raw::fixnum(index).unwrap_or(i64::MAX),
        _ => return Ok(array.place.value().funcall("slice_view", arguments)?),
    };
    region.check()?;
    let position = if index < 0 { array.len().checked_add_signed(index) } else { Some(index as u64) };
    let Some(position) = position.filter(|&position| position < array.len()) else { return Ok(raw::nil()) };
    match array.element {
        Element::Plain(it) => {
            Ok(it.decode(region.read_scalar(position * width, width, scope::stream()?.as_deref())?))
        }
        Element::Compound(layout) => compounds::get(layout, region, position),
    }
}

fn shortened(array: AnyElements, count: u64) -> Result<Obj<Place>> {
    Ok(Place::wrap(array.place.region.shortened(count.saturating_mul(array.element.width()))?, Some(array.element)))
}

fn is_in_current_context(array: AnyElements) -> Result<bool> {
    let (own, current) = (array.place.region.context(), scope::current()?);
    Ok(own.zip(current).is_some_and(|(own, current)| Rc::ptr_eq(own, current.home())))
}

/// nil stands for the host.
fn device(ordinal: Option<i64>) -> Result<Option<&'static sgc_driver::Device>> {
    Ok(ordinal.map(|it| crate::host::runtime().device(it)).transpose()?)
}

fn prefetch(array: AnyElements, to: Option<i64>) -> Result<()> {
    let region = &array.place.region;
    Ok(region.prefetch(device(to)?, super::memory::current_stream_for(region)?.as_deref())?)
}

pub fn init(namespaces: &Namespaces) -> Result<(), magnus::Error> {
    classes()
        .array
        .variadic(c"[]", get)
        .private(c"native_prefetch", prefetch)
        .private(c"native_advise", |it: AnyElements, advice: u32, about: Option<i64>| {
            Ok(it.place.region.advise(advice, device(about)?)?)
        })
        .singleton()
        .private(c"native_new", create)
        .private(c"native_ascending", ascending)
        .private(c"native_random", random);
    let check_allocator = |allocator: Value| choose_allocator(DEVICE.symbol(), allocator).map(drop);
    namespaces
        .native
        .function(c"check_allocator", check_allocator)
        .function(c"shortened", shortened)
        .function(c"in_current_context?", is_in_current_context);
    Ok(())
}
