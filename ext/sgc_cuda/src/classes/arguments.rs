//! Ruby values as a kernel's arguments, and `CUScalar`.

use std::cell::RefCell;

use magnus::prelude::*;
use magnus::rb_sys::AsRawValue;
use magnus::{RArray, RClass, RString, Value};
use rb_sys::VALUE;
use sgc_driver::{Argument, Arguments, Changed, Function, Launch, Number, Stream, scalar};
use smallvec::SmallVec;

use super::element_type::ElementType;
use super::place::Place;
use crate::Namespaces;
use crate::convert::{describe, from_number, real};
use crate::error::Result;
use crate::ruby::{Define, Obj, collections, lease, raw, vm, wrapped};

struct Exact(ElementType, u64);

wrapped!(Exact, c"CUScalar");

/// The values that gave a launch its shape.
pub type Shape = [Value; 7];

/// A kernel, with the Ruby values of its last launch, so that a loop's launches need not be checked one by one.
pub struct Kernel {
    pub function: Function,
    last: RefCell<LastLaunch>,
}

/// The values are only compared. Until the next collection, an equal one is the same object.
#[derive(Default)]
struct LastLaunch {
    /// Zero if it cannot be repeated.
    collections: u64,
    shape: [VALUE; 7],
    arguments: Vec<VALUE>,
}

impl Kernel {
    pub fn new(function: Function) -> Self {
        Self { function, last: RefCell::default() }
    }

    /// Launches if the shape, the stream and the memory are the last launch's. Numbers may differ.
    #[inline(always)]
    pub fn repeat(&self, shape: &Shape, stream: Option<&Stream>, values: &[Value]) -> Option<Result<()>> {
        let mut last = self.last.borrow_mut();
        let same_shape = shape.iter().zip(&last.shape).all(|(value, &known)| value.as_raw() == known);
        if last.collections != collections() || !same_shape || values.len() != last.arguments.len() {
            return None;
        }
        for (index, (&value, known)) in values.iter().zip(&mut last.arguments).enumerate() {
            if value.as_raw() != *known {
                immediate(value).filter(|&number| self.function.amend(index, number))?;
                *known = value.as_raw();
            }
        }
        self.function.repeat(stream).map(|queued| Ok(queued?))
    }

    /// `shape` is `None` where equal values need not mean an equal shape.
    #[inline(always)]
    pub fn launch(
        &self,
        shape: Option<&Shape>,
        launch: &Launch,
        count: usize,
        argument: impl Fn(usize) -> Value,
    ) -> Result<()> {
        let (mut values, before) = (self.forget_last(), collections());
        let mut arguments = Arguments::new(&self.function);
        arguments.expect(count)?;
        // The others may change under the same identity, and converting them may run Ruby code.
        let mut all_quick = true;
        for value in (0..count).map(argument) {
            if !push_quickly(&mut arguments, value) {
                all_quick = false;
                push(&mut arguments, value)?;
            }
            values.push(value.as_raw());
        }
        arguments.launch(launch)?;
        let shape = shape.filter(|_| all_quick).map(|shape| shape.map(AsRawValue::as_raw));
        self.last.replace(LastLaunch {
            collections: shape.map_or(0, |_| before),
            shape: shape.unwrap_or_default(),
            arguments: values,
        });
        Ok(())
    }

    /// Returns the emptied list, for reuse.
    #[inline(always)]
    pub fn forget_last(&self) -> Vec<VALUE> {
        let mut values = self.last.take().arguments;
        values.clear();
        values
    }
}

#[inline(always)]
fn immediate(value: Value) -> Option<Changed> {
    raw::fixnum(value).map(Changed::Integer).or_else(|| raw::flonum(value).map(Changed::Float))
}

#[inline(always)]
fn push_quickly(arguments: &mut Arguments, value: Value) -> bool {
    match immediate(value) {
        Some(number) => arguments.push_number_quickly(number),
        None => {
            Obj::<Place>::cast(value).is_some_and(|place| arguments.push_memory_quickly(&place.region, place.scalar()))
        }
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

fn new_scalar(class: RClass, element: ElementType, value: Number) -> Result<Obj<Exact>> {
    Ok(Obj::of_class(class, Exact(element, scalar::encode(element.scalar, value)?)))
}

pub fn init(namespaces: &Namespaces) -> Result<(), magnus::Error> {
    Obj::<Exact>::define_class(namespaces.cu)?
        .method(c"type", |exact: Obj<Exact>| Ok(exact.0.name.symbol()))
        .method(c"value", |exact: Obj<Exact>| Ok(from_number(scalar::decode(exact.0.scalar, exact.1))));
    namespaces.native.function(c"scalar_new", new_scalar);
    Ok(())
}
