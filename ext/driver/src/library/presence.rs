//! Tells whether a GPU is usable without initialising the driver, so that a server may ask before it forks.

use std::path::Path;

use sgc_loader::Library;

use super::{LOADED, Source, is_forked};

pub fn available(runtime: &crate::Runtime) -> bool {
    if is_forked() {
        return false;
    }
    if let Some(count) = runtime.known_device_count() {
        return count > 0;
    }
    let installed = match LOADED.get().cloned().or_else(|| Source::find().ok()) {
        None => 0,
        Some(Source::Simulator) => {
            std::env::var("SGC_CUDA_SIMULATED_DEVICES").ok().and_then(|count| count.trim().parse().ok()).unwrap_or(2)
        }
        Some(Source::File(..)) => count_with_nvml().unwrap_or_else(count_device_files),
    };
    any_visible(installed, std::env::var("CUDA_VISIBLE_DEVICES").ok().as_deref())
}

fn count_with_nvml() -> Option<u32> {
    type Plain = unsafe extern "C" fn() -> u32;
    type Count = unsafe extern "C" fn(*mut u32) -> u32;
    let nvml = Library::open("libnvidia-ml.so.1".as_ref()).ok()?;
    let mut count = 0;
    // SAFETY: these are the signatures in nvml.h, and NVML counts its own initialisations.
    unsafe {
        let start = std::mem::transmute::<*const std::ffi::c_void, Plain>(nvml.symbol("nvmlInit_v2")?);
        let stop = std::mem::transmute::<*const std::ffi::c_void, Plain>(nvml.symbol("nvmlShutdown")?);
        let read = std::mem::transmute::<*const std::ffi::c_void, Count>(nvml.symbol("nvmlDeviceGetCount_v2")?);
        if start() == 0 {
            read(&mut count);
            stop();
        }
    }
    Some(count)
}

fn count_device_files() -> u32 {
    let files = (0..64).map(|index| format!("/dev/nvidia{index}")).chain(["/dev/dxg".into()]);
    files.filter(|file| Path::new(file).exists()).count() as u32
}

/// The driver reads the list up to its first invalid entry, so only the first one matters here.
fn any_visible(installed: u32, list: Option<&str>) -> bool {
    let Some(list) = list else { return installed > 0 };
    let first = list.split(',').next().unwrap_or_default().trim();
    match first.parse::<u32>() {
        Ok(index) => index < installed,
        Err(_) => installed > 0 && (first.starts_with("GPU-") || first.starts_with("MIG-")),
    }
}

#[cfg(test)]
mod tests {
    use super::any_visible;

    #[test]
    fn the_first_entry_of_the_list_decides() {
        for list in [None, Some("1"), Some("0,9"), Some("GPU-8932f937")] {
            assert!(any_visible(2, list), "{list:?}");
            assert!(!any_visible(0, list), "{list:?}");
        }
        for list in ["", "-1", "2,0", "none"] {
            assert!(!any_visible(2, Some(list)), "{list}");
        }
    }
}
