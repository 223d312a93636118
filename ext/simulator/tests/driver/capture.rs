use std::thread;

use sgc_simulator::control::{census, start_recording, stop_recording};

use crate::support::*;

const GLOBAL: u32 = 0;
const THREAD_LOCAL: u32 = 1;
const RELAXED: u32 = 2;

fn try_capture(stream: usize, mode: u32, work: impl FnOnce()) -> Result<usize, u32> {
    let mut graph = 0;
    ok!(cuStreamBeginCapture_v2(stream, mode));
    work();
    match cu!(cuStreamEndCapture(stream, &raw mut graph)) {
        0 => Ok(graph),
        code => Err(code),
    }
}

fn capture(stream: usize, work: impl FnOnce() -> u32) -> usize {
    try_capture(stream, THREAD_LOCAL, || assert_eq!(work(), 0)).unwrap()
}

fn instantiate(graph: usize) -> usize {
    get!(usize, cuGraphInstantiateWithFlags(graph, 0_u64))
}

#[test]
fn replay_and_update() {
    in_context(|_| {
        let (stream, memory) = (stream(NON_BLOCKING), allocate(2));
        fill(memory, 0, 2, stream);
        let executable = instantiate(capture(stream, || fill(memory, 1, 1, stream)));
        assert_eq!(peek(memory), [0, 0]);
        ok!(cuGraphLaunch(executable, stream));
        assert_eq!(peek(memory), [1, 0]);
        let update = |graph: usize| {
            let mut result = [0_u32; 6];
            (cu!(cuGraphExecUpdate_v2(executable, graph, &raw mut result)), result[0])
        };
        assert_eq!(update(capture(stream, || fill(memory + 1, 2, 1, stream))), (0, 0));
        assert_eq!(update(capture(stream, || 0)), (910, 2));
        assert_eq!(update(capture(stream, || cu!(cuMemcpyAsync(memory, memory + 1, 1_usize, stream)))), (910, 3));
        ok!(cuGraphLaunch(executable, stream));
        assert_eq!(peek(memory), [1, 2]);
        ok!(cuGraphExecDestroy(executable));
        assert_eq!((cu!(cuGraphLaunch(executable, stream)), census().graphs), (1, 4));
        assert_misuse("executable graph");
    });
}

#[test]
fn kernel_nodes_behave_as_launches() {
    in_context(|_| {
        let (stream, memory, store) = (stream(NON_BLOCKING), allocate(8), kernel(c"store"));
        let executable = instantiate(capture(stream, || launch_with(store, memory, stream)));
        let recording = start_recording(true);
        ok!(cuGraphLaunch(executable, stream));
        ok!(cuMemFree_v2(memory));
        ok!(cuGraphLaunch(executable, NULL));
        assert_misuse("a launch of store ran after its memory");
        assert_eq!(stop_recording(recording).iter().map(|launch| launch.stream).collect::<Vec<_>>(), [stream, NULL]);
    });
}

#[test]
fn what_breaks_a_capture() {
    in_context(|context| {
        let (stream, memory) = (stream(BLOCKING), allocate(8));
        let breaks = |mode, code, call: &dyn Fn() -> u32| {
            let outcome = try_capture(stream, mode, || assert_eq!((call(), fill(memory, 0, 1, stream)), (code, 901)));
            assert_eq!(outcome, Err(901));
        };
        let free_elsewhere = |memory: usize| thread::spawn(move || cu!(cuMemFree_v2(memory))).join().unwrap();
        breaks(THREAD_LOCAL, 900, &|| cu!(cuMemFree_v2(memory)));
        breaks(GLOBAL, 900, &|| free_elsewhere(memory));
        breaks(RELAXED, 900, &|| cu!(cuCtxSynchronize()));
        breaks(RELAXED, 900, &|| cu!(cuCtxRecordEvent(context, event())));
        breaks(RELAXED, 900, &|| cu!(cuStreamQuery(stream)));
        breaks(RELAXED, 906, &|| fill(memory, 0, 1, NULL));
        capture(stream, || free_elsewhere(memory));
        assert!(try_capture(stream, RELAXED, || ok!(cuMemFree_v2(allocate(8)))).is_ok());
        assert_eq!(cu!(cuStreamBeginCapture_v2(NULL, RELAXED)), 900);
        assert_eq!(cu!(cuStreamEndCapture(stream, &mut 0_usize)), 401);
    });
}

#[test]
fn a_forked_stream_must_join() {
    in_context(|_| {
        let (origin, branch, memory) = (stream(NON_BLOCKING), stream(NON_BLOCKING), allocate(1));
        let follow = |follower: usize, leader: usize| {
            let point = event();
            ok!(cuEventRecord(point, leader));
            cu!(cuStreamWaitEvent(follower, point, 0))
        };
        let fork = || assert_eq!([follow(branch, origin), fill(memory, 4, 1, branch)], [0; 2]);
        assert_eq!(try_capture(origin, RELAXED, fork), Err(904));
        let graph = capture(origin, || {
            fork();
            follow(origin, branch)
        });
        assert_ne!(peek(memory), [4]);
        ok!(cuGraphLaunch(instantiate(graph), NULL));
        assert_eq!(peek(memory), [4]);
    });
}

#[test]
fn memory_of_a_graph_lasts_as_long_as_the_graph() {
    in_context(|_| {
        let (stream, result) = (stream(NON_BLOCKING), allocate(1));
        let graph = capture(stream, || {
            let scratch = get!(usize, cuMemAllocFromPoolAsync(1_usize, default_pool(0), stream));
            fill(scratch, 6, 1, stream);
            ok!(cuMemcpyAsync(result, scratch, 1_usize, stream));
            assert_eq!(cu!(cuMemFreeAsync(result, stream)), 1);
            cu!(cuMemFreeAsync(scratch, stream))
        });
        let executable = instantiate(graph);
        ok!(cuGraphDestroy(graph));
        ok!(cuGraphLaunch(executable, stream));
        ok!(cuGraphLaunch(executable, stream));
        ok!(cuGraphExecDestroy(executable));
        assert_eq!((peek(result), census().device_allocations), ([6], 1));
    });
}
