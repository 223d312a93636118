//! What the gem's own checks keep its specs from reaching. Statuses are cublas_api.h's.

use sgc_simulator::control::{hold, release};

use crate::support::*;

const FLOAT: u32 = 0;
const HALF: u32 = 2;
const INVALID_VALUE: u32 = 7;
const NOT_SUPPORTED: u32 = 15;

macro_rules! library {
    ($name:ident($($argument:expr),*)) => {{
        let address = sgc_simulator::library_entry_point(stringify!($name)).expect(stringify!($name));
        // SAFETY: the tests pass what the library's header asks for.
        let function: extern "C" fn($(cu!(@infer $argument)),*) -> u32 = unsafe { cast(address) };
        function($($argument),*)
    }};
}

fn handle_on(stream: usize) -> usize {
    let mut handle = 0_usize;
    assert_eq!([library!(cublasCreate_v2(&raw mut handle)), library!(cublasSetStream_v2(handle, stream))], [0, 0]);
    handle
}

fn write(address: usize, values: &[f32]) -> usize {
    ok!(cuMemcpyHtoDAsync_v2(address, values.as_ptr(), size_of_val(values), NULL));
    address
}

fn floats(values: &[f32]) -> usize {
    write(allocate(size_of_val(values)), values)
}

fn read<const N: usize>(address: usize) -> [f32; N] {
    std::array::from_fn(|index| f32::from_ne_bytes(peek(address + 4 * index)))
}

fn scale(handle: usize, alpha: usize, x: usize, n: i64, step: i64) -> u32 {
    library!(cublasScalEx_64(handle, n, alpha, FLOAT, x, FLOAT, step, FLOAT))
}

fn on_host(value: &f32) -> usize {
    std::ptr::from_ref(value).expose_provenance()
}

#[test]
fn a_host_factor_is_read_by_the_call_and_a_device_factor_by_the_work() {
    in_context(|context| {
        let held = stream(NON_BLOCKING);
        let (handle, x, factor) = (handle_on(held), floats(&[1.0, 2.0]), floats(&[0.0]));
        let token = hold(context, held).unwrap();
        let mut alpha = 3.0;
        assert_eq!(scale(handle, on_host(&alpha), x, 2, 1), 0);
        alpha = 100.0;
        assert_eq!(library!(cublasSetPointerMode_v2(handle, 1_u32)), 0);
        assert_eq!(scale(handle, on_host(&alpha), x, 2, 1), INVALID_VALUE);
        assert_eq!(scale(handle, factor, x, 2, 1), 0);
        write(factor, &[5.0]);
        assert_eq!(read(x), [1.0, 2.0]);
        release(token);
        assert_eq!(read(x), [15.0, 30.0]);
    });
}

#[test]
fn a_result_for_the_host_waits_for_the_stream() {
    in_context(|context| {
        let held = stream(NON_BLOCKING);
        let (handle, x) = (handle_on(held), floats(&[3.0, 4.0]));
        let token = hold(context, held).unwrap();
        assert_eq!(scale(handle, on_host(&2.0), x, 2, 1), 0);
        let waiter = std::thread::spawn(move || {
            ok!(cuCtxSetCurrent(context));
            let mut length = [0.0_f32, -1.0];
            assert_eq!(library!(cublasNrm2Ex_64(handle, 2_i64, x, FLOAT, 1_i64, &raw mut length, FLOAT, FLOAT)), 0);
            length
        });
        std::thread::sleep(std::time::Duration::from_millis(20));
        release(token);
        assert_eq!(waiter.join().unwrap(), [10.0, -1.0]);
    });
}

#[test]
fn steps_and_pitches_skip_what_lies_between() {
    in_context(|_| {
        let (handle, a) = (handle_on(NULL), floats(&[1.0, 2.0, -7.0, 3.0, 4.0]));
        let (x, y) = (floats(&[10.0, -7.0, 100.0]), floats(&[0.0, -7.0, -7.0, 0.0]));
        let (one, zero) = (on_host(&1.0), on_host(&0.0));
        assert_eq!(library!(cublasSgemv_v2_64(handle, 0, 2_i64, 2_i64, one, a, 3_i64, x, 2_i64, zero, y, 3_i64)), 0);
        assert_eq!(read(y), [310.0, -7.0, -7.0, 420.0]);
    });
}

#[test]
fn an_operand_must_lie_within_one_allocation() {
    in_context(|_| {
        let (handle, x, two) = (handle_on(NULL), floats(&[1.0; 4]), on_host(&2.0));
        let wrong = [(x, 5, 1), (x + 4, 4, 1), (x, 3, 2), (x + 2, 1, 1), (x, -1, 1), (x, i64::MAX, 9), (two, 1, 1)];
        assert_eq!(wrong.map(|(at, n, step)| scale(handle, two, at, n, step)), [INVALID_VALUE; 7]);
        assert_eq!(library!(cublasScalEx_64(handle, 1_i64, two, FLOAT, x, HALF, 1_i64, FLOAT)), NOT_SUPPORTED);
        assert_eq!(read(x), [1.0; 4]);
    });
}

#[test]
fn freed_memory_and_destroyed_handles_are_misuses() {
    in_context(|context| {
        let (held, other) = (stream(NON_BLOCKING), stream(NON_BLOCKING));
        let (handle, x) = (handle_on(held), get!(usize, cuMemAllocFromPoolAsync(4_usize, default_pool(0), other)));
        let token = hold(context, held).unwrap();
        assert_eq!(scale(handle, on_host(&2.0), x, 1, 1), 0);
        ok!(cuMemFreeAsync(x, other));
        release(token);
        assert_misuse("a library call ran after its memory");

        assert_eq!(library!(cublasDestroy_v2(handle)), 0);
        assert_ne!(scale(handle, on_host(&2.0), floats(&[1.0]), 1, 1), 0);
        assert_misuse("after it was destroyed");
    });
}
