use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use sgc_compiler::{MAX_SOURCE_BYTES, Request};

use crate::support::*;

const AWKWARD: [&[u8]; 7] = [b"a b ", b"a,b", b"it's \"so\"", b"-DEXTRA=1", b"a\n-DEXTRA", b"a\\b??=", b"\xE9\xFF"];
const NO_EXTRA: &str = "#ifdef EXTRA\n#error a flag slipped in\n#endif\n";

#[test]
fn a_defines_value_stays_whole() {
    require_nvrtc!();
    let defines =
        [("TEXT", Some("\"a, 'b' -DEXTRA=1\"")), ("ADD(a, b)", Some("a + b")), ("ON", None), ("NIL", Some(""))];
    let defines = defines.map(|(name, value)| (name.into(), value.map(Into::into))).to_vec();
    let source = format!("{NO_EXTRA}#define VALUE ADD(7000, sizeof(TEXT)) + ON NIL\n{STORE}");
    assert!(stores(&compiled(&Request { defines, ..request(source) }), 7018));
}

#[test]
fn names_and_folders_stay_whole() {
    require_nvrtc!();
    let root = tempfile::tempdir().unwrap();
    for name in AWKWARD {
        let [beside, searched] = ["a", "b"].map(|parent| root.path().join(parent).join(OsStr::from_bytes(name)));
        write(beside.join("near.h"), "#define NEAR 7000");
        write(searched.join("far.h"), "#define VALUE NEAR + sizeof(__FILE__)");
        let program = compiled(&Request {
            name: name.into(),
            directory: Some(beside),
            include_paths: vec![searched],
            options: vec!["-lineinfo".into()],
            ..request(format!("#include \"near.h\"\n#include <far.h>\n{NO_EXTRA}{STORE}"))
        });
        assert!(stores(&program, 7001 + name.len() as u32), "{}", name.escape_ascii());
    }
}

#[test]
fn bad_arguments_are_refused_by_name() {
    let define = |name: &str, value: &str| Request { defines: vec![(name.into(), Some(value.into()))], ..request("") };
    let cases = [
        (define("A -DB", "1"), "define \"A -DB\""),
        (define("A=1", "1"), "define \"A=1\""),
        (define("", "1"), "define \"\""),
        (define("A", "1\n#define B"), "value of define A"),
        (request("a\nb\0"), "NUL byte on line 2"),
        (request(vec![b' '; MAX_SOURCE_BYTES + 1]), "64 MiB"),
        (Request { name: "a\0".into(), ..request("") }, "the name"),
        (Request { arch: "sm_80 -G".into(), ..request("") }, "arch \"sm_80 -G\""),
        (Request { include_paths: vec!["".into()], ..request("") }, "include path \"\""),
        (Request { headers: vec![("a.h".into(), "\0".into())], ..request("") }, "header \"a.h\""),
        (Request { instantiate: vec!["a\n#define B".into()], ..request("") }, "instantiate"),
        (Request { options: vec!["-I".into()], ..request("") }, "\"-I\" needs a value"),
    ];
    for (request, cause) in cases {
        assert!(invalid(&request).contains(cause), "{}", invalid(&request));
    }
}

#[test]
fn bad_options_are_refused_by_name() {
    require_nvrtc!();
    for option in ["--no-such-flag", "-dlto"] {
        assert!(invalid(&Request { options: vec![option.into()], ..request("") }).contains(option));
    }
}

fn with_defines(source: &str, defines: &[(&str, &[u8])], options: &[&str]) -> Request {
    Request {
        defines: defines.iter().map(|&(name, value)| (name.into(), Some(value.into()))).collect(),
        options: options.iter().map(|&option| option.into()).collect(),
        ..request(source)
    }
}

#[test]
fn a_define_may_have_a_name_that_the_built_in_header_uses() {
    require_nvrtc!();
    let defines: [(&str, &[u8]); 5] =
        [("T", b"double"), ("width", b"70"), ("size", b"100"), ("x", b"1"), ("VALUE", b"width * size + sizeof(T) + x")];
    let program = compiled(&with_defines(STORE, &defines, &[]));
    assert!(stores(&program, 7009) && program.log.is_empty(), "{}", program.log);
}

#[test]
fn a_define_still_reaches_the_built_in_header_and_the_callers_first_one() {
    require_nvrtc!();
    let asserts = |defines| ptx(&compiled(&with_defines("__global__ void k(int n) { assert(n); }", defines, &[])));
    assert!(asserts(&[]).contains("__assertfail") && !asserts(&[("NDEBUG", b"1")]).contains("__assertfail"));
    let headers = vec![("first.h".into(), "const int first = N;\n#define VALUE first".into())];
    let request = Request { headers, ..with_defines(STORE, &[("N", b"7001")], &["--pre-include=first.h"]) };
    assert!(stores(&compiled(&request), 7001));
}

#[test]
fn a_later_define_or_an_option_wins_without_a_warning() {
    require_nvrtc!();
    let source = format!("#ifndef VALUE\n#define VALUE 7003\n#endif\n{STORE}");
    let cases: [(&[&str], u32); 5] = [
        (&[], 7001),
        (&["-DVALUE=7002"], 7002),
        (&["-UVALUE"], 7003),
        (&["--undefine-macro", "VALUE"], 7003),
        (&["-DVALUES", "-UVAL"], 7001),
    ];
    for (options, value) in cases {
        let program = compiled(&with_defines(&source, &[("VALUE", b"7000"), ("VALUE", b"7001")], options));
        assert!(stores(&program, value) && program.log.is_empty(), "{options:?}: {}", program.log);
    }
}

#[test]
fn a_defines_value_ends_where_it_ends() {
    require_nvrtc!();
    for value in [&b"1\\"[..], b"1 // note", b"it's"] {
        let defines = [("UNUSED", value), ("VALUE", b"7000 + sizeof(\"\xE9\xFF\")")];
        assert!(stores(&compiled(&with_defines(STORE, &defines, &[])), 7003), "{}", value.escape_ascii());
    }
    let (message, _) = failed(&with_defines(STORE, &[("OPEN", b"/*"), ("VALUE", b"1 /* */")], &[]));
    assert!(message.contains("OPEN"), "{message}");
}

#[test]
fn an_included_file_has_the_sources_limit() {
    require_nvrtc!();
    let root = tempfile::tempdir().unwrap();
    let huge = root.path().join("huge.h");
    std::fs::File::create(&huge).unwrap().set_len(MAX_SOURCE_BYTES as u64 + 1).unwrap();
    write(root.path().join("outer.h"), "\u{feff}#include \"huge.h\"");
    let searching = |source: &str, options| Request {
        include_paths: vec![root.path().into()],
        ..with_defines(source, &[], options)
    };
    let expected = format!("the included file {} has 67108865 bytes; the limit is 64 MiB", huge.display());
    assert_eq!(invalid(&searching("#include <huge.h>", &[])), expected);
    assert_eq!(invalid(&searching("#include <outer.h>", &[])), expected);
    assert_eq!(invalid(&searching("", &["--pre-include=huge.h"])), expected);
    let unreached = format!("#if 0\n#include <huge.h>\n#endif\n#define VALUE 7001\n{STORE}");
    assert!(stores(&compiled(&searching(&unreached, &[])), 7001));
}
