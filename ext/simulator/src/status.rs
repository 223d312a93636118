//! The driver's result codes, with their names and descriptions.

use std::ffi::c_char;

use crate::abi::Out;

/// The error is one of the codes below.
pub type Status<T = ()> = Result<T, u32>;

macro_rules! codes {
    ($($code:literal $name:ident $text:literal)*) => {
        $(pub const $name: u32 = $code;)*

        /// Code, name and description. The texts end in NUL.
        const DESCRIPTIONS: &[(u32, &str, &str)] = &[
            (0, "CUDA_SUCCESS\0", "no error\0"),
            $(($name, concat!("CUDA_ERROR_", stringify!($name), "\0"), concat!($text, "\0")),)*
        ];
    };
}

codes! {
    1 INVALID_VALUE "an argument is invalid"
    2 OUT_OF_MEMORY "out of memory"
    3 NOT_INITIALIZED "the driver is not initialised"
    4 DEINITIALIZED "the driver is shutting down"
    5 PROFILER_DISABLED "the profiler is disabled"
    6 PROFILER_NOT_INITIALIZED "the profiler is not initialised"
    7 PROFILER_ALREADY_STARTED "the profiler has already started"
    8 PROFILER_ALREADY_STOPPED "the profiler has already stopped"
    34 STUB_LIBRARY "the driver library is a stub"
    36 CALL_REQUIRES_NEWER_DRIVER "the call needs a newer driver"
    46 DEVICE_UNAVAILABLE "the device is busy or unavailable"
    100 NO_DEVICE "there is no CUDA device"
    101 INVALID_DEVICE "no device has this ordinal"
    102 DEVICE_NOT_LICENSED "the device has no licence"
    200 INVALID_IMAGE "the image is not device code"
    201 INVALID_CONTEXT "the context is missing or invalid"
    202 CONTEXT_ALREADY_CURRENT "the context is already current"
    205 MAP_FAILED "mapping failed"
    206 UNMAP_FAILED "unmapping failed"
    207 ARRAY_IS_MAPPED "the array is still mapped"
    208 ALREADY_MAPPED "the resource is already mapped"
    209 NO_BINARY_FOR_GPU "the image has no code for this device"
    210 ALREADY_ACQUIRED "the resource is already acquired"
    211 NOT_MAPPED "the resource is not mapped"
    212 NOT_MAPPED_AS_ARRAY "the resource is not mapped as an array"
    213 NOT_MAPPED_AS_POINTER "the resource is not mapped as a pointer"
    214 ECC_UNCORRECTABLE "memory has an error that ECC cannot correct"
    215 UNSUPPORTED_LIMIT "the device does not have this limit"
    216 CONTEXT_ALREADY_IN_USE "another thread is using the context"
    217 PEER_ACCESS_UNSUPPORTED "these devices cannot be peers"
    218 INVALID_PTX "the PTX does not compile"
    219 INVALID_GRAPHICS_CONTEXT "the graphics context is invalid"
    220 NVLINK_UNCORRECTABLE "NVLink has an error that it cannot correct"
    221 JIT_COMPILER_NOT_FOUND "the PTX compiler is missing"
    222 UNSUPPORTED_PTX_VERSION "the PTX is newer than the driver"
    223 JIT_COMPILATION_DISABLED "compiling PTX is disabled"
    224 UNSUPPORTED_EXEC_AFFINITY "the device does not have this execution affinity"
    225 UNSUPPORTED_DEVSIDE_SYNC "device code may not synchronize the device"
    226 CONTAINED "the device contained a fault"
    300 INVALID_SOURCE "the kernel source is invalid"
    301 FILE_NOT_FOUND "the file was not found"
    302 SHARED_OBJECT_SYMBOL_NOT_FOUND "a shared object lacks a symbol"
    303 SHARED_OBJECT_INIT_FAILED "a shared object failed to initialise"
    304 OPERATING_SYSTEM "a system call failed"
    400 INVALID_HANDLE "the handle is invalid"
    401 ILLEGAL_STATE "the resource is in the wrong state for this call"
    402 LOSSY_QUERY "the answer would lose information"
    500 NOT_FOUND "the symbol was not found"
    600 NOT_READY "the work has not finished"
    700 ILLEGAL_ADDRESS "device code used an illegal address"
    701 LAUNCH_OUT_OF_RESOURCES "the launch needs more resources than there are"
    702 LAUNCH_TIMEOUT "the kernel ran for too long"
    703 LAUNCH_INCOMPATIBLE_TEXTURING "the launch mixes texturing modes"
    704 PEER_ACCESS_ALREADY_ENABLED "peer access is already enabled"
    705 PEER_ACCESS_NOT_ENABLED "peer access is not enabled"
    708 PRIMARY_CONTEXT_ACTIVE "the primary context is already active"
    709 CONTEXT_IS_DESTROYED "the context is destroyed"
    710 ASSERT "an assertion failed in device code"
    711 TOO_MANY_PEERS "there are too many peers"
    712 HOST_MEMORY_ALREADY_REGISTERED "the host memory is already registered"
    713 HOST_MEMORY_NOT_REGISTERED "the host memory is not registered"
    714 HARDWARE_STACK_ERROR "device code overran or damaged its stack"
    715 ILLEGAL_INSTRUCTION "device code ran an illegal instruction"
    716 MISALIGNED_ADDRESS "device code used a misaligned address"
    717 INVALID_ADDRESS_SPACE "device code used the wrong address space"
    718 INVALID_PC "device code jumped to an invalid address"
    719 LAUNCH_FAILED "the kernel failed"
    720 COOPERATIVE_LAUNCH_TOO_LARGE "the cooperative launch has too many blocks"
    721 TENSOR_MEMORY_LEAK "the kernel did not free its tensor memory"
    800 NOT_PERMITTED "the operation is not permitted"
    801 NOT_SUPPORTED "the operation is not supported"
    802 SYSTEM_NOT_READY "the system is not ready"
    803 SYSTEM_DRIVER_MISMATCH "the driver library and the kernel module differ in version"
    804 COMPAT_NOT_SUPPORTED_ON_DEVICE "the device lacks forward compatibility"
    805 MPS_CONNECTION_FAILED "the MPS server cannot be reached"
    806 MPS_RPC_FAILURE "a call to the MPS server failed"
    807 MPS_SERVER_NOT_READY "the MPS server is not ready"
    808 MPS_MAX_CLIENTS_REACHED "the MPS server has too many clients"
    809 MPS_MAX_CONNECTIONS_REACHED "the MPS server has too many connections"
    810 MPS_CLIENT_TERMINATED "the MPS server ended this client"
    811 CDP_NOT_SUPPORTED "dynamic parallelism is not supported here"
    812 CDP_VERSION_MISMATCH "versions of dynamic parallelism are mixed"
    900 STREAM_CAPTURE_UNSUPPORTED "the operation is not allowed during a capture"
    901 STREAM_CAPTURE_INVALIDATED "an earlier error broke the capture"
    902 STREAM_CAPTURE_MERGE "the operation would merge two captures"
    903 STREAM_CAPTURE_UNMATCHED "the capture began on another stream"
    904 STREAM_CAPTURE_UNJOINED "the capture has work that was not joined"
    905 STREAM_CAPTURE_ISOLATION "the capture would depend on work outside it"
    906 STREAM_CAPTURE_IMPLICIT "the default stream would depend on a capture"
    907 CAPTURED_EVENT "the event was last recorded in a capture"
    908 STREAM_CAPTURE_WRONG_THREAD "the capture began on another thread"
    909 TIMEOUT "the wait timed out"
    910 GRAPH_EXEC_UPDATE_FAILURE "the graph differs too much for an update"
    911 EXTERNAL_DEVICE "an external device failed"
    912 INVALID_CLUSTER_SIZE "the cluster size is invalid"
    913 FUNCTION_NOT_LOADED "the function is not loaded"
    914 INVALID_RESOURCE_TYPE "the resource has the wrong type"
    915 INVALID_RESOURCE_CONFIGURATION "the resources do not suit the operation"
    916 KEY_ROTATION "key rotation failed"
    999 UNKNOWN "the cause is unknown"
}

pub fn require(condition: bool, otherwise: u32) -> Status {
    if condition { Ok(()) } else { Err(otherwise) }
}

/// Whether the code means that a kernel faulted, which leaves the driver unusable.
pub fn is_fault(code: u32) -> bool {
    matches!(code, ILLEGAL_ADDRESS | ASSERT | HARDWARE_STACK_ERROR..=LAUNCH_FAILED)
}

pub fn name(code: u32, name: Out<*const c_char>) -> Status {
    answer(name, DESCRIPTIONS.iter().find(|entry| entry.0 == code).map(|entry| entry.1))
}

pub fn description(code: u32, text: Out<*const c_char>) -> Status {
    answer(text, DESCRIPTIONS.iter().find(|entry| entry.0 == code).map(|entry| entry.2))
}

fn answer(out: Out<*const c_char>, text: Option<&'static str>) -> Status {
    out.set(text.map_or(std::ptr::null(), |text| text.as_ptr().cast()))?;
    require(text.is_some(), INVALID_VALUE)
}
