use super::places::Environment;
use super::*;

/// A folder of files that have libraries' names and cannot be loaded.
struct Machine(PathBuf);

impl Drop for Machine {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.0);
    }
}

impl Machine {
    fn with(files: &[&str]) -> Self {
        let name = format!("sgc-toolkit-{}-{:?}", std::process::id(), std::thread::current().id());
        let machine = Self(fs::canonicalize(std::env::temp_dir()).unwrap().join(name));
        for file in files {
            fs::create_dir_all(machine.path(file).parent().unwrap()).unwrap();
            fs::write(machine.path(file), "text").unwrap();
        }
        machine
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.join(name)
    }

    fn places(&self, component: Component, variables: &[(&str, &str)]) -> Vec<Place> {
        let variables = variables.iter().map(|(name, path)| (name.into(), self.path(path).into()));
        places::all(component, &Environment(variables.collect()))
    }

    fn order(&self, component: Component, variables: &[(&str, &str)], driver_major: Option<u32>) -> Vec<String> {
        let files = candidates(component, &self.places(component, variables), driver_major).into_iter();
        files.filter_map(|(_, file)| Some(file.strip_prefix(self.path("")).ok()?.to_str()?.to_owned())).collect()
    }
}

#[test]
fn places_are_tried_in_order_with_the_drivers_release_first() {
    let files = [
        "home/lib64/libnvrtc.so.13",
        "path/lib/libnvrtc.so.13",
        "loader/libnvrtc.so.13",
        "conda/lib/libnvrtc.so.13",
        "venv/lib/python3.12/site-packages/nvidia/cu13/lib/libnvrtc.so.13",
        "python/lib/python3.9/dist-packages/nvidia/cu13/lib/libnvrtc.so.13",
        "user/.local/lib/python3.11/site-packages/nvidia/cuda_nvrtc/lib/libnvrtc.so.12",
    ];
    let machine = Machine::with(&[&files[..], &["python/bin/python3"]].concat());
    let variables = [
        ("CUDA_HOME", "home"),
        ("CUDA_PATH", "path"),
        ("LD_LIBRARY_PATH", "loader"),
        ("CONDA_PREFIX", "conda"),
        ("VIRTUAL_ENV", "venv"),
        ("PATH", "python/bin"),
        ("HOME", "user"),
    ];
    assert_eq!(machine.order(Component::Nvrtc, &variables, None), files);
    assert_eq!(machine.order(Component::Nvrtc, &variables, Some(12)), [&files[6..], &files[..6]].concat());
}

#[test]
fn a_components_variable_is_the_only_place() {
    let machine = Machine::with(&["home/lib/libcublas.so.13", "mine/libcublas.so.12", "any name"]);
    let order = |path| machine.order(Component::Blas, &[("CUDA_HOME", "home"), ("SGC_CUDA_CUBLAS", path)], Some(13));
    assert_eq!(order("mine"), ["mine/libcublas.so.12"]);
    assert_eq!(order("any name"), ["any name"]);
    assert_eq!(order("absent"), [""; 0]);
}

#[test]
fn cusparse_belongs_to_the_release_of_its_linker() {
    let machine = Machine::with(&[
        "nvidia/cusparse/lib/libcusparse.so.12",
        "nvidia/nvjitlink/lib/libnvJitLink.so.12",
        "nvidia/cu13/lib/libcusparse.so.12",
        "nvidia/cu13/lib/libnvJitLink.so.13",
    ]);
    let major = |wheel| cuda_major(Component::Sparse, &machine.path(&format!("nvidia/{wheel}/lib/libcusparse.so.12")));
    assert_eq!([major("cusparse"), major("cu13")], [Some(12), Some(13)]);
}

#[test]
fn the_error_tells_why_a_file_failed_and_what_to_install() {
    let machine = Machine::with(&["lib/libnvrtc.so.12", "lib/stubs/libnvrtc.so.12"]);
    let error = |path| {
        let places = machine.places(Component::Nvrtc, &[("SGC_CUDA_NVRTC", path)]);
        search(Component::Nvrtc, &places, Some(12)).unwrap_err().to_string()
    };
    let reason = Library::open(machine.path("lib/libnvrtc.so.12").as_os_str()).unwrap_err();
    for part in ["NVRTC (libnvrtc.so.13 or libnvrtc.so.12)", &reason, "pip install nvidia-cuda-nvrtc-cu12"] {
        assert!(error("lib").contains(part), "{}", error("lib"));
    }
    assert!(error("lib/stubs").contains("it is a stub"));
}

#[test]
fn another_library_is_refused() {
    assert!(load(Component::Nvrtc, "libm.so.6".as_ref()).unwrap_err().contains("lacks nvrtcVersion"));
}
