//! Stands in for NVML. A simulated device has memory and this one process, and no sensors.

use std::convert::identity;

use crate::abi::{Handle, In, Out};
use crate::libraries::entry_points;
use crate::machine::initialized;
use crate::status::{Status, require};

const INVALID_ARGUMENT: u32 = 2;
const NOT_SUPPORTED: u32 = 3;
const NOT_FOUND: u32 = 6;
const INSUFFICIENT_SIZE: u32 = 7;
const ARGUMENT_VERSION_MISMATCH: u32 = 25;
/// "sgc-simulated-" and a zero, in hexadecimal. The ordinal follows.
const UUID_PREFIX: &[u8] = b"GPU-7367632d-7369-6d75-6c61-7465642d00";

/// A handle is the ordinal plus one.
fn find(uuid: In<u8>, device: Out<Handle>) -> Status {
    let digits = uuid.text()?.strip_prefix(UUID_PREFIX).and_then(|it| str::from_utf8(it).ok());
    let ordinal = digits.and_then(|it| usize::from_str_radix(it, 16).ok()).ok_or(NOT_FOUND)?;
    require(ordinal < initialized()?.devices.len(), NOT_FOUND)?;
    device.set(ordinal + 1)
}

/// Its total and free bytes.
fn memory_of(device: Handle) -> Status<[u64; 2]> {
    let machine = initialized()?;
    let device = machine.devices.get(device.wrapping_sub(1)).ok_or(INVALID_ARGUMENT)?;
    Ok([device.total as u64, device.free as u64])
}

/// The words are the version, and the total, reserved, free and used bytes.
fn memory(device: Handle, words: Out<[u64; 5]>) -> Status {
    let ([total, free], version) = (memory_of(device)?, words.input().get()?[0]);
    require(version as u32 == 40 | 2 << 24, ARGUMENT_VERSION_MISMATCH)?;
    words.set([version, total, 0, free, total - free])
}

/// An entry's words are the id, the bytes, and the instances of a divided card.
fn processes(device: Handle, count: Out<u32>, entries: Out<[u64; 3]>) -> Status {
    let ([total, free], room) = (memory_of(device)?, count.input().get()?);
    let has_context = initialized()?.contexts.live.values().any(|context| context.device + 1 == device);
    count.set(has_context.into())?;
    require(room >= has_context.into(), INSUFFICIENT_SIZE)?;
    if has_context { entries.set([std::process::id().into(), total - free, u64::MAX]) } else { Ok(()) }
}

fn untold(device: Handle) -> Status {
    memory_of(device).and(Err(NOT_SUPPORTED))
}

fn start() -> Status {
    Ok(())
}

entry_points! {
    identity {
        nvmlInit_v2() => start;
        nvmlDeviceGetHandleByUUID(uuid: In<u8>, device: Out<Handle>) => find;
        nvmlDeviceGetMemoryInfo_v2(device: Handle, words: Out<[u64; 5]>) => memory;
        nvmlDeviceGetComputeRunningProcesses_v3(device: Handle, count: Out<u32>, entries: Out<[u64; 3]>) => processes;
        nvmlDeviceGetUtilizationRates(device: Handle, _rates: usize) => untold[device];
        nvmlDeviceGetTemperature(device: Handle, _sensor: u32, _celsius: usize) => untold[device];
        nvmlDeviceGetPowerUsage(device: Handle, _milliwatts: usize) => untold[device];
        nvmlDeviceGetEnforcedPowerLimit(device: Handle, _milliwatts: usize) => untold[device];
        nvmlDeviceGetClockInfo(device: Handle, _clock: u32, _megahertz: usize) => untold[device];
        nvmlDeviceGetCurrentClocksEventReasons(device: Handle, _reasons: usize) => untold[device];
    }
}
