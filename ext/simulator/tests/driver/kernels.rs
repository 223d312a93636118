use std::ffi::{CStr, CString};

use cudarc::driver::sys;
use sgc_simulator::control::{Launch, start_recording, stop_recording};

use crate::support::*;

fn load(image: &CStr) -> (u32, String) {
    let mut log = [0_u8; 200];
    let mut values = [log.as_mut_ptr() as usize, log.len()];
    let code = cu!(cuModuleLoadDataEx(&mut 0_usize, image.as_ptr(), 2, &[5, 6], &raw mut values));
    (code, String::from_utf8_lossy(&log[..values[1]]).into_owned())
}

#[test]
fn bad_images() {
    in_context(|_| {
        let images = [c"", c"not ptx", c".version 99.0\n.target sm_75\n", c"\x7fELF\x02", c"\x50\xed\x55\xba\x01"];
        assert_eq!(images.map(|image| load(image).0), [200, 200, 222, 209, 209]);
        let log = "ptxas application ptx input, line 4; fatal   : Parsing error near 'nonsense': syntax error";
        assert_eq!(load(c".version 7.0\n.target sm_75\n.address_size 64\nnonsense\n"), (218, log.to_owned()));
        assert_eq!(load(c".version 7.0\n.target sm_75\n.global .b8 vast[2000000000];").0, 2);
    });
}

#[test]
fn declared_sizes_cost_no_memory() {
    let peak = || {
        let status = std::fs::read_to_string("/proc/self/status").unwrap();
        status
            .lines()
            .find_map(|line| line.strip_prefix("VmHWM:")?.trim().strip_suffix(" kB")?.parse::<usize>().ok())
            .unwrap()
    };
    in_context(|_| {
        let before = peak();
        let load = |text: &str| load(&CString::new(format!(".version 7.0\n.target sm_75\n{text}")).unwrap());
        for (text, what) in [
            (".entry k(.param .b8 p[4000000000]) { ret; }", "parameter space"),
            (".entry k() { .local .b8 l[4000000000]; }", "local memory"),
            (".entry k() { .param .b8 p[4000000000]; }", "local memory"),
            (".entry k() { .shared .b8 s[4000000000]; st.shared.u8 [s], 1; }", "shared data"),
            (".const .b8 c[4000000000];", "constant data"),
        ] {
            let (code, log) = load(text);
            assert!(code == 218 && log.contains(what) && log.contains("4,000,000,000 bytes"), "{code} {log}");
        }
        assert_eq!(
            load(".global .b8 g[900000000] = {1}; .entry k() { .reg .b32 %r<2000000000>; mov.u32 %r1999999999, 1; }").0,
            0
        );
        assert!(peak() - before < 20_000, "{} kB", peak() - before);
    });
}

#[test]
fn a_kernel_that_needs_an_undefined_symbol_is_not_found() {
    let text = c".version 7.0\n.target sm_75
        .extern .func missing(); .extern .global .u32 absent; .extern .func free(.param .b64 p);
        .func helper() { call missing; }
        .entry calls() { call helper; }
        .entry reads() { .reg .b32 r; ld.global.u32 r, [absent]; }
        .entry frees() { call free, (0); }";
    in_context(|_| {
        let module = get!(usize, cuModuleLoadDataEx(text.as_ptr(), 0, NULL, NULL));
        let codes =
            [c"frees", c"reads", c"calls"].map(|name| cu!(cuModuleGetFunction(&mut 0_usize, module, name.as_ptr())));
        assert_eq!(codes, [0, 500, 500]);
        assert_eq!(sgc_simulator::control::explain(500).unwrap(), "It needs missing, which nothing defines");
    });
}

#[test]
fn symbols() {
    in_context(|_| {
        let module = module();
        for (name, code) in [(c"", 1), (c"nope", 500)] {
            assert_eq!(cu!(cuModuleGetFunction(&mut 0_usize, module, name.as_ptr())), code);
            assert_eq!(cu!(cuModuleGetGlobal_v2(NULL, NULL, module, name.as_ptr())), code);
        }
        let global = |name: &CStr| get!(usize, cuModuleGetGlobal_v2(NULL, module, name.as_ptr()));
        assert_eq!((peek(global(c"answer")), peek(global(c"blank"))), (42_u32.to_le_bytes(), [0; 8]));
        assert_eq!(cu!(cuMemFree_v2(global(c"answer"))), 1);
        assert_eq!(get!(u32, cuModuleGetFunctionCount(module)), 3);
        let [_, _, mixed] = get!([usize; 3], cuModuleEnumerateFunctions(3, module));
        let name = get!(usize, cuFuncGetName(mixed));
        // SAFETY: the name lives as long as the module.
        assert_eq!(unsafe { CStr::from_ptr(name as *const _) }, c"mixed");
        let parameter = |index: usize| {
            let (mut offset, mut size) = (0_usize, 0_usize);
            (cu!(cuFuncGetParamInfo(mixed, index, &raw mut offset, &raw mut size)), offset, size)
        };
        let expected = [(0, 0, 1), (0, 8, 8), (0, 16, 2), (0, 24, 8), (0, 32, 8), (1, 0, 0)];
        assert_eq!([0, 1, 2, 3, 4, 5].map(parameter), expected);
    });
}

