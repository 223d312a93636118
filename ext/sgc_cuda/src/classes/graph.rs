//! `CUGraph`.

use std::rc::Rc;

use magnus::Value;
use sgc_driver::{Context, Flag, Graph, Stream};

use super::StreamObj;
use super::place::Elements;
use crate::error::{Result, fail};
use crate::ruby::{Define, Obj, raw, vm, wrapped};
use crate::scope::StreamKeyword;
use crate::{Namespaces, scope};

type GraphObj = Obj<Graph>;

wrapped!(Graph, c"CUGraph");

fn require_block() -> Result<()> {
    if !vm().block_given() {
        fail!(Argument, "a capture needs a block");
    }
    Ok(())
}

/// A capture is a stream that records, and that is destroyed however the block ends. This frame holds only Ruby objects,
/// so that the collector can end the capture of a Fiber that is dropped inside the block.
fn capture(stream: StreamObj, finish: impl FnOnce(&Stream) -> Result<Value>) -> Result<Value> {
    let record = || super::stream::with(stream, true).and_then(|_| finish(&stream));
    super::use_and_release(record, || Ok(stream.destroy()?))
}

fn begin(context: &Rc<Context>) -> Result<StreamObj> {
    Ok(Obj::new(Rc::new(Graph::begin_capture(context)?)))
}

fn create() -> Result<Value> {
    require_block()?;
    let stream = begin(&scope::selected()?)?;
    capture(stream, |stream| Ok(Obj::new(Graph::from_capture(stream)?).value()))
}

fn update(graph: GraphObj) -> Result<Value> {
    graph.check().map_err(Into::into).and_then(|()| require_block())?;
    capture(begin(graph.owner())?, |stream| Ok(graph.update(stream).map(|()| graph.value())?))
}

fn flag(array: Elements) -> Result<Flag> {
    Ok(Flag::new(&array.place.region, array.element.scalar)?)
}

fn begin_body(array: Elements, repeats: bool) -> Result<StreamObj> {
    let stream = scope::stream()?.map_or_else(|| scope::context().map(|it| Rc::new(Stream::default_of(&it))), Ok)?;
    Ok(Obj::new(Rc::new(flag(array)?.begin_body(repeats, &stream)?)))
}

fn conditional(array: Elements, repeats: bool) -> Result<Value> {
    require_block()?;
    capture(begin_body(array, repeats)?, |body| Ok(flag(array)?.end_body(body).map(|()| raw::nil())?))
}

pub fn init(namespaces: &Namespaces) -> Result<(), magnus::Error> {
    GraphObj::define_class(namespaces.cu)?
        .method(c"destroy", |graph: GraphObj| Ok(graph.destroy()?))
        .method(c"destroyed?", |graph: GraphObj| Ok(graph.is_destroyed()))
        .function(c"capture", create)
        .function(c"while", |flag: Elements| conditional(flag, true))
        .function(c"if", |flag: Elements| conditional(flag, false))
        .method(c"update", update)
        .private(c"native_launch", |it: GraphObj, stream: StreamKeyword| {
            Ok(it.launch(stream.0.as_deref()).map(|()| it)?)
        })
        .private(c"native_steps", |graph: GraphObj| Ok(graph.steps()?));
    Ok(())
}
