use sgc_compiler::Request;

use crate::support::*;

/// `text` as various editors save it, after a first line that is a comment.
fn savings(text: &str) -> Vec<Vec<u8>> {
    let windows = format!("\u{feff}// é\n{text}").replace('\n', "\r\n");
    let (windows_1251, shift_jis) = (b"/* \xFF\xE7\xFB\xEA */\n", b"// \x95\\\r\n");
    vec![
        windows.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        windows.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        windows.into(),
        format!("// old Mac\n{text}").replace('\n', "\r").into(),
        [windows_1251, text.as_bytes()].concat(),
        [shift_jis, text.as_bytes()].concat(),
    ]
}

#[test]
fn source_and_headers_in_memory_compile_as_saved() {
    require_nvrtc!();
    let sources = savings(&format!("#include <value.h>\n#warning here\n{STORE}"));
    for (source, header) in sources.into_iter().zip(savings("#define VALUE \\\n 7001\n")) {
        let program = compiled(&Request { headers: vec![("value.h".into(), header)], ..request(source) });
        assert!(stores(&program, 7001));
        assert!(program.log.starts_with("my kernel.cu(3): warning"), "{}", program.log);
    }
}

#[test]
fn headers_on_disk_compile_as_saved() {
    require_nvrtc!();
    isolated(|| {
        let source = format!("#include \"a/same.h\"\n#include \"b/../a/same.h\"\n#include \"b/outer.h\"\n{STORE}");
        write("b/outer.h", "#include \"same.h\"");
        write("b/same.h", "\u{feff}#define VALUE first + 1");
        for header in savings("#pragma once\n#warning here\nconst int first = 7000;\n") {
            write("a/same.h", header);
            let program = compiled(&request(&*source));
            assert!(stores(&program, 7001));
            assert!(program.log.starts_with("a/same.h(3): warning"), "{}", program.log);
        }
    });
}

#[test]
fn a_literal_keeps_the_bytes_of_an_older_encoding() {
    require_nvrtc!();
    for mark in [&b""[..], b"\xEF\xBB\xBF"] {
        let source = [mark, b"__device__ char text[] = \"a\xE9\xFF\";"].concat();
        assert!(ptx(&compiled(&request(source))).contains("{97, 233, 255"));
    }
}
