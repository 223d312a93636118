//! `CUEvent`.

use sgc_driver::Event;

use crate::convert::Timeout;
use crate::ruby::{Define, Obj, wrapped};
use crate::scope::OldStream;
use crate::{Namespaces, scope};

pub type EventObj = Obj<Event>;

wrapped!(Event, c"CUEvent");

pub fn init(namespaces: &Namespaces) -> Result<(), magnus::Error> {
    EventObj::define_class(namespaces.cu)?
        .function(c"elapsed_time", |start: EventObj, stop: EventObj| Ok(f64::from(start.milliseconds_until(&stop)?)))
        .method(c"destroy", |event: EventObj| Ok(event.destroy()?))
        .method(c"destroyed?", |event: EventObj| Ok(event.is_destroyed()))
        .method(c"query", |event: EventObj| Ok(event.query()?));
    namespaces
        .native
        .function(c"event_create", |flags: u32| Ok(Obj::new(Event::create(&scope::context()?, flags)?)))
        .function(c"event_recorded?", |event: EventObj| Ok(event.is_recorded()))
        .function(c"event_record", |event: EventObj, stream: OldStream| {
            Ok(event.record(stream.0.as_deref()).map(|()| event)?)
        })
        .function(c"event_synchronize", |it: EventObj, timeout: Timeout| Ok(it.synchronize(timeout.0).map(|()| it)?));
    Ok(())
}
