use std::{env, fs, thread};

use sgc_compiler::{CompileError, Request, compile};

use crate::support::*;

fn storing(value: u32) -> Request {
    request(format!("#define VALUE {value}\n{STORE}"))
}

#[test]
fn threads_compile_at_once() {
    require_nvrtc!();
    thread::scope(|scope| {
        for value in 7000..7004 {
            scope.spawn(move || assert!(stores(&compiled(&storing(value)), value)));
        }
    });
}

#[test]
fn processes_fill_one_cache_and_the_next_does_not_load_the_compiler() {
    require_nvrtc!();
    if is_child() {
        let program = compiled(&Request { cache: true, ..storing(7001) });
        assert!(stores(&program, 7001));
        assert_eq!(cache_files().iter().filter(|file| file.extension().unwrap() == "sgc").count(), 1);
        if env::var_os("WARM").is_some() {
            assert!(program.cached && !fs::read_to_string("/proc/self/maps").unwrap().contains("libnvrtc"));
        }
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    [(); 3].map(|()| child(folder.path()).spawn().unwrap()).into_iter().for_each(expect_pass);
    expect_pass(child(folder.path()).env("WARM", "1").spawn().unwrap());
}

#[test]
fn a_missing_compiler_is_reported() {
    if is_child() {
        let Err(CompileError::NotFound(error)) = compile(&request("")) else { panic!("it was found") };
        return assert!(error.to_string().contains("SGC_CUDA_NVRTC="), "{error}");
    }
    let folder = tempfile::tempdir().unwrap();
    expect_pass(child(folder.path()).env("SGC_CUDA_NVRTC", folder.path()).spawn().unwrap());
}

#[test]
fn a_child_forked_during_a_compile_can_compile() {
    require_nvrtc!();
    isolated(|| {
        // Opening a pipe waits for its other end, so the thread is inside NVRTC from the first to the second.
        for name in [c"first", c"second"] {
            // SAFETY: the name is a C string.
            assert_eq!(unsafe { libc::mkfifo(name.as_ptr(), 0o600) }, 0);
        }
        let source = "#if __has_include(\"first\") + __has_include(\"second\")\n#endif";
        let held = thread::spawn(move || compile(&request(source)));
        let meet_at = |name| fs::File::options().write(true).open(name).unwrap();
        let _first = meet_at("first");
        let mut status = 0;
        // SAFETY: the child leaves by _exit, or by the alarm if it hangs.
        unsafe {
            let child = libc::fork();
            if child == 0 {
                libc::alarm(120);
                libc::_exit(i32::from(!compile(&storing(7001)).is_ok_and(|program| stores(&program, 7001))));
            }
            libc::waitpid(child, &mut status, 0);
        }
        assert_eq!(status, 0);
        let _second = meet_at("second");
        held.join().unwrap().unwrap();
    });
}