#[test]
fn launch_checks() {
    in_context(|_| {
        let module = module();
        let empty = get!(usize, cuModuleGetFunction(module, c"empty".as_ptr()));
        let recording = start_recording(false);
        for (grid, block, shared) in [(1, 1025, 0), (1, 0, 0), (0, 1, 0), (1, 1, 65536)] {
            assert_eq!(launch_shaped(empty, grid, block, shared), 1);
        }
        assert_eq!([232449, 65536].map(|size| cu!(cuFuncSetAttribute(empty, 8, size))), [1, 0]);
        assert_eq!(launch_shaped(empty, 1, 1, 65536), 0);
        assert_eq!(launch_with(kernel(c"mixed"), 0, NULL), 1);
        create(0);
        assert_eq!(launch_shaped(empty, 1, 1, 0), 400);
        ok!(cuCtxPopCurrent_v2(NULL));
        ok!(cuModuleUnload(module));
        assert_eq!(launch_shaped(empty, 1, 1, 0), 400);
        assert_misuse("function");
        assert_eq!(stop_recording(recording).len(), 1);
    });
}

#[test]
fn recordings_overlap_and_hold_the_whole_launch() {
    in_context(|_| {
        let (store, stream) = (kernel(c"store"), stream(BLOCKING));
        let configured = |grid: u32, size: usize| {
            // SAFETY: zero is valid for every field.
            let (mut config, mut attributes): (sys::CUlaunchConfig, [sys::CUlaunchAttribute; 2]) =
                unsafe { std::mem::zeroed() };
            attributes[0].id = sys::CUlaunchAttributeID::CU_LAUNCH_ATTRIBUTE_COOPERATIVE;
            attributes[0].value.cooperative = 1;
            attributes[1].id = sys::CUlaunchAttributeID::CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION;
            attributes[1].value.clusterDim = sys::CUlaunchAttributeValue_union__bindgen_ty_1 { x: 2, y: 1, z: 1 };
            (config.gridDimX, config.gridDimY, config.gridDimZ) = (grid, 2, 3);
            (config.blockDimX, config.blockDimY, config.blockDimZ) = (5, 6, 7);
            (config.sharedMemBytes, config.hStream) = (16, stream as _);
            (config.attrs, config.numAttrs) = (attributes.as_mut_ptr(), 2);
            let buffer = [9_u8; 16];
            let extra = [1, buffer.as_ptr() as usize, 2, &raw const size as usize, 0];
            cu!(cuLaunchKernelEx(&raw const config, store, NULL, &raw const extra))
        };
        let first = start_recording(false);
        assert_eq!(launch_with(store, 7, NULL), 0);
        let second = start_recording(false);
        assert_eq!(stop_recording(first)[0].arguments, 7_usize.to_ne_bytes());
        assert_eq!(
            [(4, 8), (3, 8), (4000, 8), (4, 4), (4, 16)].map(|it| configured(it.0, it.1)),
            [0, 912, 720, 1, 701]
        );
        let expected = Launch {
            name: "store".to_owned(),
            grid: [4, 2, 3],
            block: [5, 6, 7],
            cluster: Some([2, 1, 1]),
            cooperative: true,
            shared: 16,
            stream,
            arguments: vec![9; 8],
        };
        assert_eq!(stop_recording(second), [expected]);
        assert_eq!(configured(4, 8), 0);
    });
}

#[test]
fn occupancy() {
    extern "C" fn shared_for(block: i32) -> usize {
        block as usize * 96
    }
    in_context(|_| {
        let empty = kernel(c"empty");
        let blocks = |(block, shared): (i32, usize)| {
            get!(i32, cuOccupancyMaxActiveBlocksPerMultiprocessor(empty, block, shared))
        };
        assert_eq!([(1, 0), (256, 0), (256, 49152), (256, 49153), (1025, 0)].map(blocks), [32, 8, 4, 0, 0]);
        let best = |shared_for: Option<extern "C" fn(i32) -> usize>, limit: i32| {
            let mut block = 0;
            (get!(i32, cuOccupancyMaxPotentialBlockSize(&raw mut block, empty, shared_for, 0_usize, limit)), block)
        };
        assert_eq!([best(None, 0), best(None, 256), best(Some(shared_for), 0)], [(264, 1024), (1056, 256), (528, 512)]);
    });
}

#[test]
fn a_compilers_ptx_loads() {
    in_context(|_| {
        let text = CString::new(include_str!("../../../../spec/fixtures/kernels.ptx")).unwrap();
        assert_eq!(load(&text), (0, String::new()));
    });
}
