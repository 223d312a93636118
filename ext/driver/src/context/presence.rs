//! What is installed, found out without initialising the driver, so that a server may ask before it forks.

use std::path::PathBuf;

use sgc_loader::toolkit::{self, Component};

use crate::Result;
use crate::source::{self, Source, choose, is_forked, loaded};

pub fn available(runtime: &crate::Runtime) -> bool {
    if is_forked() {
        return false;
    }
    if let Some(devices) = runtime.known_devices() {
        return !devices.is_empty();
    }
    let installed = loaded().map_or_else(|| choose().map_or(0, |it| it.device_count()), |it| it.device_count());
    any_visible(installed, std::env::var("CUDA_VISIBLE_DEVICES").ok().as_deref())
}

/// A library's version, and its path if it is a file.
pub type Installed = Option<(String, Option<PathBuf>)>;

/// The driver and each toolkit library, by name.
pub fn libraries(runtime: &crate::Runtime) -> Result<Vec<(&'static str, Installed)>> {
    let driver =
        source::driver_version().ok().map(|version| (source::dotted(version), loaded().and_then(Source::path)));
    let major = source::driver_major();
    runtime.run(move || {
        let components = [
            ("runtime", Component::Runtime),
            ("nvrtc", Component::Nvrtc),
            ("nvjitlink", Component::JitLink),
            ("cublas", Component::Blas),
            ("cusparse", Component::Sparse),
            ("cufft", Component::Fft),
            ("cupti", Component::Cupti),
            ("nvtx", Component::Nvtx),
            ("nvml", Component::Nvml),
            ("nccl", Component::Nccl),
            ("magma", Component::Magma),
        ];
        let installed = |component| {
            let found = toolkit::open(component, major).ok()?;
            Some((toolkit::version(component, &found)?, Some(found.path)))
        };
        Ok([("driver", driver)].into_iter().chain(components.map(|(name, which)| (name, installed(which)))).collect())
    })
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
