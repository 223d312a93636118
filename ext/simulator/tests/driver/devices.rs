use std::ffi::{CStr, c_char};

use sgc_simulator::check_environment;

use crate::support::*;

#[test]
fn before_initialisation() {
    isolated(&[], || {
        ok!(cuDriverGetVersion(&mut 0));
        assert_eq!(cu!(cuDeviceGetCount(&mut 0)), 3);
        assert_eq!(cu!(cuCtxGetCurrent(&mut 0_usize)), 3);
        assert_eq!(cu!(cuInit(1)), 1);
    });
}

fn assert_no_device() {
    assert_eq!(cu!(cuInit(0)), 100);
    assert_eq!(cu!(cuDeviceGetCount(&mut 0)), 3);
}

#[test]
fn no_visible_devices() {
    isolated(&[("CUDA_VISIBLE_DEVICES", "")], assert_no_device);
}

#[test]
fn zero_devices() {
    isolated(&[("SGC_CUDA_SIMULATED_DEVICES", "0")], assert_no_device);
}

#[test]
fn a_bad_device_count_is_explained() {
    isolated(&[("SGC_CUDA_SIMULATED_DEVICES", "17")], || {
        let expected = r#"SGC_CUDA_SIMULATED_DEVICES is "17", but must be a whole number of devices from 0 to 16"#;
        assert_eq!(check_environment().unwrap_err(), expected);
        assert_eq!(cu!(cuInit(0)), 1);
    });
}

#[test]
fn a_bad_memory_size_is_explained() {
    isolated(&[("SGC_CUDA_SIMULATED_MEMORY", "1G")], || {
        assert!(check_environment().unwrap_err().starts_with(r#"SGC_CUDA_SIMULATED_MEMORY is "1G", but"#));
    });
}

#[test]
fn devices_can_be_told_apart() {
    initialized(|| {
        assert_eq!([2, -1].map(|ordinal| cu!(cuDeviceGet(&mut 0, ordinal))), [101; 2]);
        assert_ne!(get!([u8; 13], cuDeviceGetPCIBusId(13, 0)), get!([u8; 13], cuDeviceGetPCIBusId(13, 1)));
        assert_ne!(get!([u8; 16], cuDeviceGetUuid_v2(0)), get!([u8; 16], cuDeviceGetUuid_v2(1)));
        assert_eq!([0, 1].map(|peer| get!(i32, cuDeviceCanAccessPeer(0, peer))), [0, 1]);
    });
}

#[test]
fn answers_stay_within_the_room_for_them() {
    initialized(|| {
        let mut name = [b'#'; 6];
        ok!(cuDeviceGetName(&raw mut name, 4, 0));
        assert_eq!(&name[3..], b"\0##");
        assert_eq!(cu!(cuDeviceGetCount(NULL)), 1);
    });
}

#[test]
fn error_names_are_those_of_the_header() {
    use cudarc::driver::sys::CUresult::*;
    let mut name = NULL;
    for code in [CUDA_SUCCESS, CUDA_ERROR_INVALID_PTX, CUDA_ERROR_HARDWARE_STACK_ERROR, CUDA_ERROR_KEY_ROTATION] {
        ok!(cuGetErrorName(code as u32, &raw mut name));
        // SAFETY: the driver's texts are static and end in NUL.
        assert_eq!(unsafe { CStr::from_ptr(name as *const c_char) }.to_str(), Ok(&*format!("{code:?}")));
    }
    assert_eq!((cu!(cuGetErrorName(12345, &raw mut name)), name), (1, NULL));
}
