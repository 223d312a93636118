//! `CUFunction`.

use magnus::{RArray, Value};
use sgc_driver::{Arguments, Extent, Function, Launch};

use super::bound_function;
use super::launch::{Keywords, intern_keywords, launch};
use super::place::Anywhere;
use crate::Namespaces;
use crate::convert::{Bytes, FromRuby, dimensions, integer, list};
use crate::error::Result;
use crate::ruby::{Define, Obj, raw, wrapped};
use crate::scope::{OldStream, StreamKeyword};

pub type FunctionObj = Obj<Function>;

wrapped!(Function, c"CUFunction");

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
    let grid = [integer(grid_x, "grid x")?, integer(grid_y, "grid y")?, integer(grid_z, "grid z")?];
    let block = [integer(x, "block x")?, integer(y, "block y")?, integer(z, "block z")?];
    let shape = function.shape(&Launch::new(Extent::Blocks { grid, block }, integer(shared, "shared")?))?;
    raw::with_elements(parameters, |values| launch(function, &shape, stream.0.as_deref(), values)).map(|()| function)
}

#[inline(always)]
fn call(function: FunctionObj, arguments: &[Value]) -> Result<FunctionObj> {
    let (keywords, values) = Keywords::split_off(arguments)?;
    let StreamKeyword(stream) = StreamKeyword::from_ruby(keywords.stream())?;
    // Borrowed where it lies: copying a shape that has only just been written stalls the processor.
    match keywords.shape(&function) {
        Ok(ref shape) => launch(function, shape, stream.as_deref(), values).map(|()| function),
        Err(error) => Err(error),
    }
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
    arguments.launch(&function.shape(&Launch::new(extent, integer(shared, "shared")?))?, stream.0.as_deref())?;
    Ok(function)
}

fn occupancy(function: FunctionObj, block: Value, shared: Value) -> Result<(u32, f64)> {
    Ok(function.occupancy(dimensions(block, "block")?, integer(shared, "shared")?)?)
}

pub fn init(namespaces: &Namespaces) -> Result<(), magnus::Error> {
    intern_keywords();
    let class = FunctionObj::define_class(namespaces.cu)?
        .method(c"launch_kernel", launch_kernel)
        .variadic(c"call", call)
        .variadic(c"bind", bound_function::bind)
        .method(c"name", |it: FunctionObj| Ok(it.name().to_owned()))
        .method(c"signature", |it: FunctionObj| Ok(it.signature()))
        .private(c"native_launch", launch_raw)
        .private(c"native_parameter_types", |it: FunctionObj| Ok(it.parameter_types()))
        .private(c"native_identity", |it: FunctionObj| Ok(it.identity()))
        .private(c"native_unloaded?", |it: FunctionObj| Ok(it.is_unloaded()))
        .private(c"native_parameter_count", |it: FunctionObj| Ok(it.parameter_count()))
        .private(c"native_attribute", |it: FunctionObj, attribute: u32| Ok(it.attribute(attribute)?))
        .private(c"native_set_cache_config", |it: FunctionObj, config: u32| Ok(it.set_cache_config(config)?))
        .private(c"native_best_block_size", |it: FunctionObj, shared: Value| {
            Ok(it.best_block_size(integer(shared, "shared")?)?)
        })
        .private(c"native_occupancy", occupancy);
    bound_function::init(class)
}
