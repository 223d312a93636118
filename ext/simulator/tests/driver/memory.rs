use sgc_simulator::control::{self, Census};

use crate::support::*;

fn free_bytes() -> usize {
    get!(usize, cuMemGetInfo_v2(&mut 0_usize))
}

/// Reserved, its high mark, used, its high mark.
fn statistics(pool: usize) -> [usize; 4] {
    [5, 6, 7, 8].map(|attribute| {
        let mut value = 0;
        ok!(cuMemPoolGetAttribute(pool, attribute, &raw mut value));
        value
    })
}

#[test]
fn bounds_and_frees() {
    in_context(|_| {
        let mut bytes = [0_u8; 4096];
        assert_eq!([0_usize, 1 << 50, usize::MAX].map(|size| cu!(cuMemAlloc_v2(&mut 0_usize, size))), [1, 2, 2]);
        let memory = allocate(1000);
        assert!(!peek::<1000>(memory).contains(&0));
        assert_eq!([NULL, memory + 8].map(|address| cu!(cuMemFree_v2(address))), [0, 1]);
        assert_eq!([0_usize, 1001].map(|size| cu!(cuMemcpyHtoDAsync_v2(memory, bytes.as_ptr(), size, NULL))), [0, 1]);
        assert_eq!(cu!(cuMemcpyDtoHAsync_v2(&raw mut bytes, memory, 2048_usize, NULL)), 1);
        assert_eq!(cu!(cuMemcpyAsync(memory, 0x1234_usize, 8_usize, NULL)), 1);
        assert_eq!(cu!(cuPointerGetAttribute(&mut 0_usize, 4, memory)), 1);
        assert_eq!([(); 2].map(|()| cu!(cuMemFree_v2(memory))), [0, 1]);
        assert_eq!(cu!(cuPointerGetAttribute(&mut 0_usize, 1, memory)), 1);
        assert_eq!(cu!(cuMemcpyAsync(&raw mut bytes, memory, 8_usize, NULL)), 1);
        let next = allocate(1000);
        assert_ne!(next, memory, "a dangling pointer must stay one");
        ok!(cuCtxPopCurrent_v2(NULL));
        ok!(cuMemFree_v2(next));
    });
}

#[test]
fn fills() {
    in_context(|_| {
        let memory = allocate(16);
        ok!(cuMemsetD16Async(memory, u16::from_ne_bytes([1, 2]), 8_usize, NULL));
        ok!(cuMemsetD2D32Async(memory + 4, 8_usize, 0x0909_0909_u32, 1_usize, 2_usize, NULL));
        assert_eq!(peek(memory), [1, 2, 1, 2, 9, 9, 9, 9, 1, 2, 1, 2, 9, 9, 9, 9]);
        assert_eq!(cu!(cuMemsetD32Async(memory + 2, 0, 1_usize, NULL)), 1);
        assert_eq!([5, usize::MAX].map(|count| cu!(cuMemsetD32Async(memory, 0, count, NULL))), [1; 2]);
        assert_eq!(cu!(cuMemsetD2D32Async(memory, 8_usize, 0, 1_usize, 3_usize, NULL)), 1);
    });
}

#[test]
fn far_more_memory_than_the_host_has() {
    isolated(&[("SGC_CUDA_SIMULATED_MEMORY", "4194304")], || {
        ok!(cuInit(0));
        create(0);
        let size = 1 << 40;
        let memory = allocate(size);
        assert_eq!(free_bytes(), 3 << 40);
        let places = [memory, memory + (1 << 33), memory + size - 2];
        assert_eq!(places.map(|place| fill(place, 5, 2, NULL)), [0; 3]);
        assert_eq!(fill(memory + 1, 0, size - 2, NULL), 0);
        assert_eq!(places.map(peek), [[5, 0], [0, 0], [0, 5]]);
    });
}

