//! The entry points of the libraries that stand in for NVIDIA's.

use std::ffi::c_void;
use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::status::{Status, UNKNOWN};
use crate::{activity, linalg, nccl, nvml};

/// A library's entry point of this exact name.
pub fn library_entry_point(name: &str) -> Option<*const c_void> {
    [linalg::entry_point, activity::entry_point, nccl::entry_point, nvml::entry_point]
        .iter()
        .find_map(|find| find(name))
}

/// `status` turns the implementation's code into the library's own.
pub fn contained(name: &'static str, status: fn(u32) -> u32, work: impl FnOnce() -> Status) -> u32 {
    activity::announce(name);
    catch_unwind(AssertUnwindSafe(work)).unwrap_or(Err(UNKNOWN)).map_or_else(status, |()| 0)
}

/// An implementation gets the entry point's own arguments, unless others follow it in brackets.
macro_rules! forward {
    ($implementation:path, ($($own:expr),*)) => { $implementation($($own),*) };
    ($implementation:path, $_own:tt, $($given:expr),*) => { $implementation($($given),*) };
}

/// Defines the entry points, and `entry_point`, which finds them by name.
macro_rules! entry_points {
    ($($status:ident {
        $($name:ident($($argument:ident: $type:ty),* $(,)?) => $implementation:path $([$($given:expr),* $(,)?])?;)*
    })*) => {
        pub fn entry_point(name: &str) -> Option<*const std::ffi::c_void> {
            match name {
                $($(stringify!($name) => Some($name as *const std::ffi::c_void),)*)*
                _ => None,
            }
        }

        $($(
            #[allow(non_snake_case)]
            extern "C" fn $name($($argument: $type),*) -> u32 {
                $crate::libraries::contained(stringify!($name), $status, || {
                    $crate::libraries::forward!($implementation, ($($argument),*) $($(, $given)*)?)
                })
            }
        )*)*
    };
}

pub(crate) use {entry_points, forward};
