//! `CUFunction::Bound`.

use std::rc::Rc;

use magnus::{RClass, Value, gc};
use sgc_driver::{Shape, Stream};

use super::StreamObj;
use super::function::FunctionObj;
use super::launch::{Keywords, launch};
use crate::convert::FromRuby;
use crate::error::{Result, fail};
use crate::ruby::{Define, Obj, wrapped};
use crate::scope;

pub struct Bound {
    function: FunctionObj,
    shape: Shape,
    /// Without one, each call uses the stream that is current then.
    stream: Option<Rc<Stream>>,
}

wrapped!(
    Bound,
    c"Bound",
    const MARKS: bool = true;,
    fn mark(&self, marker: &gc::Marker) {
        marker.mark(self.function.value());
    }
);

pub fn bind(function: FunctionObj, arguments: &[Value]) -> Result<Obj<Bound>> {
    let (keywords, []) = Keywords::split_off(arguments)? else {
        fail!(Argument, "bind takes the keywords of call alone; give the kernel's arguments to its result")
    };
    let stream = Option::<StreamObj>::from_ruby(keywords.stream())?.map(|stream| (*stream).clone());
    let bound = Obj::new(Bound { function, shape: keywords.shape(&function)?, stream });
    // Until the new object exists, only this keeps the function from being collected or moved.
    std::hint::black_box(function);
    Ok(bound)
}

#[inline(always)]
fn call(bound: Obj<Bound>, values: &[Value]) -> Result<Obj<Bound>> {
    let stream = if bound.stream.is_some() { bound.stream.clone() } else { scope::stream()? };
    launch(bound.function, &bound.shape, stream.as_deref(), values).map(|()| bound)
}

pub fn init(function_class: RClass) -> Result<(), magnus::Error> {
    Obj::<Bound>::define_class(function_class)?
        .variadic(c"call", call)
        .method(c"function", |bound: Obj<Bound>| Ok(bound.function))
        .method(c"grid", |bound: Obj<Bound>| Ok(bound.shape.grid().to_vec()))
        .method(c"block", |bound: Obj<Bound>| Ok(bound.shape.block().to_vec()));
    Ok(())
}
