//! NVRTC's entry points, in two tables, because one process may have devices that no one release knows.

use std::ffi::{c_char, c_int};

use cudarc::nvrtc::sys::nvrtcProgram;
use sgc_loader::table::{Failure, Slot};

#[derive(Clone, Copy)]
pub enum Table {
    Usual,
    Cuda12,
}

impl Table {
    pub fn slots(self) -> &'static [&'static Slot] {
        match self {
            Self::Usual => usual::SLOTS,
            Self::Cuda12 => cuda_12::SLOTS,
        }
    }
}

macro_rules! in_both_tables {
    ($(fn $name:ident($($argument:ident: $type:ty),* $(,)?);)*) => {
        mod usual {
            use super::{c_char, c_int, nvrtcProgram};
            sgc_loader::entry_points! { checked against cudarc::nvrtc::sys; $(fn $name($($argument: $type),*);)* }
        }

        mod cuda_12 {
            use super::{c_char, c_int, nvrtcProgram};
            sgc_loader::entry_points! { checked against cudarc::nvrtc::sys; $(fn $name($($argument: $type),*);)* }
        }

        #[allow(non_snake_case)]
        impl Table {$(
            pub unsafe fn $name(self, $($argument: $type),*) -> Result<(), Failure> {
                // SAFETY: the caller keeps the entry point's contract.
                unsafe {
                    match self {
                        Self::Usual => usual::$name($($argument),*),
                        Self::Cuda12 => cuda_12::$name($($argument),*),
                    }
                }
            }
        )*}
    };
}

in_both_tables! {
    fn nvrtcVersion(major: *mut c_int, minor: *mut c_int);
    fn nvrtcGetNumSupportedArchs(count: *mut c_int);
    fn nvrtcGetSupportedArchs(archs: *mut c_int);
    fn nvrtcCreateProgram(
        program: *mut nvrtcProgram, source: *const c_char, name: *const c_char, header_count: c_int,
        headers: *const *const c_char, header_names: *const *const c_char,
    );
    fn nvrtcDestroyProgram(program: *mut nvrtcProgram);
    fn nvrtcAddNameExpression(program: nvrtcProgram, expression: *const c_char);
    fn nvrtcCompileProgram(program: nvrtcProgram, flag_count: c_int, flags: *const *const c_char);
    fn nvrtcGetLoweredName(program: nvrtcProgram, expression: *const c_char, name: *mut *const c_char);
    fn nvrtcGetProgramLogSize(program: nvrtcProgram, size: *mut usize);
    fn nvrtcGetProgramLog(program: nvrtcProgram, log: *mut c_char);
    fn nvrtcGetPTXSize(program: nvrtcProgram, size: *mut usize);
    fn nvrtcGetPTX(program: nvrtcProgram, ptx: *mut c_char);
    fn nvrtcGetLTOIRSize(program: nvrtcProgram, size: *mut usize);
    fn nvrtcGetLTOIR(program: nvrtcProgram, code: *mut c_char);
    fn nvrtcGetCUBINSize(program: nvrtcProgram, size: *mut usize);
    fn nvrtcGetCUBIN(program: nvrtcProgram, cubin: *mut c_char);
}
