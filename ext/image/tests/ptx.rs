//! PTX text and its declarations.

mod support;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use sgc_image::PtxClass::{self, *};
use sgc_image::{Format, Global, Image, Kernel, PtxParameter, Symbols, ptx};
use support::*;

fn layout(text: &[u8], symbol: &str) -> Option<Vec<(PtxClass, usize, usize)>> {
    let kernel = ptx::symbols(text).kernels.into_iter().find(|kernel| kernel.symbol == symbol).unwrap();
    Some(kernel.parameters?.iter().map(|p| (p.class, p.size, p.offset)).collect())
}

fn sizes(text: &[u8]) -> String {
    let globals = ptx::symbols(text).globals.into_iter();
    globals.map(|global| format!("{}:{}", global.symbol, global.size)).collect::<Vec<_>>().join(" ")
}

fn loaded(bytes: &[u8]) -> String {
    let image = Image::parse(bytes).unwrap();
    assert_eq!(image.format(), Format::Ptx);
    String::from_utf8(image.as_bytes_with_nul().to_vec()).unwrap()
}

#[test]
fn reads_compiler_output() {
    assert_eq!(layout(PTX, "empty").unwrap(), []);
    let mixed = [(Integer, 1, 0), (Float, 8, 8), (Integer, 2, 16), (Integer, 8, 24), (Integer, 8, 32)];
    assert_eq!(layout(PTX, "mixed").unwrap(), mixed);
    let transform = [(Bytes, 16, 0), (Bytes, 16, 16), (Integer, 8, 32)];
    assert_eq!(layout(PTX, "_Z9transform6Affine7double2PS0_").unwrap(), transform);
    assert_eq!(sizes(PTX), "answer:4 weights:16");
    assert!(sizes(NAMES_PTX).starts_with("managed:4 zeros:4000 grid:12 ratio:8 "));
}

#[test]
fn a_pointers_alignment_is_not_the_parameters() {
    let text = b".entry k(.param .u8 a, .param .u64 .ptr.global.align 64 p, .param .align 32 .b8 s[3]) {}";
    assert_eq!(layout(text, "k").unwrap(), [(Integer, 1, 0), (Integer, 8, 8), (Bytes, 3, 32)]);
}

#[test]
fn lists_a_kernel_whose_parameters_are_unknown() {
    for parameter in [".texref t", ".b64 huge[0x7fffffffffffffff]"] {
        let text = format!(".entry k(.param {parameter}, .param .u32 n) {{}} .entry next() {{}}");
        assert_eq!(layout(text.as_bytes(), "k"), None);
        assert_eq!(symbols_in(text.as_bytes()), ["k", "next"]);
    }
}

#[test]
fn lists_definitions_only() {
    let text = br#"
        // .entry in_line_comment() {}
        /* .entry in_block_comment() {} */
        .file 1 "/* .entry in_string() {}"
        .extern .entry external(.param .u32 n);
        .visible .entry declared(.param .u32 n);
        .extern .global .u32 elsewhere;
        .shared .u32 shared;
        .global .texref texture;
        .func (.param .u32 r) helper(.param .u64 .ptr .global p) { .global .u32 inner; { ld.global.u32 a, [p]; } }
        .weak .entry tuned() .maxntid 256, 1, 1 .pragma "nounroll"; { ret; }
        .entry bare { ret; }
        .const .u32 kept;
    "#;
    assert_eq!(symbols_in(text), ["tuned", "bare", "kept"]);
}

#[test]
fn sizes_variables() {
    let text = b".global .v4 .f32 v; .const .s16 m[2][0x3], n[010]; .global .u32 rows[][2] = {{1, 2}, {3}, {4}};
        .global .u64 table[] = {generic(v), generic(m) + 2}, last = 1;";
    assert_eq!(sizes(text), "v:16 m:12 n:16 rows:24 table:16 last:8");
}

