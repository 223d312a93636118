//! `CUFunction`.

use magnus::prelude::*;
use magnus::{RArray, RHash, Value};
use sgc_driver::{Arguments, Extent, Launch, Stream};

use super::arguments::{Kernel, Shape};
use super::place::Anywhere;
use crate::Namespaces;
use crate::convert::{Bytes, FromRuby, describe, dimensions, integer, list};
use crate::error::{Result, fail};
use crate::ruby::raw::{self, Name};
use crate::ruby::{Define, Obj, wrapped};
use crate::scope::{OldStream, StreamKeyword};

type FunctionObj = Obj<Kernel>;

wrapped!(Kernel, c"CUFunction");

static KEYWORDS: [Name; 7] = [
    Name::new(c"grid"),
    Name::new(c"block"),
    Name::new(c"threads"),
    Name::new(c"stream"),
    Name::new(c"shared"),
    Name::new(c"cluster"),
    Name::new(c"cooperative"),
];

#[allow(clippy::too_many_arguments)]
#[inline(always)]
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
    let (shape, stream) = ([grid_x, grid_y, grid_z, x, y, z, shared], stream.0.as_deref());
    let repeated = raw::peek_array(parameters, |values| function.repeat(&shape, stream, values));
    repeated.unwrap_or_else(|| launch_kernel_anew(&function, &shape, stream, parameters)).map(|()| function)
}

#[inline(never)]
fn launch_kernel_anew(kernel: &Kernel, shape: &Shape, stream: Option<&Stream>, parameters: RArray) -> Result<()> {
    let [grid_x, grid_y, grid_z, x, y, z, shared] = *shape;
    let grid = [integer(grid_x, "grid x")?, integer(grid_y, "grid y")?, integer(grid_z, "grid z")?];
    let block = [integer(x, "block x")?, integer(y, "block y")?, integer(z, "block z")?];
    let launch = Launch::new(Extent::Blocks { grid, block }, integer(shared, "shared")?, stream);
    kernel.launch(Some(shape), &launch, parameters.len(), |index| raw::element(parameters, index))
}

/// The values of `KEYWORDS`, nil where absent.
fn keywords(given: RHash) -> Result<[Value; 7]> {
    let (mut values, mut left) = ([raw::nil(); 7], given.len());
    for (slot, name) in values.iter_mut().zip(&KEYWORDS) {
        name.look_up(given).inspect(|&value| (*slot, left) = (value, left - 1));
    }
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
    match split.and_then(|(&last, rest)| Some((RHash::from_value(last)?, rest))) {
        Some((hash, rest)) => call_with(function, &keywords(hash)?, rest),
        None => call_with(function, &[raw::nil(); 7], values),
    }
}

/// For `Internal::QuickCall`: the values of `KEYWORDS`, then the arguments, with the function itself for each absent one.
fn call_unpacked(function: FunctionObj, values: &[Value]) -> Result<FunctionObj> {
    let Some((given, padded)) = values.split_first_chunk() else { fail!(Argument, "the keywords' values are missing") };
    let count = padded.iter().rposition(|&value| !raw::same(value, function.value())).map_or(0, |last| last + 1);
    call_with(function, given, &padded[..count])
}

#[inline(always)]
fn call_with(function: FunctionObj, given: &Shape, values: &[Value]) -> Result<FunctionObj> {
    let StreamKeyword(stream) = StreamKeyword::from_ruby(given[3])?;
    // The stream is compared apart. With the function in its place, this is no shape of `launch_kernel` either.
    let mut shape = *given;
    shape[3] = function.value();
    let repeated = function.repeat(&shape, stream.as_deref(), values);
    repeated.unwrap_or_else(|| call_anew(&function, &shape, stream.as_deref(), values)).map(|()| function)
}

#[inline(never)]
fn call_anew(kernel: &Kernel, given: &Shape, stream: Option<&Stream>, values: &[Value]) -> Result<()> {
    let [grid, block, threads, _, shared, cluster, cooperative] = *given;
    let extent = match (grid.is_nil(), threads.is_nil(), optional(block, |it| dimensions(it, "block"))?) {
        (false, true, Some(block)) => Extent::Blocks { grid: dimensions(grid, "grid")?, block },
        (true, false, block) => Extent::Threads { threads: dimensions(threads, "threads")?, block },
        (false, false, _) => fail!(Argument, "give either threads: or grid:, not both"),
        _ => fail!(Argument, "{} needs threads:, or grid: and block:", kernel.function.name()),
    };
    let launch = Launch {
        extent,
        shared: optional(shared, |it| integer(it, "shared"))?.unwrap_or(0),
        stream,
        cluster: optional(cluster, |it| dimensions(it, "cluster"))?,
        cooperative: cooperative.to_bool(),
    };
    // An Array may change between launches.
    let is_fixed = [grid, block, threads].iter().all(|&value| value.is_nil() || raw::fixnum(value).is_some());
    kernel.launch(is_fixed.then_some(given), &launch, values.len(), |index| values[index])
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
    function.forget_last();
    let mut arguments = Arguments::new(&function.function);
    arguments.set_raw(&bytes.0, &regions.iter().collect::<Vec<_>>())?;
    arguments.launch(&Launch::new(extent, integer(shared, "shared")?, stream.0.as_deref()))?;
    Ok(function)
}

pub fn init(namespaces: &Namespaces) -> Result<(), magnus::Error> {
    let class = FunctionObj::define_class(namespaces.cu)?
        .method(c"launch_kernel", launch_kernel)
        .variadic(c"call", call)
        .variadic(c"call_unpacked", call_unpacked)
        .method(c"name", |it: FunctionObj| Ok(it.function.name().to_owned()))
        .method(c"signature", |it: FunctionObj| Ok(it.function.signature()));
    class.funcall::<_, _, Value>("private", ("call_unpacked",))?;
    namespaces
        .native
        .function(c"call_keywords", || Ok(KEYWORDS.iter().map(|name| name.text().to_string()).collect::<Vec<_>>()))
        .function(c"launch_raw", launch_raw)
        .function(c"function_identity", |it: FunctionObj| Ok(it.function.identity()))
        .function(c"function_unloaded?", |it: FunctionObj| Ok(it.function.is_unloaded()))
        .function(c"parameter_count", |it: FunctionObj| Ok(it.function.parameter_count()))
        .function(c"function_attribute", |it: FunctionObj, attribute: u32| Ok(it.function.attribute(attribute)?))
        .function(c"function_cache_config", |it: FunctionObj, config: u32| Ok(it.function.set_cache_config(config)?))
        .function(c"best_block_size", |it: FunctionObj, shared: Value| {
            Ok(it.function.best_block_size(integer(shared, "shared")?)?)
        })
        .function(c"occupancy", |it: FunctionObj, block: Value, shared: Value| {
            Ok(it.function.occupancy(dimensions(block, "block")?, integer(shared, "shared")?)?)
        });
    Ok(())
}
