//! Green contexts: shares of a device's multiprocessors, with streams in its primary context.

use std::ffi::c_int;

use crate::abi::{DeviceResource, Handle, In, Out};
use crate::context::{release_primary, retain};
use crate::device::MULTIPROCESSORS;
use crate::machine::{Machine, healthy, initialized};
use crate::misuse;
use crate::status::{INVALID_RESOURCE_CONFIGURATION, INVALID_RESOURCE_TYPE, INVALID_VALUE, Status, require};
use crate::stream::{Stream, StreamKind};

const MULTIPROCESSOR_RESOURCE: u32 = 1;
const DEFAULT_STREAM: u32 = 1;
const NON_BLOCKING: u32 = 1;
/// Hopper's groups are multiples of this.
const GRANULE: u32 = 8;

pub struct Green {
    context: Handle,
    device: c_int,
    multiprocessors: usize,
}

impl Machine {
    /// How many the work of a stream in this green context, or in none, runs on.
    pub fn multiprocessors_of(&self, green: Option<Handle>) -> Status<usize> {
        green.map_or(Ok(MULTIPROCESSORS), |green| Ok(self.greens.get(green)?.multiprocessors))
    }
}

/// `split` numbers the call that gave it, and is zero for a whole device.
fn resource(multiprocessors: u32, split: u32) -> DeviceResource {
    DeviceResource { kind: MULTIPROCESSOR_RESOURCE, split, padding: [0; 88], multiprocessors, more: [0; 44] }
}

pub fn device_resource(device: c_int, whole: Out<DeviceResource>, kind: u32) -> Status {
    initialized()?.ordinal(device)?;
    require(kind == MULTIPROCESSOR_RESOURCE, INVALID_RESOURCE_TYPE)?;
    whole.set(resource(MULTIPROCESSORS as u32, 0))
}

pub fn split(
    groups: Out<DeviceResource>,
    count: Out<u32>,
    whole: In<DeviceResource>,
    rest: Out<DeviceResource>,
    flags: u32,
    least: u32,
) -> Status {
    let (mut machine, whole) = (initialized()?, whole.get()?);
    require(flags == 0, INVALID_VALUE)?;
    require(whole.kind == MULTIPROCESSOR_RESOURCE, INVALID_RESOURCE_TYPE)?;
    require(whole.split == 0 && least <= whole.multiprocessors, INVALID_RESOURCE_CONFIGURATION)?;
    let size = least.max(1).next_multiple_of(GRANULE).min(whole.multiprocessors);
    let made = count.input().get()?.min(whole.multiprocessors / size);
    machine.splits += 1;
    (0..made as usize).try_for_each(|index| groups.set_at(index, resource(size, machine.splits)))?;
    rest.set_if_wanted(resource(whole.multiprocessors - made * size, machine.splits));
    count.set(made)
}

/// A description is just its number of multiprocessors, since nothing ever frees one.
pub fn describe(description: Out<Handle>, resources: In<DeviceResource>, count: u32) -> Status {
    let resources = (0..count as usize).map(|index| resources.at(index)).collect::<Status<Vec<_>>>()?;
    let split = resources.first().ok_or(INVALID_VALUE)?.split;
    require(resources.iter().all(|it| it.split == split && it.multiprocessors > 0), INVALID_RESOURCE_CONFIGURATION)?;
    description.set(resources.iter().map(|it| it.multiprocessors as usize).sum())
}

pub fn create(green: Out<Handle>, multiprocessors: Handle, device: c_int, flags: u32) -> Status {
    let mut machine = healthy()?;
    green.check()?;
    require(flags == DEFAULT_STREAM && (1..=MULTIPROCESSORS).contains(&multiprocessors), INVALID_VALUE)?;
    let context = retain(&mut machine, device)?;
    green.set(machine.greens.insert(Green { context, device, multiprocessors }))
}

pub fn destroy(green: Handle) -> Status {
    let mut machine = healthy()?;
    let device = machine.greens.remove(green)?.device;
    if machine.streams.live.values().any(|stream| stream.green == Some(green)) {
        misuse::report(format!("green context {green:#x} was destroyed before its streams"));
    }
    drop(machine);
    release_primary(device)
}

/// The handle serves conditions only. It cannot be made current.
pub fn as_context(context: Out<Handle>, green: Handle) -> Status {
    healthy()?.greens.get(green)?;
    context.set(green)
}

pub fn create_stream(stream: Out<Handle>, green: Handle, flags: u32, _priority: c_int) -> Status {
    let mut machine = healthy()?;
    stream.check()?;
    require(flags == NON_BLOCKING, INVALID_VALUE)?;
    let context = machine.greens.get(green)?.context;
    stream.set(machine.streams.insert(Stream { context, kind: StreamKind::NonBlocking, green: Some(green) }))
}
