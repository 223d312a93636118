//! `CUStream`.

use std::rc::Rc;

use magnus::Value;
use magnus::prelude::*;
use sgc_driver::Stream;

use super::context::OrCurrent;
use super::event::EventObj;
use crate::convert::{Timeout, integer};
use crate::error::Result;
use crate::ruby::{Define, Obj, wrapped};
use crate::{Namespaces, scope};

pub type StreamObj = Obj<Rc<Stream>>;

wrapped!(Rc<Stream>, c"CUStream");

fn create(flags: u32, priority: Value) -> Result<StreamObj> {
    let priority = if priority.is_nil() { None } else { Some(integer(priority, "the priority")?) };
    Ok(Obj::new(Rc::new(Stream::create(&scope::context()?, flags, priority)?)))
}

fn default_of(context: OrCurrent) -> Result<StreamObj> {
    context.0.check()?;
    Ok(Obj::new(Rc::new(Stream::default_of(&context.0))))
}

pub fn init(namespaces: &Namespaces) -> Result<(), magnus::Error> {
    StreamObj::define_class(namespaces.cu)?
        .method(c"destroy", |stream: StreamObj| Ok(stream.destroy()?))
        .method(c"destroyed?", |stream: StreamObj| Ok(stream.is_destroyed()))
        .method(c"query", |stream: StreamObj| Ok(stream.query()?))
        .method(c"wait", |stream: StreamObj, other: StreamObj| Ok(stream.wait(&other).map(|()| stream)?))
        .method(c"address", |stream: StreamObj| Ok(stream.check().map(|()| stream.address())?))
        .method(c"context", |stream: StreamObj| Ok(Obj::new(stream.context().clone())));
    namespaces
        .native
        .function(c"stream_create", create)
        .function(c"stream_default", default_of)
        .function(c"stream_facts", |stream: StreamObj| Ok((stream.serial(), stream.is_default())))
        .function(c"stream_synchronize", |it: StreamObj, timeout: Timeout| {
            Ok(it.synchronize(timeout.0).map(|()| it)?)
        })
        .function(c"stream_wait_event", |it: StreamObj, event: EventObj, flags: u32| Ok(it.wait_event(&event, flags)?));
    Ok(())
}
