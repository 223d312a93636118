//! `CUEvent`.

use magnus::Value;
use sgc_driver::Event;

use crate::convert::Timeout;
use crate::error::Result;
use crate::ruby::{Define, Obj, wrapped};
use crate::scope::OldStream;
use crate::{Namespaces, scope};

pub type EventObj = Obj<Event>;

wrapped!(Event, c"CUEvent");

fn create(flags: u32) -> Result<Value> {
    let event = Obj::new(Event::create(&scope::context()?, flags)?);
    super::return_or_lend(event.value(), || Ok(event.destroy()?))
}

pub fn init(namespaces: &Namespaces) -> Result<(), magnus::Error> {
    EventObj::define_class(namespaces.cu)?
        .function(c"elapsed_time", |start: EventObj, stop: EventObj| Ok(f64::from(start.milliseconds_until(&stop)?)))
        .method(c"destroy", |event: EventObj| Ok(event.destroy()?))
        .method(c"destroyed?", |event: EventObj| Ok(event.is_destroyed()))
        .method(c"query", |event: EventObj| Ok(event.query()?))
        .private_function(c"native_create", create)
        .private(c"native_recorded?", |event: EventObj| Ok(event.is_recorded()))
        .private(c"native_record", |it: EventObj, stream: OldStream| Ok(it.record(stream.0.as_deref()).map(|()| it)?))
        .private(c"native_synchronize", |it: EventObj, timeout: Timeout| Ok(it.synchronize(timeout.0).map(|()| it)?));
    Ok(())
}
