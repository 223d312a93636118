//! Sharing between processes. `Internal::Token` turns these fields into text and back.

use magnus::prelude::*;
use magnus::{RString, Value};
use sgc_driver::{Event, Offer, Region};

use super::element_type::Element;
use super::event::EventObj;
use super::place::{AnyElements, Place, check_alignment};
use crate::convert::size;
use crate::error::{Result, fail};
use crate::ruby::{Define, Obj, lease, vm};
use crate::{Namespaces, scope};

fn pack(offer: &Offer) -> RString {
    vm().str_from_slice(&[&offer.id.to_le_bytes()[..], &offer.device, &offer.handle].concat())
}

fn unpack(packed: RString) -> Result<Offer> {
    let offer = lease::peek(packed, |bytes| {
        let (id, rest) = bytes.split_first_chunk()?;
        let (device, handle) = rest.split_first_chunk()?;
        Some(Offer { id: u64::from_le_bytes(*id), device: *device, handle: handle.try_into().ok()? })
    });
    let Some(offer) = offer else { fail!(code::INVALID_VALUE, "the token is damaged") };
    Ok(offer)
}

fn share_memory(array: AnyElements) -> Result<Value> {
    let (offer, offset) = array.place.region.share()?;
    Ok(vm().into_value((pack(&offer), offset)).as_value())
}

fn open_memory(packed: RString, offset: u64, element: Element, count: Value) -> Result<Obj<Place>> {
    let (offer, count) = (unpack(packed)?, size(count, element.width() as usize, "the size")?);
    check_alignment(offset, element)?;
    Ok(Place::wrap(Region::open(&scope::context()?, &offer, offset, count * element.width())?, Some(element)))
}

pub fn init(namespaces: &Namespaces) -> Result<(), magnus::Error> {
    namespaces
        .native
        .function(c"share_memory", share_memory)
        .function(c"open_memory", open_memory)
        .function(c"share_event", |event: EventObj| Ok(pack(&event.share()?).as_value()))
        .function(c"open_event", |packed: RString| Ok(Obj::new(Event::open(&scope::context()?, &unpack(packed)?)?)));
    Ok(())
}
