//! `CUFunction` and `CUScalar`. Both launch methods are wholly native: a Ruby wrapper would cost a tenth of a launch.

use magnus::prelude::*;
use magnus::{RArray, RClass, RHash, RString, Value};
use sgc_driver::{Argument, Arguments, Extent, Function, Launch, Number, scalar};
use smallvec::SmallVec;

use super::element_type::ElementType;
use super::place::{Anywhere, Place};
use crate::Namespaces;
use crate::convert::{Bytes, FromRuby, describe, dimensions, from_number, integer, list, real};
use crate::error::{Result, fail};
use crate::ruby::raw::{self, Name};
use crate::ruby::{Define, Obj, lease, vm, wrapped};
use crate::scope::{OldStream, StreamKeyword};

type FunctionObj = Obj<Function>;

wrapped!(Function, c"CUFunction");

struct Exact(ElementType, u64);

wrapped!(Exact, c"CUScalar");

static KEYWORDS: [Name; 7] = [
    Name::new(c"grid"),
    Name::new(c"block"),
    Name::new(c"threads"),
    Name::new(c"stream"),
    Name::new(c"shared"),
    Name::new(c"cluster"),
    Name::new(c"cooperative"),
];

#[inline(always)]
fn push_quickly(arguments: &mut Arguments, value: Value) -> bool {
    if let Some(integer) = raw::fixnum(value) {
        arguments.push_integer_quickly(integer) || arguments.push_float_quickly(integer as f64)
    } else if let Some(float) = raw::flonum(value) {
        arguments.push_float_quickly(float)
    } else {
        Obj::<Place>::cast(value).is_some_and(|place| arguments.push_memory_quickly(&place.region, place.scalar()))
    }
}

#[inline(never)]
fn push(arguments: &mut Arguments, value: Value) -> Result<()> {
    let pushed = if let Some(place) = Obj::<Place>::cast(value) {
        arguments.push(&Argument::Memory(&place.region, place.scalar()))
    } else if let Some(number) = real(value)? {
        arguments.push(&Argument::Number(number))
    } else if value.is_nil() {
        arguments.push(&Argument::Null)
    } else if !value.to_bool() || raw::same(value, vm().qtrue().as_value()) {
        arguments.push(&Argument::Bool(value.to_bool()))
    } else if let Some(exact) = Obj::<Exact>::cast(value) {
        arguments.push(&Argument::Exact(exact.0.scalar, exact.1))
    } else if let Some(string) = RString::from_value(value) {
        lease::peek(string, |bytes| arguments.push(&Argument::Bytes(bytes)))
    } else if let Some(array) = RArray::from_value(value) {
        match (0..array.len())
            .map(|index| real(raw::element(array, index)))
            .collect::<Result<Option<SmallVec<[Number; 4]>>>>()?
        {
            Some(lanes) => arguments.push(&Argument::Lanes(&lanes)),
            None => arguments.push(&Argument::Unusable("an Array that holds more than numbers")),
        }
    } else {
        arguments.push(&Argument::Unusable(&describe(value)))
    };
    Ok(pushed?)
}

#[inline(always)]
fn launch(
    function: FunctionObj,
    launch: &Launch,
    count: usize,
    argument: impl Fn(usize) -> Value,
) -> Result<FunctionObj> {
    let mut arguments = Arguments::new(&function);
    arguments.expect(count)?;
    for index in 0..count {
        let value = argument(index);
        if !push_quickly(&mut arguments, value) {
            push(&mut arguments, value)?;
        }
    }
    arguments.launch(launch)?;
    Ok(function)
}

#[allow(clippy::too_many_arguments)]
fn launch_kernel(
    function: FunctionObj,
    grid_x: Value,
    grid_y: Value,
    grid_z: Value,
    x: Value,
    y: Value,
    z: Value,
    shared: Value,
    stream: OldStream,
    parameters: RArray,
) -> Result<FunctionObj> {
    let grid = [integer(grid_x, "grid x")?, integer(grid_y, "grid y")?, integer(grid_z, "grid z")?];
    let block = [integer(x, "block x")?, integer(y, "block y")?, integer(z, "block z")?];
    let shape = Launch::new(Extent::Blocks { grid, block }, integer(shared, "shared")?, stream.0.as_deref());
    launch(function, &shape, parameters.len(), |index| raw::element(parameters, index))
}

