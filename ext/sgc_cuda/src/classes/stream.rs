//! `CUStream`.

use std::rc::Rc;

use magnus::Value;
use magnus::prelude::*;
use sgc_driver::Stream;

use super::event::EventObj;
use crate::convert::{Timeout, integer};
use crate::error::Result;
use crate::ruby::{Define, Obj, wrapped};
use crate::{Namespaces, scope};

pub type StreamObj = Obj<Rc<Stream>>;

wrapped!(Rc<Stream>, c"CUStream");

fn create(flags: u32, priority: Value) -> Result<Value> {
    let priority = if priority.is_nil() { None } else { Some(integer(priority, "the priority")?) };
    let stream = Obj::new(Rc::new(Stream::create(&scope::selected()?, flags, priority)?));
    super::return_or_lend(stream.value(), || Ok(stream.destroy()?))
}

fn default() -> Result<StreamObj> {
    let context = scope::selected()?;
    context.check()?;
    Ok(Obj::new(Rc::new(Stream::default_of(&context))))
}

/// Yields the stream, with it and its context current.
pub fn with(stream: StreamObj, captures: bool) -> Result<Value> {
    scope::with(stream.value(), Obj::new(stream.owner().clone()), Some(stream), None, captures)
}

pub fn init(namespaces: &Namespaces) -> Result<(), magnus::Error> {
    StreamObj::define_class(namespaces.cu)?
        .method(c"destroy", |stream: StreamObj| Ok(stream.destroy()?))
        .method(c"destroyed?", |stream: StreamObj| Ok(stream.is_destroyed()))
        .method(c"query", |stream: StreamObj| Ok(stream.query()?))
        .method(c"wait", |stream: StreamObj, other: StreamObj| Ok(stream.wait(&other).map(|()| stream)?))
        .method(c"address", |stream: StreamObj| Ok(stream.address_to_lend()?))
        .method(c"context", |stream: StreamObj| Ok(Obj::new(stream.owner().clone())))
        .method(c"with", |stream: StreamObj| with(stream, false))
        .private_function(c"native_create", create)
        .private_function(c"native_priority_range", || Ok(scope::context()?.priority_range()?))
        .private_function(c"native_default", default)
        .private_function(c"native_selected", scope::selected_stream)
        .private(c"native_serial", |stream: StreamObj| Ok(stream.serial()))
        .private(c"native_default?", |stream: StreamObj| Ok(stream.is_default()))
        .private(c"native_synchronize", |it: StreamObj, timeout: Timeout| Ok(it.synchronize(timeout.0).map(|()| it)?))
        .private(c"native_wait_event", |it: StreamObj, event: EventObj, flags: u32| Ok(it.wait_event(&event, flags)?));
    Ok(())
}
