//! Stands in for the headers that NVRTC lacks or cannot read.

use std::collections::BTreeSet;

use super::selection::Selection;

// Each line defines one name, which is its second word. The integers are those of `cuda::std`, which defines them too.
const INTEGERS: &str = include_str!("include/stdint.h");
const LIMITS: &str = include_str!("include/limits.h");
const FLOATS: &str = include_str!("include/float.h");
const MATHEMATICS: &str = include_str!("include/math.h");
const BASICS: &str = include_str!("include/stdlib.h");

/// C's and the system's headers that give device code nothing, or only what NVRTC has built in.
const EMPTY: [&str; 22] = [
    "assert.h",
    "ctype.h",
    "dirent.h",
    "dlfcn.h",
    "errno.h",
    "fcntl.h",
    "getopt.h",
    "locale.h",
    "malloc.h",
    "memory.h",
    "omp.h",
    "pthread.h",
    "signal.h",
    "stdarg.h",
    "stdbool.h",
    "stdio.h",
    "string.h",
    "strings.h",
    "time.h",
    "unistd.h",
    "wchar.h",
    "windows.h",
];
/// The toolkit's headers that add nothing to NVRTC's built-in one, and so need not be installed.
const BUILT_IN: [&str; 4] = ["cuda.h", "cuda_runtime.h", "cuda_runtime_api.h", "device_launch_parameters.h"];
/// The starts of the names of the toolkit's headers for device code.
const FOR_DEVICE: [&str; 17] = [
    "builtin_types.h",
    "cooperative_groups",
    "crt/",
    "cuComplex.h",
    "cub/",
    "cuda/",
    "cuda_",
    "curand_",
    "device_",
    "driver_types.h",
    "library_types.h",
    "math_",
    "mma.h",
    "nv/",
    "sm_",
    "texture_",
    "vector_",
];
const FOR_HOST: [&str; 5] = ["cub/device/", "cub/util_allocator", "cuda_gl", "cuda_occupancy", "cuda_profiler"];

/// The mathematical functions of one number, and of two.
const UNARY: &str =
    "acos asin atan cbrt ceil cos cosh erf exp exp2 fabs floor log log10 log2 round sin sinh sqrt tan tanh";
const BINARY: &str = "atan2 copysign fmax fmin fmod hypot pow";

/// The names of `std` that NVRTC has outside it.
const GLOBAL_NAMES: [&str; 8] = ["clock", "free", "malloc", "memcpy", "memset", "printf", "ptrdiff_t", "size_t"];
/// Names that need a header of their own, or that code may use through `using namespace std`.
const STANDARD_NAMES: [(&str, &str); 15] = [
    ("array", "array"),
    ("clamp", "utility"),
    ("complex", "complex"),
    ("conditional", "type_traits"),
    ("enable_if", "type_traits"),
    ("enable_if_t", "type_traits"),
    ("is_same", "type_traits"),
    ("is_same_v", "type_traits"),
    ("make_pair", "utility"),
    ("make_tuple", "tuple"),
    ("numeric_limits", "limits"),
    ("pair", "utility"),
    ("swap", "utility"),
    ("tie", "tuple"),
    ("tuple", "tuple"),
];
const NOT_MATHEMATICS: [&str; 6] = ["decay", "declval", "forward", "max", "min", "move"];
/// The commonest names that `cuda::std` lacks, for which no header is worth reading.
const HOST_NAMES: [&str; 10] = [
    "cerr",
    "cout",
    "endl",
    "ifstream",
    "invalid_argument",
    "ofstream",
    "ostream",
    "runtime_error",
    "string",
    "vector",
];
/// Headers whose twins in `cuda::std` are worth their time only to a program that includes them.
const TWINS: [&str; 8] = ["bit", "concepts", "functional", "iterator", "numbers", "numeric", "optional", "span"];

/// What becomes of an `#include` that does not lead to a file of the user's.
#[derive(Debug, PartialEq, Eq)]
pub enum Fate {
    Stays,
    /// Device code does not need it.
    LeftOut,
    /// It is missing, and only host code may need it.
    Unknown,
}

