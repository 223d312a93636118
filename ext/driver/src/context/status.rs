//! What NVML tells of a device at this moment.

use std::ffi::{CString, c_void};
use std::sync::atomic::{AtomicBool, Ordering};

use sgc_loader::table::Failure;
use sgc_loader::toolkit::Component;

use super::Device;
use crate::error::{fail, library_error, output};
use crate::{Error, Result, code, source};

const NO_PERMISSION: u32 = 4;
const NOT_FOUND: u32 = 6;
const INSUFFICIENT_SIZE: u32 = 7;
const GPU_SENSOR: u32 = 0;
const MULTIPROCESSOR_CLOCK: u32 = 1;
const MEMORY_CLOCK: u32 = 2;

// cudarc has no NVML. These follow nvml.h.
mod api {
    use std::ffi::{c_char, c_void};

    #[derive(Clone, Copy, Default)]
    #[repr(C)]
    pub struct Memory {
        pub version: u32,
        pub total: u64,
        pub reserved: u64,
        pub free: u64,
        pub used: u64,
    }

    #[derive(Clone, Copy, Default)]
    #[repr(C)]
    pub struct Process {
        pub pid: u32,
        pub memory: u64,
        pub instances: [u32; 2],
    }

    sgc_loader::entry_points! {
        fn nvmlInit_v2();
        fn nvmlDeviceGetHandleByUUID(uuid: *const c_char, device: *mut *mut c_void);
        fn nvmlDeviceGetUtilizationRates(device: *mut c_void, of_kernels_and_memory: *mut [u32; 2]);
        fn nvmlDeviceGetMemoryInfo_v2(device: *mut c_void, memory: *mut Memory);
        fn nvmlDeviceGetTemperature(device: *mut c_void, sensor: u32, celsius: *mut u32);
        fn nvmlDeviceGetPowerUsage(device: *mut c_void, milliwatts: *mut u32);
        fn nvmlDeviceGetEnforcedPowerLimit(device: *mut c_void, milliwatts: *mut u32);
        fn nvmlDeviceGetClockInfo(device: *mut c_void, clock: u32, megahertz: *mut u32);
        fn nvmlDeviceGetCurrentClocksEventReasons(device: *mut c_void, reasons: *mut u64);
        fn nvmlDeviceGetCurrentClocksThrottleReasons(device: *mut c_void, reasons: *mut u64);
        fn nvmlDeviceGetComputeRunningProcesses_v3(device: *mut c_void, count: *mut u32, processes: *mut Process);
    }
}

/// `None` stands for what the card does not tell.
pub struct Status {
    /// In percent, of kernels and of memory.
    pub utilization: Option<[u32; 2]>,
    /// Used, free and total bytes.
    pub memory: Option<[u64; 3]>,
    pub celsius: Option<u32>,
    /// Now, and at most.
    pub milliwatts: [Option<u32>; 2],
    /// Of the multiprocessors and of memory.
    pub megahertz: [Option<u32>; 2],
    /// NVML's bits.
    pub clock_reasons: Option<u64>,
    /// Each one's id and bytes.
    pub processes: Option<Vec<(u32, Option<u64>)>>,
}

impl Device {
    /// NVML numbers devices in its own way, so it is given the UUID's digits, as in "8932f937-…".
    pub fn status(&self, digits: String) -> Result<Status> {
        source::check_not_forked()?;
        self.runtime.run_even_in_capture(move || start().and_then(|()| find(&digits)).map(read), Ok)
    }
}

fn error(failure: Failure) -> Error {
    library_error("NVML", failure, |it| if it == NO_PERMISSION { code::NOT_PERMITTED } else { code::UNKNOWN })
}

fn start() -> Result<()> {
    static STARTED: AtomicBool = AtomicBool::new(false);
    if !STARTED.load(Ordering::Acquire) {
        source::load()?.fill_library(Component::Nvml, api::SLOTS)?;
        // SAFETY: it takes nothing, and may be called again.
        unsafe { api::nvmlInit_v2() }.map_err(error)?;
        STARTED.store(true, Ordering::Release);
    }
    Ok(())
}

fn find(digits: &str) -> Result<*mut c_void> {
    for kind in ["GPU", "MIG"] {
        let uuid = CString::new(format!("{kind}-{digits}")).unwrap_or_default();
        // SAFETY: the text ends in NUL, and NVML writes one handle.
        match output(|it| unsafe { api::nvmlDeviceGetHandleByUUID(uuid.as_ptr(), it) }) {
            Err(Failure { status: Some(NOT_FOUND), .. }) => {}
            found => return found.map_err(error),
        }
    }
    fail!(code::NOT_FOUND, "NVML knows no device with the UUID {digits}")
}

fn read(device: *mut c_void) -> Status {
    let mut memory = api::Memory { version: size_of::<api::Memory>() as u32 | 2 << 24, ..Default::default() };
    // SAFETY: the handle is NVML's, and each call writes one value of the type that it is given.
    unsafe {
        let has_memory = api::nvmlDeviceGetMemoryInfo_v2(device, &mut memory).is_ok();
        let clock = |which| output(|it| api::nvmlDeviceGetClockInfo(device, which, it)).ok();
        // The first name came with driver 535.
        let reasons = [api::nvmlDeviceGetCurrentClocksEventReasons, api::nvmlDeviceGetCurrentClocksThrottleReasons];
        Status {
            utilization: output(|it| api::nvmlDeviceGetUtilizationRates(device, it)).ok(),
            memory: has_memory.then_some([memory.used, memory.free, memory.total]),
            celsius: output(|it| api::nvmlDeviceGetTemperature(device, GPU_SENSOR, it)).ok(),
            milliwatts: [api::nvmlDeviceGetPowerUsage, api::nvmlDeviceGetEnforcedPowerLimit]
                .map(|read| output(|it| read(device, it)).ok()),
            megahertz: [MULTIPROCESSOR_CLOCK, MEMORY_CLOCK].map(clock),
            clock_reasons: reasons.iter().find_map(|read| output(|it| read(device, it)).ok()),
            processes: processes(device),
        }
    }
}

fn processes(device: *mut c_void) -> Option<Vec<(u32, Option<u64>)>> {
    let mut count = 0;
    loop {
        // More may start between two calls.
        count += 8;
        let mut found = vec![api::Process::default(); count as usize];
        // SAFETY: NVML writes at most `count` entries.
        match unsafe { api::nvmlDeviceGetComputeRunningProcesses_v3(device, &mut count, found.as_mut_ptr()) } {
            Err(Failure { status: Some(INSUFFICIENT_SIZE), .. }) => {}
            Err(_) => return None,
            Ok(()) => {
                let told = |it: &api::Process| (it.pid, (it.memory != u64::MAX).then_some(it.memory));
                return Some(found.iter().take(count as usize).map(told).collect());
            }
        }
    }
}
