//! The one route from Ruby values to a launch, and the keywords that give it a shape.

use magnus::prelude::*;
use magnus::{RArray, RHash, RString, RStruct, Value};
use sgc_driver::{Argument, Arguments, Extent, Function, Launch, Region, Shape, Stream, TensorMap, Texture};
use sgc_element::Number;
use smallvec::SmallVec;

use super::function::FunctionObj;
use super::layout::Layout;
use super::place::Place;
use super::scalar::Exact;
use crate::convert::{describe, dimensions, integer, real};
use crate::error::{Error, Result, fail};
use crate::ruby::raw::{self, Name};
use crate::ruby::{Obj, lease, vm};

/// Converting a value may run Ruby code, so the values must be where that cannot change them.
#[inline(never)]
pub fn launch(function: FunctionObj, shape: &Shape, stream: Option<&Stream>, values: &[Value]) -> Result<()> {
    let mut arguments = Arguments::new(&function);
    arguments.expect(values.len())?;
    for (index, &value) in values.iter().enumerate() {
        let is_taken = if let Some(place) = Obj::<Place>::cast(value) {
            arguments.take_as_it_is(Argument::Memory(&place.region, place.scalar()))
        } else if let Some(integer) = raw::fixnum(value) {
            arguments.take_as_it_is(Argument::Number(Number::Integer(integer.into())))
        } else if let Some(float) = raw::flonum(value) {
            arguments.take_as_it_is(Argument::Number(Number::Float(float)))
        } else if let Some(exact) = Obj::<Exact>::cast(value) {
            arguments.take_as_it_is(exact.argument())
        } else {
            push_if_struct(&mut arguments, value, (function, index))?
        };
        if !is_taken {
            convert(&mut arguments, value)?;
        }
    }
    Ok(arguments.launch(shape, stream)?)
}

#[cold]
fn convert(arguments: &mut Arguments, value: Value) -> Result<()> {
    let pushed = if let Some(place) = Obj::<Place>::cast(value) {
        arguments.push(Argument::Memory(&place.region, place.scalar()))
    } else if let Some(exact) = Obj::<Exact>::cast(value) {
        arguments.push(exact.argument())
    } else if let Some(texture) = Obj::<Texture>::cast(value) {
        arguments.push(texture.argument())
    } else if let Some(map) = Obj::<TensorMap>::cast(value) {
        arguments.push(map.argument())
    } else if value.is_nil() {
        arguments.push(Argument::Null)
    } else if !value.to_bool() || raw::same(value, vm().qtrue().as_value()) {
        arguments.push(Argument::Bool(value.to_bool()))
    } else if let Some(string) = RString::from_value(value) {
        lease::peek(string, |bytes| arguments.push(Argument::Bytes(bytes)))
    } else if let Some(array) = RArray::from_value(value) {
        let lanes = (0..array.len()).map(|index| real(raw::element(array, index)));
        match lanes.collect::<Result<Option<SmallVec<[Number; 4]>>>>()? {
            Some(lanes) => arguments.push(Argument::Lanes(&lanes)),
            None => arguments.push(Argument::Unusable("an Array that holds more than numbers")),
        }
    } else if RHash::from_value(value).is_some() {
        arguments.push(Argument::Unusable("a Hash, which serves only for a struct that compile's structs: names"))
    } else if let Some(number) = real(value)? {
        arguments.push(Argument::Number(number))
    } else {
        arguments.push(Argument::Unusable(&describe(value)))
    };
    Ok(pushed?)
}

/// The type that `structs:` has made known for each of a function's parameters.
static STRUCTS: Name = Name::new(c"@structs");

fn struct_type(value: Value, (function, index): (FunctionObj, usize)) -> Option<&'static Layout> {
    let is_struct = RStruct::from_value(value).is_some();
    if !is_struct && RHash::from_value(value).is_none() {
        return None;
    }
    let declared =
        RArray::from_value(STRUCTS.get(function.value())).and_then(|all| Layout::of(raw::element(all, index)));
    declared.or_else(|| Layout::of(value.class().as_value()).filter(|_| is_struct))
}