#[test]
fn pinned_and_managed_memory_is_host_memory() {
    in_context(|context| {
        let (pinned, managed) = (get!(usize, cuMemHostAlloc(8_usize, 0)), get!(usize, cuMemAllocManaged(8_usize, 1)));
        // SAFETY: both are live host memory of eight bytes.
        unsafe { (pinned as *mut u64).write(77) };
        ok!(cuMemcpyAsync(managed, pinned, 8_usize, NULL));
        // SAFETY: as above.
        assert_eq!(unsafe { (managed as *const u64).read() }, 77);
        let kind = |address: usize| [2, 8].map(|attribute| get!(u32, cuPointerGetAttribute(attribute, address)));
        assert_eq!([pinned, managed, allocate(8)].map(kind), [[1, 0], [2, 1], [2, 0]]);
        assert_eq!([1, 11, 12].map(|it| get!(usize, cuPointerGetAttribute(it, pinned + 3))), [context, pinned, 8]);
        assert_eq!((cu!(cuMemFree_v2(pinned)), cu!(cuMemFreeHost(pinned))), (1, 0));
        assert_eq!(cu!(cuMemcpyAsync(managed, pinned, 8_usize, NULL)), 1);
        assert_misuse("after it was freed");
    });
}

#[test]
fn only_pool_memory_outlives_its_context() {
    in_context(|context| {
        let pooled = get!(usize, cuMemAllocFromPoolAsync(MIB, default_pool(0), NULL));
        assert_eq!(get!(usize, cuPointerGetAttribute(1, pooled)), NULL);
        let _ = (allocate(8), get!(usize, cuMemHostAlloc(24_usize, 0)), stream(BLOCKING), event(), module());
        let one_each = Census { contexts: 1, streams: 1, events: 1, modules: 1, ..Census::default() };
        assert_eq!(control::census(), Census { device_allocations: 2, pinned_bytes: 24, ..one_each });
        ok!(cuCtxDestroy_v2(context));
        assert_eq!(control::census(), Census { device_allocations: 1, ..Census::default() });
        create(0);
        assert_eq!(fill(pooled, 0, 8, NULL), 0);
        ok!(cuMemFree_v2(pooled));
        ok!(cuCtxSynchronize());
        assert_eq!(free_bytes(), 1024 * MIB);
    });
}

#[test]
fn pools_keep_memory_up_to_their_threshold() {
    in_context(|context| {
        let pool = default_pool(0);
        ok!(cuMemPoolSetAttribute(pool, 4, &(4 * MIB)));
        let memory = get!(usize, cuMemAllocFromPoolAsync(7 * MIB, pool, NULL));
        let hold = control::hold(context, NULL).unwrap();
        assert_eq!([(); 2].map(|()| cu!(cuMemFreeAsync(memory, NULL))), [0, 1]);
        assert_eq!(statistics(pool), [8, 8, 7, 7].map(|size| size * MIB));
        control::release(hold);
        assert_eq!(statistics(pool), [8, 8, 0, 7].map(|size| size * MIB));
        ok!(cuStreamSynchronize(NULL));
        assert_eq!(free_bytes(), 1020 * MIB);
        assert_eq!(cu!(cuMemAlloc_v2(&mut 0_usize, 1021 * MIB)), 2);
        ok!(cuMemPoolTrimTo(pool, 0_usize));
        ok!(cuMemPoolSetAttribute(pool, 8, &0_u64));
        assert_eq!(statistics(pool), [0, 8 * MIB, 0, 0]);
        assert_eq!(cu!(cuMemAllocFromPoolAsync(&mut 0_usize, 1025 * MIB, pool, NULL)), 2);
    });
}

#[test]
fn pool_access_is_enforced() {
    in_context(|_| {
        let mut properties = [0_u32; 22];
        properties[..4].copy_from_slice(&[1, 0, 1, 1]);
        let pool = get!(usize, cuMemPoolCreate(&raw const properties));
        let memory = get!(usize, cuMemAllocFromPoolAsync(8_usize, pool, NULL));
        assert_eq!(fill(memory, 1, 8, NULL), 700);
        ok!(cuMemPoolSetAccess(pool, &[1, 0, 3], 1_usize));
        assert_eq!((fill(memory, 1, 8, NULL), control::census().pools), (0, 1));
        create(1);
        assert_eq!(free_bytes(), 1022 * MIB);
        ok!(cuMemFreeAsync(memory, NULL));
        ok!(cuMemPoolTrimTo(pool, 0_usize));
        assert_eq!(free_bytes(), 1024 * MIB);
    });
}
