//! A GPU, and what the process keeps for each one.

use std::cell::{OnceCell, RefCell};
use std::ffi::CStr;
use std::rc::Rc;

use cudarc::driver::sys::CUdevice_attribute::{self, *};
use sgc_loader::table::Failure;

use super::parts::Parts;
use super::pressure::Pressure;
use crate::api::{self, CUdevice};
use crate::error::{Attempt, output};
use crate::{Context, Result, Runtime};

/// Garbage may hold this much of a device before the first collection, or an eighth of a small one.
const PRESSURE_FLOOR: u64 = 1 << 30;

pub struct Device {
    pub(crate) runtime: &'static Runtime,
    pub(crate) handle: CUdevice,
    ordinal: i32,
    total_memory: u64,
    pub(crate) pressure: Pressure,
    pub(crate) primary: RefCell<Option<Rc<Context>>>,
    pub(crate) parts: Parts,
    limits: OnceCell<LaunchLimits>,
}

#[derive(Clone, Copy)]
pub(crate) struct LaunchLimits {
    /// Of the compute capability.
    pub major: u32,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub threads: u32,
    pub shared: u32,
    pub multiprocessors: u32,
    pub threads_per_multiprocessor: u32,
    pub clusters: bool,
}

impl Device {
    pub(crate) fn new(runtime: &'static Runtime, ordinal: i32) -> Result<Self> {
        // SAFETY: it writes one integer.
        let handle = output(|it| unsafe { api::cuDeviceGet(it, ordinal) }).to(format_args!("get device {ordinal}"))?;
        // SAFETY: it writes one size.
        let total = output(|it| unsafe { api::cuDeviceTotalMem_v2(it, handle) }).to("read a device's memory size")?;
        Ok(Self {
            runtime,
            handle,
            ordinal,
            total_memory: total as u64,
            pressure: Pressure::new(PRESSURE_FLOOR.min(total as u64 / 8)),
            primary: RefCell::default(),
            parts: Parts::default(),
            limits: OnceCell::new(),
        })
    }

    pub fn ordinal(&self) -> i32 {
        self.ordinal
    }

    pub fn total_memory(&self) -> Result<u64> {
        crate::source::check_not_forked().map(|()| self.total_memory)
    }

    pub fn name(&self) -> Result<String> {
        self.text("name", api::cuDeviceGetName)
    }

    pub fn pci_bus_id(&self) -> Result<String> {
        self.text("PCI bus id", api::cuDeviceGetPCIBusId)
    }

    fn text(
        &self,
        what: &str,
        read: unsafe fn(*mut std::ffi::c_char, i32, CUdevice) -> Result<(), Failure>,
    ) -> Result<String> {
        // SAFETY: the driver writes at most the 255 bytes that it is offered.
        let bytes = output::<[u8; 256]>(|it| unsafe { read(it.cast(), 255, self.handle) })
            .to(format_args!("read the {what} of device {}", self.ordinal))?;
        Ok(CStr::from_bytes_until_nul(&bytes).unwrap_or_default().to_string_lossy().into_owned())
    }

    pub fn uuid(&self) -> Result<[u8; 16]> {
        // SAFETY: a CUuuid is sixteen bytes.
        output(|it: *mut [u8; 16]| unsafe { api::cuDeviceGetUuid_v2(it.cast(), self.handle) })
            .to(format_args!("read the UUID of device {}", self.ordinal))
    }

    pub fn attribute(&self, attribute: u32) -> Result<i32> {
        // SAFETY: it writes one integer.
        output(|it| unsafe { api::cuDeviceGetAttribute(it, attribute, self.handle) })
            .to(format_args!("read attribute {attribute} of device {}", self.ordinal))
    }

    pub(crate) fn known(&self, attribute: CUdevice_attribute) -> Result<u32> {
        self.attribute(attribute as u32).map(|value| value as u32)
    }

    pub fn can_access(&self, peer: &Self) -> Result<bool> {
        // SAFETY: it writes one integer.
        let can = output(|it| unsafe { api::cuDeviceCanAccessPeer(it, self.handle, peer.handle) });
        Ok(can.to(format_args!("ask whether device {} can reach device {}", self.ordinal, peer.ordinal))? != 0)
    }

    pub(crate) fn is(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }

    pub(crate) fn live_contexts(&self) -> Vec<Rc<Context>> {
        self.runtime.live_contexts().into_iter().filter(|context| context.device().is(self)).collect()
    }

    pub(crate) fn launch_limits(&self) -> Result<&LaunchLimits> {
        if let Some(limits) = self.limits.get() {
            return Ok(limits);
        }
        let three = |first: CUdevice_attribute| -> Result<[u32; 3]> {
            let axis = |index| self.attribute(first as u32 + index).map(|value| value as u32);
            Ok([axis(0)?, axis(1)?, axis(2)?])
        };
        let limits = LaunchLimits {
            major: self.known(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?,
            grid: three(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X)?,
            block: three(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X)?,
            threads: self.known(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?,
            shared: self.known(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?,
            multiprocessors: self.known(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?,
            threads_per_multiprocessor: self.known(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR)?,
            clusters: self.known(CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH)? != 0,
        };
        Ok(self.limits.get_or_init(|| limits))
    }
}
