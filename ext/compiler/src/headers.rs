//! Finds the CUDA headers that belong with an NVRTC library.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use sgc_loader::toolkit::{self, Component};

/// The include folders of NVRTC's own installation, or else of another with the same major version.
pub fn matching(nvrtc: &Path) -> Vec<PathBuf> {
    let major = toolkit::cuda_major(Component::Nvrtc, nvrtc);
    let real = fs::canonicalize(nvrtc).unwrap_or_else(|_| nvrtc.to_owned());
    let own = [real.parent(), nvrtc.parent()].into_iter().flatten().map(Path::to_owned);
    let others = std::iter::once_with(|| toolkit::folders(Component::Runtime)).flatten().filter(|_| major.is_some());
    let matches = |folder: &PathBuf| major_of(folder).is_some_and(|found| major.is_none_or(|major| major == found));
    own.chain(others).flat_map(|folder| near(&folder)).find(matches).map(with_companions).unwrap_or_default()
}

/// The include folders that may go with a library folder: a toolkit's or conda's, a CUDA 12 wheel's, Debian's.
fn near(libraries: &Path) -> Vec<PathBuf> {
    let layouts = [(1, "include"), (2, "cuda_runtime/include"), (2, "include")];
    layouts.iter().filter_map(|(up, folder)| Some(libraries.ancestors().nth(*up)?.join(folder))).collect()
}

fn major_of(folder: &Path) -> Option<u32> {
    Some(defined_number(&folder.join("cuda_runtime_api.h"), "CUDART_VERSION")? / 1000)
}

/// The major and minor version of the first CUB in these folders.
pub fn cub_version<'a>(folders: impl IntoIterator<Item = &'a PathBuf>) -> Option<(u32, u32)> {
    let version =
        folders.into_iter().find_map(|folder| defined_number(&folder.join("cub/version.cuh"), "CUB_VERSION"))?;
    Some((version / 100_000, version / 100 % 1000))
}

fn defined_number(header: &Path, name: &str) -> Option<u32> {
    const PREAMBLE_BYTES: u64 = 32 << 10;
    let mut preamble = Vec::new();
    File::open(Some(header).filter(|it| it.is_file())?).ok()?.take(PREAMBLE_BYTES).read_to_end(&mut preamble).ok()?;
    let preamble = String::from_utf8_lossy(&preamble);
    preamble.split_once(&format!("#define {name}"))?.1.split_whitespace().next()?.parse().ok()
}

/// CUDA 13 keeps CUB and libcu++ in `cccl`. CUDA 12 has them, and `crt`, in wheels of their own.
fn with_companions(include: PathBuf) -> Vec<PathBuf> {
    let wheels = include.ancestors().nth(2).filter(|_| include.ends_with("cuda_runtime/include"));
    let wheels = wheels.into_iter().flat_map(|root| [root.join("cuda_cccl/include"), root.join("cuda_nvcc/include")]);
    [include.clone(), include.join("cccl")].into_iter().chain(wheels).filter(|folder| folder.is_dir()).collect()
}
