//! `CUDevice`.

use magnus::Value;
use sgc_driver::{Context, Device};

use crate::Namespaces;
use crate::convert::integer;
use crate::host::runtime;
use crate::ruby::{Define, Obj, wrapped};

pub type DeviceObj = Obj<&'static Device>;

wrapped!(&'static Device, c"CUDevice");

pub fn init(namespaces: &Namespaces) -> Result<(), magnus::Error> {
    DeviceObj::define_class(namespaces.cu)?
        .function(c"count", || Ok(runtime().devices()?.len()))
        .function(c"get", |index: Value| Ok(Obj::new(runtime().device(integer(index, "the device index")?)?)))
        .method(c"ordinal", |device: DeviceObj| Ok(device.ordinal()))
        .method(c"name", |device: DeviceObj| Ok(device.name()?))
        .method(c"pci_bus_id", |device: DeviceObj| Ok(device.pci_bus_id()?))
        .method(c"total_mem", |device: DeviceObj| Ok(device.total_memory()?))
        .method(c"primary_context", |device: DeviceObj| Ok(Obj::new(Context::primary(*device)?)));
    namespaces
        .native
        .function(c"device_attribute", |device: DeviceObj, attribute: u32| Ok(device.attribute(attribute)?))
        .function(c"device_uuid", |device: DeviceObj| Ok(device.uuid()?.to_vec()))
        .function(c"can_access_peer?", |device: DeviceObj, peer: DeviceObj| Ok(device.can_access(&peer)?));
    Ok(())
}
