//! Asks a toolkit library for its version.

use std::ffi::{CStr, c_int, c_void};
use std::mem::transmute;

use super::{Component, Found};

/// The version that a library reports, such as "13.0.2". CUDA is not initialised.
pub fn version(component: Component, found: &Found) -> Option<String> {
    let address = found.library.symbol(component.version_symbol()).filter(|address| !address.is_null())?;
    let parts = match component {
        Component::Runtime => runtime(address),
        Component::Nvrtc | Component::JitLink => major_and_minor(address),
        Component::Blas | Component::Sparse | Component::Fft => properties(address),
        Component::Cupti | Component::Nccl => packed(address),
        Component::Nvtx => Some(vec![if found.library.symbol("nvtxRangePushPayload").is_some() { 3 } else { 2 }]),
        Component::Nvml => return text(address),
        Component::Magma => magma(address),
    }?;
    Some(parts.iter().map(ToString::to_string).collect::<Vec<_>>().join("."))
}

fn runtime(address: *const c_void) -> Option<Vec<c_int>> {
    type GetVersion = unsafe extern "C" fn(*mut c_int) -> u32;
    let mut number = 0;
    // SAFETY: this is the signature of cudaRuntimeGetVersion.
    let status = unsafe { transmute::<*const c_void, GetVersion>(address)(&mut number) };
    (status == 0).then(|| vec![number / 1000, number % 1000 / 10])
}

/// Two decimal digits each for the minor and the patch. Before CUDA 13, CUPTI's is a plain count.
fn packed(address: *const c_void) -> Option<Vec<c_int>> {
    type GetVersion = unsafe extern "C" fn(*mut c_int) -> u32;
    let mut number = 0;
    // SAFETY: this is the signature of ncclGetVersion and, but for the sign, of cuptiGetVersion.
    let status = unsafe { transmute::<*const c_void, GetVersion>(address)(&mut number) };
    let parts = if number < 10_000 { vec![number] } else { vec![number / 10_000, number / 100 % 100, number % 100] };
    (status == 0).then_some(parts)
}

fn text(address: *const c_void) -> Option<String> {
    type GetVersion = unsafe extern "C" fn(*mut u8, u32) -> u32;
    let mut bytes = [0; 81];
    // SAFETY: this is the signature of nvmlSystemGetNVMLVersion, which writes at most the 80 bytes that it is offered.
    let status = unsafe { transmute::<*const c_void, GetVersion>(address)(bytes.as_mut_ptr(), 80) };
    CStr::from_bytes_until_nul(&bytes).ok().filter(|_| status == 0).map(|it| it.to_string_lossy().into_owned())
}

fn major_and_minor(address: *const c_void) -> Option<Vec<c_int>> {
    type Version = unsafe extern "C" fn(*mut c_int, *mut c_int) -> u32;
    let (mut major, mut minor) = (0, 0);
    // SAFETY: this is the signature of nvrtcVersion and, but for the sign, of nvJitLinkVersion.
    let status = unsafe { transmute::<*const c_void, Version>(address)(&mut major, &mut minor) };
    (status == 0).then(|| vec![major, minor])
}

fn properties(address: *const c_void) -> Option<Vec<c_int>> {
    type GetProperty = unsafe extern "C" fn(u32, *mut c_int) -> u32;
    const MAJOR_MINOR_PATCH: [u32; 3] = [0, 1, 2];
    let ask = |property| {
        let mut value = 0;
        // SAFETY: this is the signature of cublasGetProperty and cusparseGetProperty.
        let status = unsafe { transmute::<*const c_void, GetProperty>(address)(property, &mut value) };
        (status == 0).then_some(value)
    };
    MAJOR_MINOR_PATCH.into_iter().map(ask).collect()
}

fn magma(address: *const c_void) -> Option<Vec<c_int>> {
    // Its integers have 32 or 64 bits, by build. A zeroed little-endian i64 takes either.
    type Version = unsafe extern "C" fn(*mut i64, *mut i64, *mut i64);
    let (mut major, mut minor, mut micro) = (0, 0, 0);
    // SAFETY: this is the signature of magma_version, with room for the wider integer.
    unsafe { transmute::<*const c_void, Version>(address)(&mut major, &mut minor, &mut micro) };
    [major, minor, micro].into_iter().map(|part| part.try_into().ok()).collect()
}
