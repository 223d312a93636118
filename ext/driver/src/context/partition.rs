//! Some of a device's multiprocessors, as a green context.
//!
//! A green context may be current in only one thread at a time, so it is never made current. Only its streams are used,
//! with the primary context's memory, modules and events.

use std::cell::RefCell;
use std::ptr::null_mut;
use std::rc::Rc;

use cudarc::driver::sys::CUdevResourceType::CU_DEV_RESOURCE_TYPE_SM;
use cudarc::driver::sys::CUgreenCtxCreate_flags::CU_GREEN_CTX_DEFAULT_STREAM;
use cudarc::driver::sys::{CUdevResource, CUgreenCtx_st};

use super::{Context, Core, Handle, Release, gate};
use crate::error::{Attempt, fail, output};
use crate::{Device, Result, api, code};

pub(crate) struct Partition {
    pub whole: Rc<Context>,
    pub multiprocessors: u32,
    pub serial: u64,
    /// `None` once it is destroyed.
    green: RefCell<Option<Rc<Green>>>,
}

/// The driver's object. Streams and graphs share it, because it must outlast them.
pub(crate) struct Green {
    pub handle: Handle<CUgreenCtx_st>,
    core: Rc<Core>,
}

/// What one partition is made of.
pub(crate) struct Share(Vec<CUdevResource>);

fn size_of_group(group: &CUdevResource) -> u32 {
    // SAFETY: every member of the union is plain integers, and the whole starts as zeros.
    unsafe { group.__bindgen_anon_1.sm.smCount }
}

fn no_resource() -> CUdevResource {
    // SAFETY: zeros are the invalid resource.
    unsafe { std::mem::zeroed() }
}

/// At most `count` groups of at least `size`, and the rest. There are none if the device has no such group.
fn split(whole: &CUdevResource, size: u32, mut count: u32) -> Result<(Vec<CUdevResource>, CUdevResource)> {
    let (mut groups, mut rest) = (vec![no_resource(); count as usize], no_resource());
    // SAFETY: the driver writes at most `count` groups, their number and the rest.
    match unsafe { api::cuDevSmResourceSplitByCount(groups.as_mut_ptr(), &mut count, whole, &mut rest, 0, size) } {
        Err(failure) if failure.status == Some(code::INVALID_RESOURCE_CONFIGURATION) => count = 0,
        result => result.to("split the multiprocessors")?,
    }
    groups.truncate(count as usize);
    Ok((groups, rest))
}

fn greatest_common_divisor(a: u32, b: u32) -> u32 {
    if b == 0 { a } else { greatest_common_divisor(b, a % b) }
}

impl Share {
    /// Disjoint shares with at least these counts. One `None` may stand for the rest.
    pub fn divide(device: &Device, counts: &[Option<u32>]) -> Result<Vec<Self>> {
        let mut whole = no_resource();
        // SAFETY: it writes one resource.
        unsafe { api::cuDeviceGetDevResource(device.handle, &mut whole, CU_DEV_RESOURCE_TYPE_SM as u32) }
            .to("list the multiprocessors")?;
        let total = size_of_group(&whole);
        let round = |count| match count < total {
            true => Ok(split(&whole, count, 1)?.0.first().map_or(count, size_of_group)),
            false => Ok(count),
        };
        let sizes = counts.iter().flatten().copied().map(round).collect::<Result<Vec<_>>>()?;
        let refuse = |problem: String| {
            let (asked, ordinal): (Vec<_>, _) = (counts.iter().flatten().collect(), device.ordinal());
            fail!(
                code::INVALID_RESOURCE_CONFIGURATION,
                "cannot partition the {total} multiprocessors of device {ordinal}: {asked:?} round up to {sizes:?}, {problem}"
            )
        };
        let sum: u64 = sizes.iter().copied().map(u64::from).sum();
        if sum > total.into() {
            return refuse(format!("which are {sum} in all"));
        }
        // Only the groups of one split are disjoint, and those have one size. So a share may take several.
        let Some(unit) = sizes.iter().copied().reduce(greatest_common_divisor).map(round).transpose()? else {
            return Ok(vec![Self(vec![whole])]);
        };
        let needed = sizes.iter().map(|size| size.div_ceil(unit)).sum();
        let (groups, rest) = split(&whole, unit, needed)?;
        if groups.len() < needed as usize {
            return refuse(format!("which take {needed} groups of {unit}, and its layout gives {}", groups.len()));
        }
        if counts.contains(&None) && size_of_group(&rest) == 0 {
            return refuse("which leave none for the rest".into());
        }
        let mut groups = groups.into_iter();
        let mut shares: Vec<_> =
            sizes.iter().map(|size| Self(groups.by_ref().take(size.div_ceil(unit) as usize).collect())).collect();
        if let Some(place) = counts.iter().position(Option::is_none) {
            shares.insert(place, Self(vec![rest]));
        }
        Ok(shares)
    }
}

impl Partition {
    pub fn create(whole: &Rc<Context>, Share(mut groups): Share) -> Result<Self> {
        let (device, multiprocessors) = (whole.device().handle, groups.iter().map(size_of_group).sum());
        let create = move || {
            let mut description = null_mut();
            // SAFETY: the groups come from one split, and each call writes one handle.
            let green = unsafe {
                api::cuDevResourceGenerateDesc(&mut description, groups.as_mut_ptr(), groups.len() as u32).and_then(
                    |()| {
                        output(|it| api::cuGreenCtxCreate(it, description, device, CU_GREEN_CTX_DEFAULT_STREAM as u32))
                    },
                )
            };
            green.map(Handle::new).to(format_args!("make a partition of {multiprocessors} multiprocessors"))
        };
        let core = whole.core.clone();
        let green = whole.core.run_occupying(create, |handle| Ok(Rc::new(Green { handle, core })))?;
        let serial = whole.core.runtime().next_serial();
        Ok(Self { whole: whole.clone(), multiprocessors, serial, green: RefCell::new(Some(green)) })
    }

    pub fn green(&self) -> Result<Rc<Green>> {
        self.green.borrow().clone().ok_or_else(gate::destroyed)
    }

    pub fn is_destroyed(&self) -> bool {
        self.green.borrow().is_none()
    }

    pub(super) fn destroy(&self) {
        drop(self.green.take());
    }
}

impl Drop for Green {
    fn drop(&mut self) {
        let handle = self.handle;
        if self.core.check().is_ok() {
            // SAFETY: its streams and graphs are destroyed, and the queue calls this when their work is over.
            let destroy = move || unsafe { api::cuGreenCtxDestroy(handle.raw()) }.to("destroy a partition");
            self.core.gate.release(Release::ContextWide, move |gate| gate.visit(destroy));
        }
    }
}
