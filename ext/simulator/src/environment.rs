//! The environment variables that shape the simulated machine.

use std::env;
use std::ops::RangeInclusive;

pub struct Settings {
    pub devices: usize,
    /// Bytes on each device.
    pub memory: usize,
}

impl Settings {
    pub fn read() -> Result<Self, String> {
        let devices = number("SGC_CUDA_SIMULATED_DEVICES", "devices", 0..=16, 2)?;
        let mebibytes = number("SGC_CUDA_SIMULATED_MEMORY", "MiB", 1..=1 << 24, 1024)?;
        Ok(Self { devices: if devices_are_hidden() { 0 } else { devices }, memory: mebibytes << 20 })
    }
}

/// A list in `CUDA_VISIBLE_DEVICES` speaks of the host's real devices, so only the two ways to say "none" count.
fn devices_are_hidden() -> bool {
    env::var_os("CUDA_VISIBLE_DEVICES").is_some_and(|list| list.is_empty() || list == "-1")
}

fn number(variable: &str, unit: &str, range: RangeInclusive<usize>, default: usize) -> Result<usize, String> {
    let Some(value) = env::var_os(variable).filter(|value| !value.is_empty()) else { return Ok(default) };
    let value = value.to_string_lossy();
    value.trim().parse().ok().filter(|number| range.contains(number)).ok_or_else(|| {
        format!(
            "{variable} is {value:?}, but must be a whole number of {unit} from {} to {}",
            range.start(),
            range.end()
        )
    })
}