pub fn fate(name: &str, is_installed: bool, selection: &Selection) -> Fate {
    let starts = |starts: &[&str]| starts.iter().any(|start| name.starts_with(start));
    let is_standard = !name.contains(['.', '/']) || EMPTY.contains(&name) || name.starts_with("sys/");
    let is_used_thrust = name.starts_with("thrust/") && selection.mentions.has("thrust");
    if stand_ins().any(|(known, _)| known == name) || (BUILT_IN.contains(&name) && is_installed) || is_used_thrust {
        Fate::Stays
    } else if is_standard || BUILT_IN.contains(&name) || starts(&FOR_HOST) || name.starts_with("thrust/") {
        Fate::LeftOut
    } else if starts(&FOR_DEVICE)
        && (is_installed || starts(&["cuda", "cub/", "coop", "curand_", "mma.h", "cuComplex"]))
    {
        Fate::Stays
    } else if is_installed {
        Fate::LeftOut
    } else {
        Fate::Unknown
    }
}

/// Headers by name, for the toolkit's includes as well as the program's.
pub fn stand_ins() -> impl Iterator<Item = (&'static str, String)> {
    let c_headers: [(&[&str], &str); 5] = [
        (&["stdint.h", "cstdint", "inttypes.h", "cinttypes"], INTEGERS),
        (&["limits.h", "climits"], LIMITS),
        (&["float.h", "cfloat"], FLOATS),
        (&["math.h", "cmath"], MATHEMATICS),
        (&["stdlib.h", "cstdlib", "stddef.h", "cstddef"], BASICS),
    ];
    let macros_and_integers = |line: &&str| line.starts_with('#') || name_of(line).ends_with("_t");
    let text = move |lines: &str| lines.lines().filter(macros_and_integers).map(guarded).collect::<String>();
    let c_headers =
        c_headers.into_iter().flat_map(move |(names, lines)| names.iter().map(move |name| (*name, text(lines))));
    let (cub, types) = (include_str!("include/cub.cuh"), include_str!("include/library_types.h"));
    c_headers.chain(
        [("cub/cub.cuh", cub), ("cufft.h", types), ("cublas_v2.h", types)].map(|(name, text)| (name, text.into())),
    )
}

/// What nvcc would have included unasked, as far as the kept code uses it and does not define it.
pub fn prelude(selection: &Selection, included: &BTreeSet<String>) -> String {
    let mentions = &selection.mentions;
    let is_lacking = |name: &str| mentions.has(name) && !selection.defines(name);
    let lines = || [INTEGERS, LIMITS, FLOATS, MATHEMATICS, BASICS].into_iter().flat_map(str::lines);
    let mut prelude: String = lines().filter(|line| is_lacking(name_of(line))).map(guarded).collect();

    let promotions = [(1, UNARY), (2, BINARY)].into_iter().flat_map(|(count, names)| {
        names.split(' ').filter(|name| is_lacking(name)).map(move |name| format!("SGC_PROMOTE_{count}({name})\n"))
    });
    prelude += include_str!("include/promotions.h");
    prelude.extend(promotions);

    let mut qualified: BTreeSet<&str> = mentions.standard.iter().copied().collect();
    prelude += "namespace std {\n";
    prelude.extend(lines().filter(|line| line.starts_with("using") && qualified.remove(name_of(line))).map(guarded));
    prelude.extend(GLOBAL_NAMES.iter().filter(|&name| qualified.remove(name)).map(|name| format!("using ::{name};\n")));
    prelude += "}\n";

    let is_bare = |name: &str| is_lacking(name) && selection.uses_namespace_std();
    let known = STANDARD_NAMES.iter().filter(|(name, _)| mentions.standard.contains(name) || is_bare(name));
    let mut headers: BTreeSet<&str> = known.clone().map(|(_, header)| *header).collect();
    qualified.retain(|name| !HOST_NAMES.contains(name) && STANDARD_NAMES.iter().all(|(known, _)| known != name));
    if !qualified.is_empty() {
        headers.extend(["type_traits", "utility"].iter().chain(TWINS.iter().filter(|&&name| included.contains(name))));
        // It takes a second to compile, and none of its functions has an underscore.
        headers.extend(
            qualified.iter().any(|name| !name.contains('_') && !NOT_MATHEMATICS.contains(name)).then_some("cmath"),
        );
    }
    if !headers.is_empty() {
        let include =
            |name: &&str| format!("#if __has_include(<cuda/std/{name}>)\n#include <cuda/std/{name}>\n#endif\n");
        prelude.extend(headers.iter().map(include));
        prelude += include_str!("include/std.h");
        prelude.extend(known.filter(|(name, _)| is_bare(name)).map(|(name, _)| format!("using std::{name};\n")));
    }
    prelude
}

fn name_of(line: &str) -> &str {
    line.split([' ', '(']).nth(1).unwrap_or_default()
}

fn guarded(line: &str) -> String {
    format!("#ifndef {}\n{line}\n#endif\n", name_of(line))
}
