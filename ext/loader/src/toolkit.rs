//! Finds the CUDA toolkit's libraries, wherever NVIDIA, a distribution, conda or pip put them.

mod component;
mod places;
mod version;

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicPtr, Ordering};

pub use component::Component;
use places::Place;
pub use version::version;

use crate::Library;

/// An open library and its file.
#[derive(Clone, Debug)]
pub struct Found {
    pub library: Library,
    pub path: PathBuf,
}

/// A library is not installed, or cannot be loaded.
#[derive(Clone, Debug, thiserror::Error)]
#[error(
    "{} ({}) was not found. Tried:\n  {}\n{}",
    component.title(), component.file_names().join(" or "), tried.join("\n  "), component.advice(*driver_major)
)]
pub struct NotFound {
    component: Component,
    driver_major: Option<u32>,
    tried: Vec<String>,
}

/// Atomics, because a lock that is held during a fork stays held in the child.
static REMEMBERED: [AtomicPtr<Found>; Component::COUNT] =
    [const { AtomicPtr::new(std::ptr::null_mut()) }; Component::COUNT];

/// Opens a component, from CUDA `driver_major` if that is installed. The first success stands for the whole process.
///
/// The component's own variable, such as `SGC_CUDA_NVRTC`, names a file or a folder, and then no other place is tried.
/// Else the order is `CUDA_HOME`, `CUDA_PATH`, the loader's path, `/usr/local/cuda`, conda, pip.
pub fn open(component: Component, driver_major: Option<u32>) -> Result<Found, NotFound> {
    if let Some(found) = remembered(component) {
        return Ok(found.clone());
    }
    let found = search(component, &places::all(component, &places::Environment::current()), driver_major)?;
    let (slot, first) = (&REMEMBERED[component as usize], Box::into_raw(Box::new(found.clone())));
    let _ = slot.compare_exchange(std::ptr::null_mut(), first, Ordering::AcqRel, Ordering::Acquire);
    Ok(remembered(component).cloned().unwrap_or(found))
}

/// The file that [`open`] would try first, or has opened. Nothing is loaded.
pub fn locate(component: Component, driver_major: Option<u32>) -> Option<PathBuf> {
    if let Some(found) = remembered(component) {
        return Some(found.path.clone());
    }
    let places = places::all(component, &places::Environment::current());
    candidates(component, &places, driver_major).into_iter().map(|(_, file)| file).find(|file| file.is_absolute())
}

/// Opens a component from CUDA `major` and no other, whichever [`open`] gives.
pub fn open_release(component: Component, major: u32) -> Result<Found, NotFound> {
    if let Some(found) = remembered(component).filter(|found| cuda_major(component, &found.path) == Some(major)) {
        return Ok(found.clone());
    }
    let places = places::all(component, &places::Environment::current());
    first_to_load(component, &places, of_release(component, &places, major), Some(major))
}

/// The file that [`open_release`] would try first. Nothing is loaded.
pub fn locate_release(component: Component, major: u32) -> Option<PathBuf> {
    let opened = remembered(component).map(|found| found.path.clone());
    opened.filter(|file| cuda_major(component, file) == Some(major)).or_else(|| {
        let places = places::all(component, &places::Environment::current());
        of_release(component, &places, major).into_iter().map(|(_, file)| file).find(|file| file.is_absolute())
    })
}

/// The folders in which [`open`] looks, in order.
pub fn folders(component: Component) -> Vec<PathBuf> {
    places::all(component, &places::Environment::current()).into_iter().flat_map(|place| place.paths).collect()
}

/// The CUDA release that a component's file belongs to, where names tell.
pub fn cuda_major(component: Component, file: &Path) -> Option<u32> {
    let number = |file: &Path| file.file_name()?.to_str()?.split_once(".so.")?.1.split('.').next()?.parse().ok();
    match component {
        // Its own number is 12 in CUDA 12 and 13 alike.
        Component::Sparse => number(siblings(file, "libnvJitLink.so.").last()?),
        // Its own number is one less.
        Component::Fft => number(file).map(|own: u32| own + 1),
        Component::Nvtx | Component::Nvml | Component::Nccl | Component::Magma => None,
        _ => number(file).or_else(|| number(&fs::canonicalize(file).ok()?)),
    }
}

