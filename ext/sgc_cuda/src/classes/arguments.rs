//! Ruby values as a kernel's arguments, and `CUScalar`.

use std::cell::RefCell;

use magnus::prelude::*;
use magnus::rb_sys::AsRawValue;
use magnus::{RArray, RClass, RString, Value};
use rb_sys::VALUE;
use sgc_driver::{Argument, Arguments, Function, Launch, Number, Plain, Stream};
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
    shape: Option<[VALUE; 7]>,
    arguments: Vec<VALUE>,
}

impl Kernel {
    pub fn new(function: Function) -> Self {
        Self { function, last: RefCell::default() }
    }

    /// Launches if the shape and the stream are the last launch's, and each argument that differs is a plain one.
    #[inline(always)]
    pub fn repeat(&self, shape: &Shape, stream: Option<&Stream>, values: &[Value]) -> Option<Result<()>> {
        let mut last = self.last.borrow_mut();
        let is_same = |known: &[VALUE; 7]| shape.iter().zip(known).all(|(value, &known)| value.as_raw() == known);
        last.shape.as_ref().filter(|known| is_same(known))?;
        self.amend_and_repeat(&mut last, stream, values.len(), |index| values[index])
    }

    #[inline(always)]
    fn amend_and_repeat(
        &self,
        last: &mut LastLaunch,
        stream: Option<&Stream>,
        count: usize,
        argument: impl Fn(usize) -> Value,
    ) -> Option<Result<()>> {
        if last.collections != collections() || count != last.arguments.len() {
            return None;
        }
        for (index, known) in last.arguments.iter_mut().enumerate() {
            let value = argument(index);
            if value.as_raw() != *known {
                with_plain(value, |plain| self.function.amend(index, plain, stream))?;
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
        let shape = shape.map(|shape| shape.map(AsRawValue::as_raw));
        let reshaped = self.function.reshape(launch).and_then(|()| {
            let mut last = self.last.borrow_mut();
            last.shape = shape;
            self.amend_and_repeat(&mut last, launch.stream, count, &argument)
        });
        reshaped.unwrap_or_else(|| self.launch_in_full(shape, launch, count, argument))
    }

    #[inline(never)]
    fn launch_in_full(
        &self,
        shape: Option<[VALUE; 7]>,
        launch: &Launch,
        count: usize,
        argument: impl Fn(usize) -> Value,
    ) -> Result<()> {
        let (mut values, before) = (self.forget_last(), collections());
        let mut arguments = Arguments::new(&self.function);
        arguments.expect(count)?;
        // The others may change under the same identity, and converting them may run Ruby code.
        let mut all_plain = true;
        for value in (0..count).map(argument) {
            if with_plain(value, |plain| arguments.push_plain(plain)).is_none() {
                all_plain = false;
                push(&mut arguments, value)?;
            }
            values.push(value.as_raw());
        }
        arguments.launch(launch)?;
        self.last.replace(LastLaunch { collections: if all_plain { before } else { 0 }, shape, arguments: values });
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
fn with_plain(value: Value, take: impl FnOnce(Plain) -> Option<()>) -> Option<()> {
    let place;
    take(match raw::fixnum(value).map(Plain::Integer).or_else(|| raw::flonum(value).map(Plain::Float)) {
        Some(number) => number,
        None => {
            place = Obj::<Place>::cast(value)?;
            Plain::Memory(&place.region, place.scalar())
        }
    })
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
    Ok(Obj::of_class(class, Exact(element, element.scalar.encode(value)?)))
}

pub fn init(namespaces: &Namespaces) -> Result<(), magnus::Error> {
    Obj::<Exact>::define_class(namespaces.cu)?
        .method(c"type", |exact: Obj<Exact>| Ok(exact.0.name.symbol()))
        .method(c"value", |exact: Obj<Exact>| Ok(from_number(exact.0.scalar.decode(exact.1))));
    namespaces.native.function(c"scalar_new", new_scalar);
    Ok(())
}