#[test]
fn takes_text_as_editors_save_it() {
    let text = ".version 8.0\r\n.entry k() {}";
    let utf16 = |unit: fn(u16) -> [u8; 2]| format!("\u{feff}{text}").encode_utf16().flat_map(unit).collect();
    let saved: [Vec<u8>; 5] = [
        text.into(),
        format!("\u{feff}{text}").into(),
        format!("{text}\n\0\0").into(),
        utf16(u16::to_le_bytes),
        utf16(u16::to_be_bytes),
    ];
    for bytes in saved {
        assert_eq!(loaded(&bytes), format!("{text}\n\0"));
    }
}

#[test]
fn blanks_other_encodings_in_comments_and_file_names() {
    let text = b"// caf\xe9\n/* \x93\0\n\xfa */ .version 8.0\n.file 1 \"\xc3\xa9.cu\"\n";
    assert_eq!(loaded(text), "// caf   \n/*     \n    */ .version 8.0\n.file 1 \"  .cu\"\n\0");
}

#[test]
fn refuses_a_nul_that_would_cut_the_text_short() {
    let error = Image::parse(b".version 8.0\n.entry a() {}\0.entry b() {}").unwrap_err();
    assert_eq!(error.to_string(), "the PTX is damaged: line 2 has a NUL byte");
}

#[test]
fn leaves_bad_syntax_to_the_compiler() {
    assert_eq!(loaded(b".version 7.0\nnonsense"), ".version 7.0\nnonsense\n\0");
}

const TYPES: &[(&str, PtxClass, usize)] =
    &[(".u8", Integer, 1), (".s16", Integer, 2), (".b32", Bits, 4), (".f32", Float, 4), (".f64", Float, 8)];
const GAPS: &[&str] = &[" ", "\t", "\r\n", " /* .entry x() { \" é */ ", " // } ; /*\n"];

proptest! {
    #![proptest_config(seeded(256))]

    #[test]
    fn generated_modules_read_back(
        kernels in vec(vec((select(TYPES), proptest::option::of(1..9_usize)), 0..6), 0..4),
        variables in vec(vec(any::<i16>(), 1..6), 0..4),
        gaps in vec(select(GAPS), 1..8),
    ) {
        let mut text = ".version 8.0 .target sm_75 ".to_owned();
        let mut expected = Symbols::default();
        for (index, declared) in kernels.iter().enumerate() {
            let (mut list, mut parameters, mut end) = (Vec::new(), Vec::new(), 0_usize);
            for &((name, class, size), length) in declared {
                list.push(format!(".param {name} p {}", length.map_or(String::new(), |n| format!("[ {n} ]"))));
                let offset = end.next_multiple_of(size);
                end = offset + size * length.unwrap_or(1);
                let class = length.map_or(class, |_| Bytes);
                parameters.push(PtxParameter { class, size: end - offset, alignment: size, offset });
            }
            text += &format!(".visible .entry k{index} ( {} ) {{ ret ; }} ", list.join(" , "));
            expected.kernels.push(Kernel { symbol: format!("k{index}"), parameters: Some(parameters), layout: None, required_block: None });
        }
        for (index, values) in variables.iter().enumerate() {
            let list: Vec<_> = values.iter().map(i16::to_string).collect();
            text += &format!(".global .s16 v{index} [ ] = {{ {} }} ; ", list.join(" , "));
            expected.globals.push(Global { symbol: format!("v{index}"), size: 2 * values.len() });
        }
        let text: String = text.split(' ').zip(gaps.iter().cycle()).flat_map(|(word, gap)| [word, gap]).collect();

        let image = Image::parse(text.as_bytes()).unwrap();
        prop_assert_eq!(image.symbols(), Some(&expected));
        prop_assert!(image.as_bytes_with_nul().is_ascii());
        let module = ptx::parse(text.as_bytes()).unwrap();
        prop_assert_eq!((module.functions.len(), module.variables.len()), (kernels.len(), variables.len()));
        for (variable, values) in module.variables.iter().zip(&variables) {
            let bytes = values.iter().flat_map(|value| value.to_le_bytes()).collect();
            prop_assert_eq!(&variable.initial.runs, &[(0, bytes)]);
        }
    }
}
