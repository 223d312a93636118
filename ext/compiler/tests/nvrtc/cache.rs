use std::{env, fs};

use sgc_compiler::{Compiled, Request, cache_directory};

use crate::support::*;

fn cached_request(preamble: &str) -> Request {
    Request { cache: true, ..request(format!("{preamble}\n{STORE}")) }
}

/// The request is compiled afresh, to this value, and is then found again.
#[track_caller]
fn expect_rebuild(request: &Request, value: u32) {
    let first = compiled(request);
    assert!(!first.cached && stores(&first, value));
    assert_eq!(compiled(request), Compiled { cached: true, ..first });
}

#[test]
fn every_argument_is_part_of_the_key() {
    require_nvrtc!();
    isolated(|| {
        let base = cached_request("#warning kept\n#define VALUE 7001");
        let variants = [
            base.clone(),
            cached_request("#define VALUE 7001"),
            Request { name: "other.cu".into(), ..base.clone() },
            Request { arch: "sm_86".into(), ..base.clone() },
            Request { defines: vec![("A".into(), None)], ..base.clone() },
            Request { defines: vec![("A".into(), Some("".into()))], ..base.clone() },
            Request { headers: vec![("a.h".into(), "1".into())], ..base.clone() },
            Request { headers: vec![("a.h".into(), "2".into())], ..base.clone() },
            Request { instantiate: vec!["store".into()], ..base.clone() },
            Request { options: vec!["-lineinfo".into()], ..base.clone() },
        ];
        variants.iter().for_each(|variant| expect_rebuild(variant, 7001));
        env::set_current_dir("cache").unwrap();
        assert!(compiled(&base).cached);
        expect_rebuild(variants.last().unwrap(), 7001);
        assert!(!compiled(&Request { cache: false, ..base }).cached);
    });
}

#[test]
fn included_files_are_part_of_the_key() {
    require_nvrtc!();
    isolated(|| {
        let request = Request {
            include_paths: vec!["early".into()],
            options: vec!["-I".into(), "late".into(), "--pre-include=first.h".into()],
            ..cached_request("#include \"outer.h\"\n#if __has_include(<extra.h>)\n#define VALUE 7005\n#endif")
        };
        write("first.h", "#define BASE 7000");
        write("late/outer.h", "#pragma once\n#include <inner.h>\n#include \"../late/outer.h\"");
        let steps = [
            ("late/inner.h", "#define VALUE BASE + 1", 7001),
            ("late/inner.h", "#define VALUE BASE + 2", 7002),
            ("early/inner.h", "#define VALUE BASE + 3", 7003),
            ("first.h", "#define BASE 8000", 8003),
            ("outer.h", "#define VALUE 7004", 7004),
            ("late/extra.h", "", 7005),
        ];
        for (path, text, value) in steps {
            write(path, text);
            expect_rebuild(&request, value);
        }
    });
}

#[test]
fn what_cannot_be_known_is_not_cached() {
    require_nvrtc!();
    isolated(|| {
        write("value.h", "#define VALUE 7001");
        let requests = [
            cached_request("#define FILE \"value.h\"\n#include FILE"),
            Request { defines: vec![("VALUE".into(), Some("__TIME__[7]".into()))], ..cached_request("") },
        ];
        requests.iter().for_each(|request| drop(compiled(request)));
        assert_eq!(cache_files().len(), 0);
    });
}

#[test]
fn a_damaged_entry_is_rebuilt() {
    require_nvrtc!();
    isolated(|| {
        let request = cached_request("#define VALUE 7001");
        expect_rebuild(&request, 7001);
        let [entry] = &cache_files()[..] else { panic!("{:?}", cache_files()) };
        let whole = fs::read(entry).unwrap();
        fs::write(entry, &whole[..whole.len() / 2]).unwrap();
        expect_rebuild(&request, 7001);
    });
}

#[test]
fn an_unusable_folder_only_costs_time() {
    require_nvrtc!();
    isolated(|| {
        assert_eq!(cache_directory(), Some(env::var_os("SGC_CUDA_CACHE_DIR").unwrap().into()));
        // Unlike a folder's mode, a dangling link stops root from writing too.
        std::os::unix::fs::symlink("absent/folder", "cache").unwrap();
        for _ in 0..2 {
            let program = compiled(&cached_request("#define VALUE 7001"));
            assert!(!program.cached && stores(&program, 7001));
        }
    });
}
