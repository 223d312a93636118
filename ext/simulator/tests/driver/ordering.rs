use std::thread;

use sgc_simulator::control::{self, hold, release};

use crate::support::*;

#[test]
fn only_a_dependency_orders_two_streams() {
    in_context(|context| {
        let [first, ordered, careless] = [NON_BLOCKING; 3].map(stream);
        let (memory, written) = (allocate(3), event());
        fill(memory, 1, 3, first);
        let token = hold(context, first).unwrap();
        let mut source = [2_u8];
        ok!(cuMemcpyHtoDAsync_v2(memory, &raw const source, 1_usize, first));
        source.fill(3);
        ok!(cuEventRecord(written, first));
        ok!(cuStreamDestroy_v2(first));
        ok!(cuStreamWaitEvent(ordered, written, 0));
        ok!(cuMemcpyAsync(memory + 1, memory, 1_usize, ordered));
        ok!(cuMemcpyAsync(memory + 2, memory, 1_usize, careless));
        let states = || [cu!(cuEventQuery(written)), cu!(cuStreamQuery(ordered)), cu!(cuStreamQuery(careless))];
        assert_eq!((states(), peek(memory)), ([600, 600, 0], [1, 1, 1]));
        release(token);
        assert_eq!((states(), peek(memory)), ([0; 3], [2, 2, 1]));
    });
}

#[test]
fn the_legacy_stream_is_ordered_with_blocking_streams() {
    in_context(|context| {
        let ([held, blocking, free], memory) = ([BLOCKING, BLOCKING, NON_BLOCKING].map(stream), allocate(4));
        fill(memory, 0, 4, NULL);
        let token = hold(context, held).unwrap();
        assert_eq!(cu!(cuStreamQuery(NULL)), 600);
        for (offset, stream) in [blocking, NULL, blocking, free].into_iter().enumerate() {
            fill(memory + offset, 1, 1, stream);
        }
        assert_eq!(peek(memory), [1, 0, 0, 1]);
        release(token);
        assert_eq!(peek(memory), [1; 4]);
    });
}

#[test]
fn waiting_calls_return_only_after_the_queued_work() {
    initialized(|| {
        type Wait = fn(context: usize, stream: usize) -> u32;
        let waits: [(&str, Wait); 9] = [
            ("cuCtxSynchronize", |_, _| cu!(cuCtxSynchronize())),
            ("cuStreamSynchronize", |_, stream| cu!(cuStreamSynchronize(stream))),
            ("cuEventSynchronize", |context, _| {
                let everything = event();
                ok!(cuCtxRecordEvent(context, everything));
                cu!(cuEventSynchronize(everything))
            }),
            ("cuMemFree", |_, _| cu!(cuMemFree_v2(allocate(8)))),
            ("cuMemFreeHost", |_, _| cu!(cuMemFreeHost(get!(usize, cuMemHostAlloc(8_usize, 0))))),
            ("cuModuleUnload", |_, _| cu!(cuModuleUnload(module()))),
            ("cuCtxSetLimit", |_, _| cu!(cuCtxSetLimit(0, 2048_usize))),
            ("cuMemcpyDtoHAsync", |_, stream| cu!(cuMemcpyDtoHAsync_v2(&mut 0_u8, allocate(1), 1_usize, stream))),
            ("cuCtxDestroy", |context, _| cu!(cuCtxDestroy_v2(context))),
        ];
        let bystander = create(0);
        let flag = get!(usize, cuMemAllocFromPoolAsync(1_usize, default_pool(0), NULL));
        for (mark, (name, wait)) in (1..).zip(waits) {
            let (context, busy) = (create(0), stream(NON_BLOCKING));
            let token = hold(context, busy).unwrap();
            fill(flag, mark, 1, busy);
            let calls = control::calls(name).unwrap();
            let waiter = thread::spawn(move || {
                ok!(cuCtxSetCurrent(context));
                let code = wait(context, busy);
                ok!(cuCtxSetCurrent(bystander));
                (code, peek(flag))
            });
            while control::calls(name).unwrap() == calls {
                thread::yield_now();
            }
            // Gives a call that wrongly returns at once the time to show it.
            thread::sleep(std::time::Duration::from_millis(10));
            release(token);
            assert_eq!(waiter.join().unwrap(), (0, [mark]), "{name}");
        }
    });
}

#[test]
fn work_that_outlives_its_memory_is_reported_and_skipped() {
    in_context(|context| {
        let (late, early) = (stream(NON_BLOCKING), stream(NON_BLOCKING));
        let allocate = || get!(usize, cuMemAllocFromPoolAsync(1_usize, default_pool(0), early));
        let (memory, token) = (allocate(), hold(context, late).unwrap());
        fill(memory, 1, 1, late);
        ok!(cuMemFreeAsync(memory, early));
        let memory = allocate();
        fill(memory, 2, 1, early);
        release(token);
        assert_misuse("a fill ran after its memory");
        assert_eq!(peek(memory), [2]);

        hold(context, early).unwrap();
        fill(allocate(), 1, 1, late);
        assert_misuse("a fill ran before its memory");
    });
}

#[test]
fn destroyed_streams_are_reported() {
    in_context(|context| {
        let (destroyed, orphan) = (stream(BLOCKING), stream(BLOCKING));
        ok!(cuStreamDestroy_v2(destroyed));
        assert_eq!(cu!(cuStreamSynchronize(destroyed)), 400);
        assert_misuse("stream");
        ok!(cuCtxDestroy_v2(context));
        create(0);
        assert_eq!(cu!(cuStreamDestroy_v2(orphan)), 400);
        assert_misuse("stream");
    });
}

#[test]
fn events() {
    in_context(|context| {
        let (start, stop, untimed) = (event(), event(), get!(usize, cuEventCreate(2)));
        let elapsed = |start: usize, stop: usize| cu!(cuEventElapsedTime(&mut 0_f32, start, stop));
        assert_eq!((cu!(cuEventQuery(start)), elapsed(start, start)), (0, 400));
        assert_eq!(cu!(cuEventCreate(&mut 0_usize, 4)), 1);
        ok!(cuEventRecord(start, NULL));
        ok!(cuEventRecord(untimed, NULL));
        let token = hold(context, NULL).unwrap();
        ok!(cuEventRecord(stop, NULL));
        assert_eq!((elapsed(start, untimed), elapsed(start, stop)), (400, 600));
        release(token);
        assert!(get!(f32, cuEventElapsedTime(start, stop)) > 0.0 && get!(f32, cuEventElapsedTime(stop, start)) < 0.0);
        create(0);
        assert_eq!(cu!(cuEventRecord(start, NULL)), 400);
    });
}
