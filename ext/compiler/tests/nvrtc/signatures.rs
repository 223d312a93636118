use sgc_compiler::{Compiled, Request};

use crate::support::*;

fn signatures(program: &Compiled) -> Vec<String> {
    let describe = |(symbol, probe): &(String, String)| {
        let types: Vec<_> =
            sgc_image::parameters_of_type_argument(probe).unwrap().into_iter().map(|p| p.spelling).collect();
        format!("{symbol}({})", types.join(", "))
    };
    program.signatures.iter().map(describe).collect()
}

#[test]
fn plain_kernels_have_signatures_that_leave_no_trace() {
    require_nvrtc!();
    let source = "extern \"C\" __global__ void a(const float* x, int n) {}
        namespace outer { extern \"C\" { __global__ void __launch_bounds__(64) b(double) {} } }
        __global__ void mangled(int) {}";
    for option in ["-std=c++11", "-G", "-rdc=true"] {
        let program = compiled(&Request { options: vec![option.into()], ..request(source) });
        assert_eq!(signatures(&program), ["a(const float*, int)", "b(double)"], "{option}");
        for output in [&program.ptx, program.cubin.as_ref().unwrap()] {
            assert!(!output.windows(5).any(|bytes| bytes == b"__sgc"), "{option}");
        }
    }
}

#[test]
fn kernels_that_macros_make_have_signatures() {
    require_nvrtc!();
    let source = "#define MAKE(T) extern \"C\" __global__ void fill_##T(T* x) {}
        #define BEGIN(name) namespace name {
        #define RENAMED real
        MAKE(int)
        namespace a { namespace b { MAKE(float) } }
        BEGIN(hidden) MAKE(double) }
        extern \"C\" __global__ void RENAMED(bool) {}";
    let expected = ["fill_double(double*)", "fill_float(float*)", "fill_int(int*)", "real(bool)"];
    assert_eq!(signatures(&compiled(&request(source))), expected);
}

#[test]
fn wrong_guesses_neither_fail_nor_show() {
    require_nvrtc!();
    let source = "#if 0\nextern \"C\" __global__ void absent(int) {}\n#endif
        extern \"C\" __global__ void overloaded(int) {}
        __global__ void overloaded(float) {}
        __global__ void twin(double) {}
        namespace inner { extern \"C\" __global__ void twin(float) {} }
        extern \"C\" __global__ void __attribute__((deprecated)) old(int*) {}";
    let program = compiled(&request(source));
    assert_eq!(signatures(&program), ["old(int*)", "twin(float)"]);
    assert!(!program.log.contains("sgc") && !program.log.contains("instantiate"), "{}", program.log);
}

#[test]
fn broken_source_has_only_its_own_errors() {
    require_nvrtc!();
    for source in ["extern \"C\" __global__ void k(Unknown x) {}", "extern \"C\" __global__ void k() {"] {
        let (_, log) = failed(&request(source));
        assert!(!log.contains("sgc") && !log.contains("instantiate"), "{log}");
    }
}