fn remembered(component: Component) -> Option<&'static Found> {
    // SAFETY: a slot holds null or a leaked box, which nothing changes.
    unsafe { REMEMBERED[component as usize].load(Ordering::Acquire).as_ref() }
}

fn search(component: Component, places: &[Place], driver_major: Option<u32>) -> Result<Found, NotFound> {
    first_to_load(component, places, candidates(component, places, driver_major), driver_major)
}

fn of_release(component: Component, places: &[Place], major: u32) -> Vec<(usize, PathBuf)> {
    let mut candidates = candidates(component, places, None);
    candidates.retain(|(_, file)| cuda_major(component, file) == Some(major));
    candidates
}

fn first_to_load(
    component: Component,
    places: &[Place],
    candidates: Vec<(usize, PathBuf)>,
    driver_major: Option<u32>,
) -> Result<Found, NotFound> {
    let mut tried: Vec<String> = places.iter().map(|place| place.description.clone()).collect();
    for (place, file) in candidates {
        match load(component, &file) {
            Ok(found) => return Ok(found),
            Err(reason) if file.is_absolute() => tried[place] += &format!("\n    {}: {reason}", file.display()),
            Err(_) => {}
        }
    }
    Err(NotFound { component, driver_major, tried })
}

/// The files that exist and the bare names to leave to the loader, best first, each with the index of its place.
fn candidates(component: Component, places: &[Place], driver_major: Option<u32>) -> Vec<(usize, PathBuf)> {
    let mut candidates: Vec<(usize, PathBuf)> = Vec::new();
    for (index, place) in places.iter().enumerate() {
        let names = component.file_names().iter();
        let files = place.paths.iter().flat_map(|path| names.clone().map(|name| path.join(name)));
        let existing = place.file.iter().cloned().chain(files).filter(|file| file.is_file());
        for file in existing.chain(names.clone().filter(|_| place.asks_loader).map(PathBuf::from)) {
            if candidates.iter().all(|(_, known)| *known != file) {
                candidates.push((index, file));
            }
        }
    }
    if driver_major.is_some() {
        candidates.sort_by_cached_key(|(_, file)| cuda_major(component, file) != driver_major);
    }
    candidates
}

fn load(component: Component, file: &Path) -> Result<Found, String> {
    refuse_stub(file)?;
    open_siblings(component, file);
    let library = Library::open(file.as_os_str())?;
    let symbol = component.version_symbol();
    let holder =
        library.path_of(symbol).ok_or_else(|| format!("it is not {}: it lacks {symbol}", component.title()))?;
    if file.is_absolute() {
        return Ok(Found { library, path: file.to_owned() });
    }
    refuse_stub(&holder)?;
    open_siblings(component, &holder);
    Ok(Found { library, path: std::path::absolute(&holder).unwrap_or(holder) })
}

fn refuse_stub(file: &Path) -> Result<(), String> {
    let real = fs::canonicalize(file).unwrap_or_else(|_| file.to_owned());
    if real.parent().and_then(Path::file_name) == Some(OsStr::new("stubs")) {
        return Err("it is a stub, which serves only for linking".into());
    }
    Ok(())
}

/// The loader matches a needed name against the libraries that are open before it searches any path.
fn open_siblings(component: Component, file: &Path) {
    for sibling in component.sibling_prefixes().iter().flat_map(|prefix| siblings(file, prefix)) {
        // One that is needed and fails shows in the component's own error.
        let _ = Library::open(sibling.as_os_str());
    }
}

/// Files named `prefix` and a version, from the first folder near `file` that has any.
fn siblings(file: &Path, prefix: &str) -> Vec<PathBuf> {
    if !file.is_absolute() {
        return Vec::new();
    }
    let real = fs::canonicalize(file).unwrap_or_else(|_| file.to_owned());
    let own = [real.parent(), file.parent()].into_iter().flatten().map(Path::to_owned);
    // CUDA 12's wheels each have a folder: nvidia/cusparse/lib, nvidia/nvjitlink/lib.
    let wheels = real.ancestors().nth(3).filter(|_| real.parent().is_some_and(|lib| lib.ends_with("cusparse/lib")));
    own.chain(wheels.map(|folder| folder.join("nvjitlink/lib")))
        .map(|folder| places::entries(&folder, prefix))
        .find(|files| !files.is_empty())
        .unwrap_or_default()
}

#[cfg(test)]
mod tests;