/// The values of `KEYWORDS`, nil where absent.
#[inline(always)]
fn keywords(given: RHash) -> Result<[Value; 7]> {
    let (mut values, mut left) = ([raw::nil(); 7], given.len());
    let mut look_up = |index: usize| {
        let found = if left == 0 { None } else { KEYWORDS[index].look_up(given) };
        found.inspect(|&value| (values[index], left) = (value, left - 1)).is_some()
    };
    // Each look-up counts, so the likeliest keywords come first and the search stops once all are found.
    let order = if look_up(0) { [1, 3, 4, 5, 6, 2] } else { [2, 3, 1, 4, 5, 6] };
    order.into_iter().for_each(|index| _ = look_up(index));
    if left > 0 {
        let keys: RArray = given.funcall("keys", ())?;
        let unknown =
            (0..keys.len()).map(|it| raw::element(keys, it)).find(|&key| !KEYWORDS.iter().any(|it| it.is(key)));
        let valid: Vec<_> = KEYWORDS.iter().map(|name| format!("{}:", name.text())).collect();
        fail!(
            Argument,
            "unknown keyword: {}; the valid ones are {}",
            describe(unknown.unwrap_or_else(raw::nil)),
            valid.join(" ")
        );
    }
    Ok(values)
}

#[inline(always)]
fn optional<T>(value: Value, convert: impl FnOnce(Value) -> Result<T>) -> Result<Option<T>> {
    if value.is_nil() { Ok(None) } else { convert(value).map(Some) }
}

fn call(function: FunctionObj, values: &[Value]) -> Result<FunctionObj> {
    let split = values.split_last().filter(|_| raw::keywords_given());
    let (given, values) = match split.and_then(|(&last, rest)| Some((RHash::from_value(last)?, rest))) {
        Some((hash, rest)) => (keywords(hash)?, rest),
        None => ([raw::nil(); 7], values),
    };
    let [grid, block, threads, stream, shared, cluster, cooperative] = given;
    let extent = match (grid.is_nil(), threads.is_nil(), optional(block, |it| dimensions(it, "block"))?) {
        (false, true, Some(block)) => Extent::Blocks { grid: dimensions(grid, "grid")?, block },
        (true, false, block) => Extent::Threads { threads: dimensions(threads, "threads")?, block },
        (false, false, _) => fail!(Argument, "give either threads: or grid:, not both"),
        _ => fail!(Argument, "{} needs threads:, or grid: and block:", function.name()),
    };
    let stream = StreamKeyword::from_ruby(stream)?;
    let shape = Launch {
        extent,
        shared: optional(shared, |it| integer(it, "shared"))?.unwrap_or(0),
        stream: stream.0.as_deref(),
        cluster: optional(cluster, |it| dimensions(it, "cluster"))?,
        cooperative: cooperative.to_bool(),
    };
    launch(function, &shape, values.len(), |index| values[index])
}

/// An old-style launch, whose argument bytes the program has laid out.
fn launch_raw(
    function: FunctionObj,
    grid: Value,
    block: Value,
    shared: Value,
    stream: OldStream,
    bytes: Bytes,
    places: Value,
) -> Result<FunctionObj> {
    let extent = Extent::Blocks { grid: dimensions(grid, "grid")?, block: dimensions(block, "block")? };
    let regions = list(places, |place| Ok(Anywhere::from_ruby(place)?.0.region.clone()))?;
    let mut arguments = Arguments::new(&function);
    arguments.set_raw(&bytes.0, &regions.iter().collect::<Vec<_>>())?;
    arguments.launch(&Launch::new(extent, integer(shared, "shared")?, stream.0.as_deref()))?;
    Ok(function)
}

fn new_scalar(class: RClass, element: ElementType, value: Number) -> Result<Obj<Exact>> {
    Ok(Obj::of_class(class, Exact(element, scalar::encode(element.scalar, value)?)))
}

pub fn init(namespaces: &Namespaces) -> Result<(), magnus::Error> {
    FunctionObj::define_class(namespaces.cu)?
        .method(c"launch_kernel", launch_kernel)
        .variadic(c"call", call)
        .method(c"name", |function: FunctionObj| Ok(function.name().to_owned()))
        .method(c"signature", |function: FunctionObj| Ok(function.signature()));
    Obj::<Exact>::define_class(namespaces.cu)?
        .method(c"type", |exact: Obj<Exact>| Ok(exact.0.name.symbol()))
        .method(c"value", |exact: Obj<Exact>| Ok(from_number(scalar::decode(exact.0.scalar, exact.1))));
    namespaces
        .native
        .function(c"scalar_new", new_scalar)
        .function(c"launch_raw", launch_raw)
        .function(c"function_identity", |function: FunctionObj| Ok(function.identity()))
        .function(c"function_unloaded?", |function: FunctionObj| Ok(function.is_unloaded()))
        .function(c"parameter_count", |function: FunctionObj| Ok(function.parameter_count()))
        .function(c"function_attribute", |function: FunctionObj, attribute: u32| Ok(function.attribute(attribute)?))
        .function(c"function_cache_config", |function: FunctionObj, config: u32| Ok(function.set_cache_config(config)?))
        .function(c"best_block_size", |it: FunctionObj, shared: Value| {
            Ok(it.best_block_size(integer(shared, "shared")?)?)
        })
        .function(c"occupancy", |function: FunctionObj, block: Value, shared: Value| {
            Ok(function.occupancy(dimensions(block, "block")?, integer(shared, "shared")?)?)
        });
    Ok(())
}
