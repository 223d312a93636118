//! What an image or a name tells about kernels and their parameters.

use sgc_element::Scalar;

/// A C++ parameter type, reduced to what decides which arguments it takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SourceType {
    Scalar(Scalar),
    /// A CUDA vector such as `double2`, `__half2` or `dim3`.
    Vector {
        base: Scalar,
        lanes: usize,
    },
    /// A pointer or reference. The element is the scalar, or a vector's base type; `None` for `void`, `char`, structs
    /// and all else, which take any memory.
    Pointer(Option<Scalar>),
    /// A struct, an enum or an unusual built-in type: a name does not tell which.
    Other,
}

/// A parameter as the source declares it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SourceParameter {
    pub kind: SourceType,
    /// The type for people, such as `const float*`.
    pub spelling: String,
    pub pointee: Pointee,
}

/// What a pointer's type says of the memory behind it. For other parameters it says nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Pointee {
    /// In bytes, where a name tells.
    pub alignment: Option<usize>,
    pub is_const: bool,
}

/// A mangled name, read.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Demangled {
    /// The name in the source, with namespaces and template arguments but no return type or parameters:
    /// `ns::scale<float>`. An anonymous namespace is left out.
    pub name: String,
    /// `None` for a variable, or where the types cannot be worked out.
    pub parameters: Option<Vec<SourceParameter>>,
}

/// How PTX declares a parameter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PtxClass {
    /// `.u32`, `.s64` and the like. Pointers and enums look like this too.
    Integer,
    /// `.f16`, `.f32` or `.f64`.
    Float,
    /// `.b32` and the like: an integer, a float or a pointer.
    Bits,
    /// An array, which is how a struct or a vector is passed.
    Bytes,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PtxParameter {
    pub class: PtxClass,
    pub size: usize,
    pub alignment: usize,
    /// Where it starts if the first byte is aligned for everything. [`ptx_layout`](crate::ptx_layout) has a device's.
    pub offset: usize,
}

/// A kernel in an image, under its symbol (mangled, unless it is `extern "C"`).
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Kernel {
    pub symbol: String,
    /// Known from PTX only.
    pub parameters: Option<Vec<PtxParameter>>,
    /// Each parameter's offset and size, as a cubin records them.
    pub layout: Option<Vec<(usize, usize)>>,
    /// The only block that it can run with, if it says so.
    pub required_block: Option<[u32; 3]>,
}

/// A `__device__`, `__constant__` or `__managed__` variable in an image.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Global {
    pub symbol: String,
    pub size: usize,
}

/// The kernels and variables that an image defines.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Symbols {
    pub kernels: Vec<Kernel>,
    pub globals: Vec<Global>,
}

impl Symbols {
    /// Leaves out string literals, which the compiler names `$str`, `$str$1` and so on.
    pub(crate) fn add_global(&mut self, global: Global) {
        if global.symbol != "$str" && !global.symbol.starts_with("$str$") {
            self.globals.push(global);
        }
    }
}
