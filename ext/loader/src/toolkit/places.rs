//! The places where a toolkit library may be, in order.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{env, fs};

use super::Component;

/// The variables that steer the search.
pub struct Environment(pub HashMap<OsString, OsString>);

impl Environment {
    pub fn current() -> Self {
        Self(env::vars_os().collect())
    }

    fn path(&self, name: &str) -> Option<PathBuf> {
        std::path::absolute(self.0.get(OsStr::new(name))?).ok()
    }

    fn list(&self, name: &str) -> Vec<PathBuf> {
        let paths = self.0.get(OsStr::new(name)).into_iter().flat_map(env::split_paths);
        paths.filter_map(|path| std::path::absolute(path).ok()).collect()
    }
}

/// One line of the report, and what it stands for.
#[derive(Default)]
pub struct Place {
    pub description: String,
    /// Folders that may hold the library.
    pub paths: Vec<PathBuf>,
    /// A path that may be the library itself, under any name.
    pub file: Option<PathBuf>,
    pub asks_loader: bool,
}

pub fn all(component: Component, environment: &Environment) -> Vec<Place> {
    let mut places = Vec::new();
    if let Some(variable) = component.variable() {
        if let Some(path) = environment.path(variable) {
            let description = format!("{variable}={} (no other place is tried while it is set)", path.display());
            let paths = [vec![path.clone()], library_folders(&path)].concat();
            return vec![Place { description, paths, file: Some(path), asks_loader: false }];
        }
        places.push(unset(variable));
    }
    let under = |variable| match environment.path(variable) {
        Some(root) => place(format!("{variable}={}", root.display()), library_folders(&root)),
        None => unset(variable),
    };
    places.extend([under("CUDA_HOME"), under("CUDA_PATH"), loader_path(component, environment)]);
    let toolkits = ["/usr/local/cuda", "/usr/local/cuda-13", "/usr/local/cuda-12", "/opt/cuda"];
    places.push(place(toolkits.join(", "), toolkits.iter().flat_map(|root| library_folders(root.as_ref())).collect()));
    places.push(under("CONDA_PREFIX"));
    places.extend(python_prefixes(environment).iter().map(|prefix| python(component, prefix)));
    places
}

/// What a folder holds under names that start with `prefix`, sorted.
pub fn entries(folder: &Path, prefix: &str) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let matching = entries.filter(|entry| entry.file_name().as_bytes().starts_with(prefix.as_bytes()));
    let mut paths: Vec<_> = matching.map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

fn place(description: String, paths: Vec<PathBuf>) -> Place {
    Place { description, paths, ..Place::default() }
}

fn unset(variable: &str) -> Place {
    place(format!("{variable} (not set)"), Vec::new())
}

fn library_folders(root: &Path) -> Vec<PathBuf> {
    let target = if cfg!(target_arch = "aarch64") { "sbsa" } else { env::consts::ARCH };
    ["lib64", "lib", &format!("targets/{target}-linux/lib"), "extras/CUPTI/lib64"].map(|it| root.join(it)).into()
}

/// The loader's folders are spelled out so that a library can be located without being loaded.
fn loader_path(component: Component, environment: &Environment) -> Place {
    let mut paths = environment.list("LD_LIBRARY_PATH");
    let cache = fs::read("/etc/ld.so.cache").unwrap_or_default();
    let cached = cache.split(|&byte| byte == 0).filter(|text| {
        text.starts_with(b"/") && component.file_names().iter().any(|name| text.ends_with(name.as_bytes()))
    });
    paths.extend(cached.filter_map(|file| Some(Path::new(OsStr::from_bytes(file)).parent()?.to_owned())));
    Place { asks_loader: true, ..place("the loader's path (LD_LIBRARY_PATH and ldconfig)".into(), paths) }
}

fn python_prefixes(environment: &Environment) -> Vec<PathBuf> {
    let mut prefixes: Vec<_> = ["CONDA_PREFIX", "VIRTUAL_ENV"].iter().flat_map(|name| environment.path(name)).collect();
    for folder in environment.list("PATH") {
        let Ok(python) = fs::canonicalize(folder.join("python3")) else { continue };
        if folder.ends_with("shims") {
            // pyenv's python3 is a script that picks one of these.
            prefixes.extend(entries(&folder.with_file_name("versions"), "").into_iter().rev());
            continue;
        }
        prefixes.extend([folder.parent(), python.ancestors().nth(2)].into_iter().flatten().map(Path::to_owned));
        if python.starts_with("/usr/bin") {
            prefixes.push("/usr/local".into());
        }
    }
    prefixes.extend(environment.path("PYTHONUSERBASE").or_else(|| Some(environment.path("HOME")?.join(".local"))));
    let mut seen = std::collections::HashSet::new();
    prefixes.retain(|prefix| seen.insert(fs::canonicalize(prefix).unwrap_or_else(|_| prefix.clone())));
    prefixes
}

fn python(component: Component, prefix: &Path) -> Place {
    let mut paths = Vec::new();
    if prefix.join("conda-meta").is_dir() {
        paths = library_folders(prefix);
    }
    for python in ["lib", "lib64"].iter().flat_map(|lib| entries(&prefix.join(lib), "python3")) {
        for nvidia in ["site-packages/nvidia", "dist-packages/nvidia"].map(|site| python.join(site)) {
            let wheels = ["cu13"].into_iter().chain(component.wheel_folder()).filter(|_| nvidia.is_dir());
            paths.extend(wheels.map(|wheel| nvidia.join(wheel).join("lib")));
        }
    }
    place(format!("Python's packages under {}", prefix.display()), paths)
}
