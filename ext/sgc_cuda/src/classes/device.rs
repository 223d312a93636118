//! `CUDevice`.

use magnus::prelude::*;
use magnus::{RArray, Value};
use sgc_driver::{Context, Device, Region, Status};

use super::place::Place;
use crate::convert::{integer, list};
use crate::error::Result;
use crate::host::runtime;
use crate::ruby::{Define, Obj, vm, wrapped};
use crate::{Namespaces, scope};

pub type DeviceObj = Obj<&'static Device>;

wrapped!(&'static Device, c"CUDevice");

fn malloc(bytes: Value) -> Result<Obj<Place>> {
    let bytes = integer(bytes, "nbytes")?;
    Ok(Place::wrap(Region::malloc(&scope::context()?, bytes)?, None))
}

/// nil stands for the rest.
fn partition(device: DeviceObj, counts: Value) -> Result<RArray> {
    let count = |it: Value| (!it.is_nil()).then(|| integer(it, "a count of multiprocessors")).transpose();
    let contexts = sgc_driver::partition(*device, &list(counts, count)?)?;
    Ok(vm().ary_from_iter(contexts.into_iter().map(|context| Obj::new(context).value())))
}

fn status(device: DeviceObj, digits: String) -> Result<impl magnus::IntoValue> {
    let Status { utilization, memory, celsius, milliwatts, megahertz, clock_reasons, processes } =
        device.status(digits)?;
    let (utilization, memory) = (utilization.map(Vec::from), memory.map(Vec::from));
    Ok((utilization, memory, celsius, milliwatts.to_vec(), megahertz.to_vec(), clock_reasons, processes))
}

pub fn init(namespaces: &Namespaces) -> Result<(), magnus::Error> {
    DeviceObj::define_class(namespaces.cu)?
        .function(c"count", || Ok(runtime().devices()?.len()))
        .function(c"get", |index: Value| Ok(Obj::new(runtime().device(integer(index, "the device index")?)?)))
        .method(c"ordinal", |device: DeviceObj| Ok(device.ordinal()))
        .method(c"name", |device: DeviceObj| Ok(device.name()?))
        .method(c"pci_bus_id", |device: DeviceObj| Ok(device.pci_bus_id()?))
        .method(c"total_mem", |device: DeviceObj| Ok(device.total_memory()?))
        .method(c"primary_context", |device: DeviceObj| Ok(Obj::new(Context::primary(*device)?)))
        .private(c"native_attribute", |device: DeviceObj, attribute: u32| Ok(device.attribute(attribute)?))
        .private(c"native_partition", partition)
        .private(c"native_status", status)
        .private(c"native_uuid", |device: DeviceObj| Ok(device.uuid()?.to_vec()))
        .private_function(
            c"native_can_access_peer?",
            |device: DeviceObj, peer: DeviceObj| Ok(device.can_access(&peer)?),
        )
        .private_function(c"native_malloc", malloc);
    Ok(())
}
