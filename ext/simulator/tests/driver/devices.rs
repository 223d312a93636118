use std::ffi::{CStr, c_char};

use sgc_simulator::check_environment;

use crate::support::*;

#[test]
fn before_initialisation() {
    isolated(&[], || {
        assert_eq!(get!(i32, cuDriverGetVersion()), 13000);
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
fn identity_and_attributes() {
    initialized(|| {
        assert_eq!(get!(i32, cuDeviceGetCount()), 2);
        assert_eq!([99, -1].map(|ordinal| cu!(cuDeviceGet(&mut 0, ordinal))), [101; 2]);
        assert_eq!(&get!([u8; 10], cuDeviceGetName(10, 0)), b"Simulated\0");
        assert_eq!(&get!([u8; 13], cuDeviceGetPCIBusId(13, 1)), b"0000:01:06.0\0");
        assert_ne!(get!([u8; 16], cuDeviceGetUuid_v2(0)), get!([u8; 16], cuDeviceGetUuid_v2(1)));
        assert_eq!(get!(usize, cuDeviceTotalMem_v2(1)), 1024 * MIB);
        assert_eq!(
            [1, 16, 33, 75, 131, 147].map(|it| get!(i32, cuDeviceGetAttribute(it, 1))),
            [1024, 132, 1, 9, -1, 0]
        );
        assert_eq!([0, 148].map(|it| cu!(cuDeviceGetAttribute(&mut 0, it, 0))), [1; 2]);
        assert_eq!([0, 1].map(|peer| get!(i32, cuDeviceCanAccessPeer(0, peer))), [0, 1]);
        assert_eq!(cu!(cuDeviceGetCount(NULL)), 1);
    });
}

#[test]
fn error_names() {
    // SAFETY: the driver's texts are static and end in NUL.
    let text = |address: usize| unsafe { CStr::from_ptr(address as *const c_char) };
    let (mut name, mut description) = (NULL, NULL);
    ok!(cuGetErrorName(709, &raw mut name));
    ok!(cuGetErrorString(2, &raw mut description));
    assert_eq!([name, description].map(text), [c"CUDA_ERROR_CONTEXT_IS_DESTROYED", c"out of memory"]);
    assert_eq!((cu!(cuGetErrorName(12345, &raw mut name)), name), (1, NULL));
}
