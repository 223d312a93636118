//! Tells whether a GPU is usable without initialising the driver, so that a server may ask before it forks.

use super::{choose, is_forked, source};

pub fn available(runtime: &crate::Runtime) -> bool {
    if is_forked() {
        return false;
    }
    if let Some(count) = runtime.known_device_count() {
        return count > 0;
    }
    let installed = source().map_or_else(|| choose().map_or(0, |it| it.device_count()), |it| it.device_count());
    any_visible(installed, std::env::var("CUDA_VISIBLE_DEVICES").ok().as_deref())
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
