use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::{env, fs, thread};

use sgc_compiler::{CompileError, Compiled, Request, compile};
use sgc_loader::toolkit::{self, Component};

const CHILD_MARK: &str = "SGC_TEST_CHILD";

/// A kernel that stores `VALUE`, for [`stores`].
pub const STORE: &str = "extern \"C\" __global__ void store(int* out) { *out = VALUE; }\n";

pub fn has_nvrtc() -> bool {
    let found = env::var_os("SGC_CUDA_NVRTC").is_some() || toolkit::locate(Component::Nvrtc, None).is_some();
    if !found {
        eprintln!("skipped: NVRTC is not installed");
    }
    found
}

pub fn request(source: impl Into<Vec<u8>>) -> Request {
    Request { source: source.into(), name: "my kernel.cu".into(), arch: "sm_80".into(), ..Request::default() }
}

#[track_caller]
pub fn compiled(request: &Request) -> Compiled {
    compile(request).unwrap_or_else(|error| panic!("{error}"))
}

#[track_caller]
pub fn invalid(request: &Request) -> String {
    match compile(request) {
        Err(CompileError::Invalid(message)) => message,
        other => panic!("not refused: {other:?}"),
    }
}

/// The message and the log.
#[track_caller]
pub fn failed(request: &Request) -> (String, String) {
    match compile(request) {
        Err(CompileError::Failed { message, log }) => (message, log),
        other => panic!("did not fail: {other:?}"),
    }
}

pub fn ptx(compiled: &Compiled) -> String {
    String::from_utf8_lossy(&compiled.ptx).into_owned()
}

/// Whether the code holds this constant.
pub fn stores(compiled: &Compiled, value: u32) -> bool {
    ptx(compiled).contains(&format!(", {value};"))
}

pub fn write(path: impl AsRef<Path>, contents: impl AsRef<[u8]>) {
    fs::create_dir_all(path.as_ref().parent().unwrap()).unwrap();
    fs::write(path, contents).unwrap();
}

pub fn cache_files() -> Vec<PathBuf> {
    fs::read_dir("cache").into_iter().flatten().map(|entry| entry.unwrap().path()).collect()
}

/// Runs the calling test again in a process of its own, working in `folder` with its cache in `folder/cache`.
pub fn child(folder: &Path) -> Command {
    let mut command = Command::new(env::current_exe().unwrap());
    command.args(["--exact", thread::current().name().unwrap()]).current_dir(folder).stdout(Stdio::piped());
    command.env(CHILD_MARK, "1").env("SGC_CUDA_CACHE_DIR", folder.join("cache"));
    if let Some(nvrtc) = env::var_os("SGC_CUDA_NVRTC") {
        command.env("SGC_CUDA_NVRTC", std::path::absolute(nvrtc).unwrap());
    }
    command
}

pub fn is_child() -> bool {
    env::var_os(CHILD_MARK).is_some()
}

#[track_caller]
pub fn expect_pass(child: Child) {
    let report = String::from_utf8(child.wait_with_output().unwrap().stdout).unwrap();
    assert!(report.contains("ok. 1 passed"), "{report}");
}

/// Runs `test` in a [`child`], in an empty folder.
#[track_caller]
pub fn isolated(test: impl FnOnce()) {
    if is_child() {
        return test();
    }
    let folder = tempfile::tempdir().unwrap();
    expect_pass(child(folder.path()).spawn().unwrap());
}
