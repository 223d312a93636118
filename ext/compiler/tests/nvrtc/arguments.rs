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
