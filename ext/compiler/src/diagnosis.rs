//! Turns a failed compile's log into a message that says what to do.

use std::path::PathBuf;

use crate::{headers, whole};

const LINES_IN_MESSAGE: usize = 20;
const OLDEST_CUB: (u32, u32) = (2, 4);
const TOOLKIT_HEADER_STARTS: [&str; 8] =
    ["cuda", "cooperative_groups", "cuComplex.h", "mma.h", "cub/", "thrust/", "crt/", "nv/"];

/// The start of the log, from its first error.
pub fn summary(name: &str, log: &str) -> String {
    let is_error = |line: &str| !line.starts_with(' ') && (line.contains("error:") || line.contains("error #"));
    let first = log.lines().position(is_error).unwrap_or(0);
    let mut lines = log.trim_end().lines().skip(first);
    let mut summary = format!("{name} did not compile:");
    lines.by_ref().take(LINES_IN_MESSAGE).for_each(|line| summary.extend(["\n", line]));
    if let more @ 1.. = lines.count() {
        summary += &format!("\n({more} more lines are in the log)");
    }
    summary
}

/// The version of CUB, if its age is why a compile failed.
pub fn outdated_cub<'a>(log: &str, folders: impl Iterator<Item = &'a PathBuf>) -> Option<(u32, u32)> {
    let cub_misses = |line: &str| line.split_once("open source file").is_some_and(|(at, _)| at.contains("cub/"));
    log.lines().any(cub_misses).then(|| headers::cub_version(folders)).flatten().filter(|&it| it < OLDEST_CUB)
}

/// For an error that comes from NVRTC's limits or its installation. `folders` are those that it searched.
pub fn remedy<'a>(log: &str, (major, minor): (i32, i32), folders: impl Iterator<Item = &'a PathBuf>) -> Option<String> {
    let misses = |start: &&str| log.contains(&format!("open source file \"{start}"));
    if let Some((major, minor)) = outdated_cub(log, folders) {
        Some(format!(
            "CUB {major}.{minor} needs host headers, which NVRTC lacks. Use CUB 2.4 or later, which comes with CUDA \
             12.5, or with `pip install -U nvidia-cuda-cccl-cu12` beside NVRTC's own wheel."
        ))
    } else if TOOLKIT_HEADER_STARTS.iter().any(misses) {
        let wheels = match major {
            12 => "nvidia-cuda-runtime-cu12 nvidia-cuda-cccl-cu12 nvidia-cuda-nvcc-cu12",
            _ => "nvidia-cuda-runtime nvidia-cuda-cccl nvidia-cuda-crt",
        };
        Some(format!(
            "CUDA's headers must match NVRTC {major}.{minor}. They come with the CUDA toolkit, or with \
             `pip install {wheels}`."
        ))
    } else if misses(&"curand_") {
        Some("cuRAND's headers come with the CUDA toolkit, or with `pip install nvidia-curand`.".into())
    } else {
        whole::needs_nvcc(log).then(|| {
            "The kernels here need host code or the host's C++ library, which NVRTC lacks. Only nvcc has those: pass \
             `compiler: :nvcc`."
                .into()
        })
    }
}
