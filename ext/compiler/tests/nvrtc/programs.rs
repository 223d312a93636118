use sgc_compiler::{Request, compile, header_directories};
use sgc_loader::toolkit::{self, Component};

use crate::support::*;

const EMPTY: &str = "__global__ void idle() {}";

#[test]
fn gives_ptx_and_a_cubin_for_a_real_arch_and_ptx_alone_for_a_virtual_one() {
    require_nvrtc!();
    let real = compiled(&Request { arch: "sm_90a".into(), ..request(EMPTY) });
    assert!(ptx(&real).contains(".target sm_90a") && !real.ptx.contains(&0));
    assert!(real.cubin.unwrap().starts_with(b"\x7fELF"));
    assert_eq!((&*real.log, real.cached), ("", false));
    assert_eq!(compiled(&Request { arch: "compute_80".into(), ..request(EMPTY) }).cubin, None);
    let chosen = compiled(&Request { options: vec!["-arch".into(), "sm_86".into()], ..request(EMPTY) });
    assert!(ptx(&chosen).contains(".target sm_86") && chosen.log.is_empty());
}

#[test]
fn an_arch_newer_than_the_compiler_falls_back_only_when_asked() {
    require_nvrtc!();
    let future = Request { arch: "sm_990".into(), ..request(EMPTY) };
    let message = invalid(&future);
    let newest = message.rsplit(", ").next().unwrap();
    let fallback = compiled(&Request { ptx_fallback: true, ..future });
    assert!(ptx(&fallback).contains(&format!(".target {newest}")), "{message}");
    assert_eq!(fallback.cubin, None);
    assert!(invalid(&Request { arch: "sm_20".into(), ptx_fallback: true, ..request(EMPTY) }).contains("sm_20"));
}

#[test]
fn errors_and_warnings_have_the_users_file_and_line() {
    require_nvrtc!();
    let (message, log) = failed(&request("#warning early\nextern \"C\" __global__ void k() {\n  oops();\n}"));
    assert!(message.starts_with("my kernel.cu did not compile:\nmy kernel.cu(3): error"), "{message}");
    assert!(log.starts_with("my kernel.cu(1): warning") && !log.contains("sgc"), "{log}");
    assert!(compiled(&request("\n#warning late")).log.starts_with("my kernel.cu(2): warning"));
}

#[test]
fn instantiates_templates() {
    require_nvrtc!();
    let source = "template <class T> __global__ void scale(T*) {}\nextern \"C\" __global__ void k() {} // \\";
    let program = compiled(&Request { instantiate: vec!["scale<float>".into(), "k".into()], ..request(source) });
    assert_eq!(program.instances, [("scale<float>".into(), "_Z5scaleIfEvPT_".into()), ("k".into(), "k".into())]);
    let (message, _) = failed(&Request { instantiate: vec!["scael<float>".into()], ..request(source) });
    assert!(
        message.contains("instantiate: error") && message.contains("scael") && !message.contains("sgc"),
        "{message}"
    );
}

#[test]
fn the_toolkits_headers_compile_and_are_cached() {
    require_nvrtc!();
    isolated(|| {
        let folders = header_directories(None).unwrap();
        let has_cub = folders.iter().any(|folder| folder.join("cub").is_dir());
        if !has_cub && std::env::var_os("SGC_CUDA_NVRTC").is_none() {
            return;
        }
        let source = "#include <cuda_fp16.h>\n#include <cooperative_groups.h>\n#include <cub/block/block_reduce.cuh>
            extern \"C\" __global__ void sum(__half* x) {
              int i = cooperative_groups::this_thread_block().thread_rank();
              x[i] = cub::BlockReduce<float, 64>().Sum(__half2float(x[i]));
            }";
        let request = Request { cache: true, ..request(source) };
        assert!(ptx(&compiled(&request)).contains("shfl.sync"));
        assert!(compiled(&request).cached);
    });
}

#[test]
fn the_library_tells_the_version_that_compiles() {
    require_nvrtc!();
    let version = toolkit::version(Component::Nvrtc, &toolkit::open(Component::Nvrtc, None).unwrap()).unwrap();
    assert!(ptx(&compiled(&request(EMPTY))).contains(&format!("release {version},")));
}

#[test]
fn a_missing_toolkit_header_comes_with_advice() {
    require_nvrtc!();
    let advises = |name| failed(&request(format!("#include <{name}>"))).0.contains("pip install nvidia-cuda-runtime");
    assert_eq!([advises("cub/absent.cuh"), advises("mine.h")], [true, false]);
}

#[test]
fn a_cub_too_old_for_nvrtc_comes_with_the_version_needed() {
    require_nvrtc!();
    let advice = |version: u32| {
        let root = tempfile::tempdir().unwrap();
        write(root.path().join("cub/version.cuh"), format!("#define CUB_VERSION {version} // a note"));
        write(root.path().join("cub/util_debug.cuh"), "#include <cstdio>");
        compile(&Request { include_paths: vec![root.path().into()], ..request("#include <cub/util_debug.cuh>") })
    };
    let message = advice(200_302).unwrap_err().to_string();
    assert!(["CUB 2.3 needs", "CUB 2.4 or later", "CUDA 12.5"].iter().all(|part| message.contains(part)), "{message}");
    assert!(advice(200_400).is_ok(), "a later one does without the host's header");
}
