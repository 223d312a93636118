//! The image crate's rule for where parameters lie, against the cubins that the compiler makes.

use sgc_compiler::{CompileError, Request, compile};
use sgc_image::{Image, ptx};

use crate::support::*;

/// Kernels with seeded lists of parameters, and two on either side of the size at which arguments move.
fn kernels(large: bool) -> String {
    let mut types = ["char", "short", "int", "double", "int*", "float4", "Colour"].map(String::from).to_vec();
    let mut source = "enum Colour { RED }; template <int N> struct Text { char bytes[N]; };\n".to_owned();
    for alignment in [16, 32, 64, 128, 512] {
        source += &format!("struct alignas({alignment}) A{alignment} {{ int value; }};\n");
        types.push(format!("A{alignment}"));
    }
    source += "extern \"C\" __global__ void known(int, A32, int*) {}\n";
    let mut random = fastrand::Rng::with_seed(1);
    for index in 0..40 {
        let list: Vec<_> = (0..random.usize(..6)).map(|_| types[random.usize(..types.len())].as_str()).collect();
        source += &format!("__global__ void k{index}({}) {{}}\n", list.join(", "));
    }
    if large {
        source += "__global__ void small(int, A64, Text<4224>) {} __global__ void large(int, A64, Text<4225>) {}\n";
        source += "__global__ void larger(Text<20000>, A64, int*) {}\n";
    }
    source
}

#[test]
fn ptx_and_cubins_agree_on_every_architecture() {
    require_nvrtc!();
    let mut compared = 0;
    for (major, offsets) in
        [(6, [0, 32, 64]), (7, [0, 32, 64]), (8, [0, 32, 64]), (9, [0, 16, 48]), (10, [0, 32, 64]), (12, [0, 32, 64])]
    {
        let arch = format!("sm_{major}{}", if major == 7 { 5 } else { 0 });
        let build = |large| compile(&Request { arch: arch.clone(), ..request(kernels(large)) });
        // Large arguments need NVRTC 12.1 and compute capability 7.0.
        let program = match build(true).or_else(|_| build(false)) {
            Err(CompileError::Invalid(message)) if message.contains("is unknown to") => continue,
            program => program.unwrap(),
        };
        let cubin = Image::parse(&program.cubin.unwrap()).unwrap();
        let recorded = |symbol: &str| {
            let kernel = cubin.symbols().unwrap().kernels.iter().find(|kernel| kernel.symbol == symbol);
            kernel.unwrap().layout.clone().unwrap_or_else(|| panic!("no layout for {symbol} on {arch}"))
        };
        assert_eq!(recorded("known"), offsets.into_iter().zip([4, 32, 8]).collect::<Vec<_>>(), "{arch}");
        for kernel in ptx::symbols(&program.ptx).kernels {
            assert_eq!(kernel.layout_on(major), Some(recorded(&kernel.symbol)), "{} on {arch}", kernel.symbol);
            compared += 1;
        }
    }
    assert!(compared >= 3 * 41, "every NVRTC has 7.5, 8.0 and 9.0");
}
