//! Reading the whole of a PTX module.

mod support;

use sgc_image::ptx::{self, AddressPart, Literal, Operand, Position, Statement};
use support::*;

fn module(rest: &str) -> String {
    format!(".version 8.0\n.target sm_75\n{rest}")
}

fn runs(declaration: &str) -> Vec<(usize, Vec<u8>)> {
    ptx::parse(module(declaration).as_bytes()).unwrap().variables.remove(0).initial.runs
}

#[test]
fn finds_the_kernels_that_skimming_finds() {
    for text in [PTX, NAMES_PTX] {
        let parsed: Vec<_> =
            ptx::parse(text).unwrap().functions.iter().filter(|it| it.is_kernel).map(|it| it.name).collect();
        assert_eq!(parsed, ptx::symbols(text).kernels.iter().map(|it| &it.symbol).collect::<Vec<_>>());
    }
}

#[test]
fn initialisers_keep_only_what_they_give() {
    assert_eq!(runs(".global .s8 m[][2] = {{-1}, {0x10, 1 + 2U}};"), [(0, vec![255]), (2, vec![16, 3])]);
    let floats = [1.5_f32, -0.2, 1.0, 0.5].map(f32::to_le_bytes).concat();
    assert_eq!(runs(".global .v2 .f32 v[2] = {{1.5, -2e-1}, {0f3f800000, .5}};"), [(0, floats)]);
    assert_eq!(runs(".global .u8 vast[0x10000000000] = {1, 0xFF00(0x1234)};"), [(0, vec![1, 0x12])]);
}

#[test]
fn initialisers_hold_addresses() {
    let text = module(".global .u64 p[2] = {0, generic(g)+4}; .global .u8 q[8] = {0xFF(f), 0xFF00(f)};");
    let variables = ptx::parse(text.as_bytes()).unwrap().variables;
    assert_eq!(variables[0].initial.addresses, [("g", AddressPart { offset: 8, size: 8, addend: 4, shift: 0 })]);
    assert_eq!(variables[1].initial.addresses[1], ("f", AddressPart { offset: 1, size: 1, addend: 0, shift: 8 }));
}

#[test]
fn reads_instructions_and_their_places() {
    let text = module(
        r#".entry k() {
        .loc 2 7 1, function_name $L__s+4, inlined_at 1 3 5
        L: @!p ld.shared::cta.v2.u32 {a, _}, [r+-4];
        shfl.up.b32 a|p, %tid.x, (1 << 4) - 2 * 3, -0f3f800000; }
        .file 1 "a \" { \303\251.cu", 12, 34"#,
    );
    let module = ptx::parse(text.as_bytes()).unwrap();
    assert_eq!(module.files, [(1, "a \" { é.cu".to_owned())]);
    let [
        _,
        Statement::Location { inlined_at, .. },
        Statement::Label("L"),
        Statement::Instruction(load),
        Statement::Instruction(shuffle),
        _,
    ] = &module.functions[0].body.as_ref().unwrap()[..]
    else {
        panic!("{module:?}")
    };
    assert_eq!(*inlined_at, Some(Position { file: 1, line: 3, column: 5 }));
    assert_eq!((load.line, load.opcode, &load.guard), (5, "ld.shared::cta.v2.u32", &Some(Operand::Not("p"))));
    assert_eq!(load.operands[1], Operand::Address(Some("r"), 4_u64.wrapping_neg()));
    let literals = [Literal::Integer(10), Literal::Single(0xbf80_0000)].map(Operand::Literal);
    assert_eq!((&shuffle.operands[1], &shuffle.operands[2..]), (&Operand::Name("%tid.x"), &literals[..]));
}

#[test]
fn names_the_line_of_an_error() {
    let initialisers = ["a[1] = {1, 2}", "a[2] = {{1}}", "a[2] = 1", "a = 1.5", "a = 1 / 0"];
    let endings = ["nonsense", "}", ".entry k() {", ".global .u32 x", ".entry k() { add.u32 a b; }", ".version"];
    for ending in initialisers.map(|it| format!(".global .u8 {it};")).into_iter().chain(endings.map(String::from)) {
        assert_eq!(ptx::parse(module(&format!("{ending}\n")).as_bytes()).unwrap_err().line, 3, "{ending}");
    }
}

#[test]
fn deep_brackets_need_no_stack() {
    let [ones, open, close, round] = ["[1]", "{", "}", "("].map(|text| text.repeat(100_000));
    assert_eq!(runs(&format!(".global .u8 a{ones} = {open}7{close};")), [(0, vec![7])]);
    assert!(ptx::parse(module(&format!(".entry k() {open}{close}")).as_bytes()).is_ok());
    let error = ptx::parse(module(&format!(".entry k() {{ mov.u32 a, {round}")).as_bytes()).unwrap_err();
    assert!(error.reason.contains("nested too deeply"), "{error}");
}
