use std::ffi::{CStr, c_void};
use std::process::Command;
use std::ptr::{null, null_mut};
use std::{env, thread};

use sgc_simulator::control;

pub const MIB: usize = 1 << 20;
pub const NULL: usize = 0;
pub const BLOCKING: u32 = 0;
pub const NON_BLOCKING: u32 = 1;

pub const PTX: &CStr = c".version 7.0
.target sm_75
.address_size 64
.visible .global .align 4 .u32 answer = 42;
.visible .global .align 4 .b8 blank[8];
.visible .entry empty() { ret; }
.visible .entry store(.param .u64 p) { ret; }
.visible .entry mixed(.param .u8 c, .param .f64 d, .param .u16 s, .param .u64 l, .param .u64 p) { ret; }
";

/// Calls an entry point. Each argument must have the width of its C parameter.
macro_rules! cu {
    (@infer $argument:expr) => { _ };
    ($name:ident($($argument:expr),*)) => {{
        let address = sgc_simulator::entry_point(stringify!($name)).expect(stringify!($name));
        // SAFETY: the tests pass what cuda.h asks for.
        let function: extern "C" fn($(cu!(@infer $argument)),*) -> u32 = unsafe { $crate::support::cast(address) };
        function($($argument),*)
    }};
}

macro_rules! ok {
    ($($call:tt)*) => { assert_eq!(cu!($($call)*), 0, stringify!($($call)*)) };
}

/// Calls an entry point whose first parameter is its result.
macro_rules! get {
    ($type:ty, $name:ident($($argument:expr),*)) => {{
        let mut result = <$type>::default();
        ok!($name(&raw mut result $(, $argument)*));
        result
    }};
}

/// # Safety
/// `Function` must be the type of the function at the address.
pub unsafe fn cast<Function>(address: *const c_void) -> Function {
    // SAFETY: the caller's promise.
    unsafe { std::mem::transmute_copy(&address) }
}

/// Runs the calling test again in a process of its own, since the driver's state is global, and there runs `case`.
pub fn isolated(variables: &[(&str, &str)], case: impl FnOnce()) {
    const MARK: &str = "SGC_SIMULATOR_TEST_IS_ISOLATED";
    if env::var_os(MARK).is_some() {
        case();
        return assert_eq!(control::misuses(), [""; 0]);
    }
    let output = Command::new(env::current_exe().unwrap())
        .args(["--exact", thread::current().name().unwrap()])
        .env_remove("CUDA_VISIBLE_DEVICES")
        .env_remove("SGC_CUDA_SIMULATED_DEVICES")
        .env_remove("SGC_CUDA_SIMULATED_MEMORY")
        .env(MARK, "1")
        .envs(variables.iter().copied())
        .output()
        .unwrap();
    let report = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success() && report.contains(" 1 passed"), "{}\n{report}", output.status);
}

pub fn initialized(case: impl FnOnce()) {
    isolated(&[], || {
        ok!(cuInit(0));
        case();
    });
}

pub fn in_context(case: impl FnOnce(usize)) {
    initialized(|| case(create(0)));
}

pub fn assert_misuse(words: &str) {
    let log = control::misuses();
    assert!(log.len() == 1 && log[0].contains(words), "{log:?}");
}

pub fn create(device: i32) -> usize {
    get!(usize, cuCtxCreate_v2(0, device))
}

pub fn current() -> usize {
    get!(usize, cuCtxGetCurrent())
}

pub fn stream(flags: u32) -> usize {
    get!(usize, cuStreamCreateWithPriority(flags, 0))
}

pub fn event() -> usize {
    get!(usize, cuEventCreate(0))
}

pub fn allocate(bytes: usize) -> usize {
    get!(usize, cuMemAlloc_v2(bytes))
}

pub fn default_pool(device: i32) -> usize {
    get!(usize, cuDeviceGetDefaultMemPool(device))
}

pub fn fill(address: usize, value: u8, count: usize, stream: usize) -> u32 {
    cu!(cuMemsetD8Async(address, value, count, stream))
}

/// Reads on a stream of its own, which waits for no other.
pub fn peek<const LENGTH: usize>(address: usize) -> [u8; LENGTH] {
    let (mut bytes, stream) = ([0; LENGTH], stream(NON_BLOCKING));
    ok!(cuMemcpyDtoHAsync_v2(&raw mut bytes, address, LENGTH, stream));
    ok!(cuStreamDestroy_v2(stream));
    bytes
}

pub fn module() -> usize {
    get!(usize, cuModuleLoadDataEx(PTX.as_ptr(), 0, NULL, NULL))
}

pub fn kernel(name: &CStr) -> usize {
    get!(usize, cuModuleGetFunction(module(), name.as_ptr()))
}

pub fn launch_shaped(function: usize, grid: u32, block: u32, shared: u32) -> u32 {
    cu!(cuLaunchKernel(function, grid, 1, 1, block, 1, 1, shared, NULL, NULL, NULL))
}

pub fn launch_with(function: usize, pointer: usize, stream: usize) -> u32 {
    let parameters = [&raw const pointer, null()];
    cu!(cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, stream, parameters.as_ptr(), null_mut::<c_void>()))
}
