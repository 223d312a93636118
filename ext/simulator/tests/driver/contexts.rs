use std::thread;

use crate::support::*;

fn pop() -> usize {
    get!(usize, cuCtxPopCurrent_v2())
}

fn id(context: usize) -> u64 {
    let mut id = 0;
    ok!(cuCtxGetId(context, &raw mut id));
    id
}

#[test]
fn no_current_context() {
    initialized(|| {
        let mut word = 0_usize;
        assert_eq!(current(), NULL);
        assert_eq!(cu!(cuCtxPopCurrent_v2(&raw mut word)), 201);
        assert_eq!(cu!(cuCtxGetDevice(&raw mut word)), 201);
        assert_eq!(cu!(cuCtxGetLimit(&raw mut word, 0)), 201);
        assert_eq!(cu!(cuCtxGetCacheConfig(&raw mut word)), 201);
        assert_eq!(cu!(cuCtxGetApiVersion(NULL, &raw mut word)), 201);
        assert_eq!(cu!(cuCtxSynchronize()), 201);
        assert_eq!(cu!(cuMemAlloc_v2(&raw mut word, 8_usize)), 201);
        ok!(cuCtxSetCurrent(NULL));
        assert_eq!(cu!(cuCtxPushCurrent_v2(NULL)), 1);
    });
}

#[test]
fn the_stack() {
    initialized(|| {
        let (a, b) = (create(0), create(0));
        assert_eq!((pop(), current()), (b, a));
        ok!(cuCtxPushCurrent_v2(a));
        ok!(cuCtxSetCurrent(b));
        assert_eq!((pop(), current()), (b, a));
        ok!(cuCtxPushCurrent_v2(b));
        ok!(cuCtxSetCurrent(NULL));
        assert_eq!(current(), a);
        assert_eq!(thread::spawn(current).join().unwrap(), NULL);
        ok!(cuCtxPushCurrent_v2(b));
        ok!(cuCtxDestroy_v2(b));
        assert_eq!(current(), a);
    });
}

#[test]
fn destroyed_contexts() {
    initialized(|| {
        let (a, b) = (create(0), create(0));
        let old_id = id(a);
        thread::spawn(move || ok!(cuCtxDestroy_v2(a))).join().unwrap();
        assert_eq!((pop(), current()), (b, a));
        assert_eq!(cu!(cuCtxSynchronize()), 709);
        assert_eq!(cu!(cuMemAlloc_v2(&mut 0_usize, 8_usize)), 709);
        assert_eq!(cu!(cuCtxDestroy_v2(a)), 709);
        ok!(cuCtxPushCurrent_v2(a));
        assert_eq!(create(1), a);
        assert_ne!(id(NULL), old_id);
    });
}

#[test]
fn primary_contexts() {
    initialized(|| {
        let retain = || get!(usize, cuDevicePrimaryCtxRetain(0));
        let active = || {
            let mut active = 0;
            ok!(cuDevicePrimaryCtxGetState(0, &mut 0, &raw mut active));
            active
        };
        let primary = retain();
        assert_eq!((retain(), current()), (primary, NULL));
        ok!(cuCtxPushCurrent_v2(primary));
        assert_eq!(cu!(cuCtxDestroy_v2(primary)), 201);
        assert_eq!([(); 3].map(|()| (cu!(cuDevicePrimaryCtxRelease_v2(0)), active())), [(0, 1), (0, 0), (201, 0)]);
        assert_eq!(cu!(cuCtxSynchronize()), 709);
        assert_eq!(retain(), primary);
    });
}

#[test]
fn peer_access_is_enforced() {
    in_context(|a| {
        let theirs = allocate(8);
        let same_device = create(1);
        let b = create(1);
        let (ours, store) = (allocate(8), kernel(c"store"));
        sgc_simulator::control::start_recording(false);
        let reach = || [fill(theirs, 7, 8, NULL), launch_with(store, theirs + 4, NULL)];
        assert_eq!([same_device, b].map(|peer| cu!(cuCtxEnablePeerAccess(peer, 0))), [217; 2]);
        assert_eq!(cu!(cuCtxEnablePeerAccess(a, 1)), 1);
        assert_eq!(cu!(cuCtxDisablePeerAccess(a)), 705);
        assert_eq!(reach(), [700; 2]);
        assert_eq!([(); 2].map(|()| cu!(cuCtxEnablePeerAccess(a, 0))), [0, 704]);
        assert_eq!(reach(), [0; 2]);
        ok!(cuCtxDisablePeerAccess(a));
        assert_eq!(reach(), [700; 2]);
        ok!(cuMemcpyPeerAsync(ours, b, theirs, a, 8_usize, NULL));
        assert_eq!(peek(ours), [7; 8]);
    });
}