#[inline(never)]
fn push_if_struct(arguments: &mut Arguments, value: Value, parameter: (FunctionObj, usize)) -> Result<bool> {
    let Some(layout) = struct_type(value, parameter) else { return Ok(false) };
    let mut bytes = SmallVec::<[u8; 128]>::from_elem(0, layout.size());
    let encoded = layout.encode(value, &mut bytes, &mut |region: &Region| arguments.use_memory(region, true));
    encoded.map_err(|Error(error)| arguments.about_next(error))?;
    let argument = Argument::Struct(&bytes, &[]);
    if !arguments.take_as_it_is(argument) {
        arguments.push(argument)?;
    }
    Ok(true)
}

/// The commonest first.
static KEYWORDS: [Name; 7] = [
    Name::new(c"grid"),
    Name::new(c"block"),
    Name::new(c"threads"),
    Name::new(c"stream"),
    Name::new(c"shared"),
    Name::new(c"cluster"),
    Name::new(c"cooperative"),
];

/// Ahead of their use, because interning one inside Ruby's loop over a Hash could start a collection there.
pub fn intern_keywords() {
    KEYWORDS.iter().for_each(|name| _ = name.symbol());
}

/// The values of `KEYWORDS`, nil where absent.
pub struct Keywords([Value; 7]);

impl Keywords {
    /// Takes them from the end of a method's arguments.
    #[inline(always)]
    pub fn split_off(arguments: &[Value]) -> Result<(Self, &[Value])> {
        let mut values = [raw::nil(); 7];
        let last = arguments.split_last().and_then(|(&last, rest)| Some((RHash::from_value(last)?, rest)));
        let Some((given, rest)) = last.filter(|_| raw::keywords_given()) else { return Ok((Self(values), arguments)) };
        let mut unknown = None;
        raw::each_pair(given, |key, value| match KEYWORDS.iter().position(|name| name.is(key)) {
            Some(index) => values[index] = value,
            None => unknown = unknown.or(Some(key)),
        });
        unknown.map_or(Ok((Self(values), rest)), |key| Err(unknown_keyword(key)))
    }

    #[inline(always)]
    pub fn stream(&self) -> Value {
        self.0[3]
    }

    #[inline(always)]
    pub fn shape(&self, function: &Function) -> Result<Shape> {
        let [grid, block, threads, _, shared, cluster, cooperative] = self.0;
        let extent = match (
            grid.is_nil(),
            threads.is_nil(),
            optional(
                block,
                #[inline(always)]
                |it| dimensions(it, "block"),
            )?,
        ) {
            (false, true, Some(block)) => Extent::Blocks { grid: dimensions(grid, "grid")?, block },
            (true, false, block) => Extent::Threads { threads: dimensions(threads, "threads")?, block },
            (false, false, _) => fail!(Argument, "give either threads: or grid:, not both"),
            _ => fail!(Argument, "{} needs threads:, or grid: and block:", function.name()),
        };
        let shared = optional(shared, |it| integer(it, "shared"))?.unwrap_or(0);
        let cluster = optional(cluster, |it| dimensions(it, "cluster"))?;
        Ok(function.shape(&Launch { extent, shared, cluster, cooperative: cooperative.to_bool() })?)
    }
}

#[cold]
fn unknown_keyword(key: Value) -> Error {
    let valid: Vec<_> = KEYWORDS.iter().map(|name| format!("{}:", name.text())).collect();
    let message = format!("unknown keyword: {}; the valid ones are {}", describe(key), valid.join(" "));
    sgc_driver::Error::new(sgc_driver::Kind::Argument, message).into()
}

#[inline(always)]
fn optional<T>(value: Value, convert: impl FnOnce(Value) -> Result<T>) -> Result<Option<T>> {
    if value.is_nil() { Ok(None) } else { convert(value).map(Some) }
}
