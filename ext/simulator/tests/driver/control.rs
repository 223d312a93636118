use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread;

use sgc_simulator::control::{calls, census, fail_next, hold, release, set_hidden};
use sgc_simulator::entry_point;

use crate::support::*;

#[test]
fn every_entry_point_of_the_driver_table_exists() {
    let table = include_str!("../../../driver/src/table/api.rs");
    let names: Vec<_> = table.lines().filter_map(|line| line.trim().strip_prefix("fn ")?.split('(').next()).collect();
    assert!(names.contains(&"cuInit"));
    assert_eq!(names.into_iter().filter(|name| entry_point(name).is_none()).collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn planned_failures_happen_once_and_change_nothing() {
    in_context(|_| {
        fail_next("cuMemAlloc", 2).unwrap();
        fail_next("cuMemAlloc_v2", 12345).unwrap();
        assert_eq!([(); 3].map(|()| cu!(cuMemAlloc_v2(&mut 0_usize, 8_usize))), [2, 12345, 0]);
        assert_eq!((calls("cuMemAlloc"), census().device_allocations), (Ok(3), 1));
        assert!(fail_next("cuNope", 1).unwrap_err().contains("cuNope"));
        assert!(fail_next("cuInit", 0).is_err());
    });
}

#[test]
fn a_kernel_fault_is_sticky() {
    in_context(|context| {
        let token = hold(context, NULL).unwrap();
        fail_next("cuCtxSynchronize", 700).unwrap();
        assert_eq!(cu!(cuCtxSynchronize()), 700);
        assert_eq!(cu!(cuMemAlloc_v2(&mut 0_usize, 8_usize)), 700);
        assert_eq!(cu!(cuCtxGetLimit(&mut 0_usize, 0)), 700);
        ok!(cuCtxDestroy_v2(context));
        assert_eq!(cu!(cuCtxCreate_v2(&mut 0_usize, 0, 0)), 700);
        assert_eq!(cu!(cuMemAlloc_v2(&mut 0_usize, 8_usize)), 201);
        release(token);
        assert!(hold(context, NULL).is_err());
    });
}

#[test]
fn hiding_nests() {
    isolated(&[], || {
        let shown_after = |hidden| set_hidden("cuMemFree", hidden).map(|()| entry_point("cuMemFree_v2").is_some());
        assert_eq!([true, true, false, false, false].map(shown_after), [false, false, false, true, true].map(Ok));
    });
}

fn initialize_in_a_child() -> i32 {
    let initialize = || cu!(cuInit(0));
    let mut status = 0;
    // SAFETY: the child only calls the simulator and exits. The alarm ends it if it deadlocks.
    unsafe {
        let child = libc::fork();
        if child == 0 {
            libc::alarm(30);
            libc::_exit(initialize() as i32);
        }
        libc::waitpid(child, &raw mut status, 0);
    }
    if libc::WIFEXITED(status) { libc::WEXITSTATUS(status) } else { -1 }
}

#[test]
fn only_a_child_forked_before_initialisation_has_a_driver() {
    isolated(&[], || {
        let done = AtomicBool::new(false);
        census();
        let all_worked = thread::scope(|scope| {
            scope.spawn(|| {
                while !done.load(SeqCst) {
                    census();
                }
            });
            let all_worked = (0..20).all(|_| initialize_in_a_child() == 0);
            done.store(true, SeqCst);
            all_worked
        });
        assert!(all_worked);
        ok!(cuInit(0));
        assert_eq!(initialize_in_a_child(), 3);
    });
}
