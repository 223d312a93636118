//! Tables of entry points, declared once and checked against cudarc's signatures.

use std::ffi::c_void;
use std::sync::atomic::{AtomicPtr, Ordering};

/// One entry point's address, or null while the library lacks it.
pub struct Slot {
    name: &'static str,
    address: AtomicPtr<c_void>,
}

impl Slot {
    pub const fn new(name: &'static str) -> Self {
        Self { name, address: AtomicPtr::new(std::ptr::null_mut()) }
    }

    #[inline(always)]
    pub fn address(&self) -> *mut c_void {
        self.address.load(Ordering::Acquire)
    }
}

/// Fills every slot from `lookup`. It neither locks nor allocates, so a fork handler may call it.
pub fn resolve(slots: &[&Slot], lookup: impl Fn(&str) -> Option<*const c_void>) {
    for slot in slots {
        slot.address.store(lookup(slot.name).unwrap_or(std::ptr::null()).cast_mut(), Ordering::Release);
    }
}

/// Why a call through a table failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Failure {
    pub entry_point: &'static str,
    /// The library's status, or `None` when it lacks the entry point.
    pub status: Option<u32>,
}

/// `Self` has the same ABI as cudarc's `Theirs`.
///
/// cudarc's enums are closed, so a value from a newer library would be undefined behaviour. They cross as integers.
pub trait CrossesAs<Theirs> {}

impl<T> CrossesAs<T> for T {}

macro_rules! cross_as_integers {
    ($($library:ident: $($theirs:ident)*;)*) => {$($(
        const _: () = assert!(size_of::<cudarc::$library::sys::$theirs>() == size_of::<u32>());
        impl CrossesAs<cudarc::$library::sys::$theirs> for u32 {}
        impl CrossesAs<*mut cudarc::$library::sys::$theirs> for *mut u32 {}
    )*)*};
}

cross_as_integers! {
    driver: CUresult CUlimit CUfunc_cache CUdevice_attribute CUfunction_attribute CUpointer_attribute
        CUmemPool_attribute CUmem_advise CUtensorMapDataType CUtensorMapInterleave CUtensorMapSwizzle
        CUtensorMapL2promotion CUtensorMapFloatOOBfill CUjit_option CUstreamCaptureMode CUstreamCaptureStatus CUdevResourceType;
    cufft: cufftResult_t cufftType_t;
    cupti: CUpti_ActivityKind CUpti_CallbackDomain;
    nccl: ncclResult_t ncclDataType_t ncclRedOp_t;
    nvrtc: nvrtcResult;
    cublas: cublasStatus_t cublasPointerMode_t cublasOperation_t cublasComputeType_t cublasGemmAlgo_t cudaDataType_t;
    cusparse: cusparseStatus_t cusparseOperation_t cusparseIndexType_t cusparseIndexBase_t cusparseSpMVAlg_t
        cudaDataType_t;
}

#[doc(hidden)]
pub fn crossed<Ours: CrossesAs<Theirs>, Theirs>(_: Ours) -> Theirs {
    unreachable!("only type-checked, never called")
}

/// Declares entry points that return a status, zero for success.
///
/// Each becomes an `unsafe fn` of the same name that returns `Result<(), Failure>`, and a member of `SLOTS`.
/// If a cudarc module is given, a signature that differs from the one there does not compile.
#[macro_export]
macro_rules! entry_points {
    (checked against $sys:path; $(fn $name:ident($($argument:ident: $type:ty),* $(,)?);)*) => {
        #[allow(dead_code)]
        fn check_signatures() {
            use $sys as theirs;
            // SAFETY: the closures are type-checked and never called.
            $(let _ = |$($argument: $type),*| unsafe { theirs::$name($($crate::table::crossed($argument)),*) };)*
        }

        $crate::entry_points! { $(fn $name($($argument: $type),*);)* }
    };
    ($(fn $name:ident($($argument:ident: $type:ty),* $(,)?);)*) => {
        #[allow(non_upper_case_globals)]
        mod slots {
            $(pub static $name: $crate::table::Slot = $crate::table::Slot::new(stringify!($name));)*
        }

        pub static SLOTS: &[&$crate::table::Slot] = &[$(&slots::$name),*];

        $(
            #[allow(non_snake_case, clippy::too_many_arguments, clippy::missing_safety_doc)]
            #[inline(always)]
            pub unsafe fn $name($($argument: $type),*) -> ::std::result::Result<(), $crate::table::Failure> {
                type Function = unsafe extern "C" fn($($type),*) -> u32;
                // SAFETY: a slot holds null or the entry point of this name, which was declared with this signature.
                let function = unsafe {
                    ::std::mem::transmute::<*mut ::std::ffi::c_void, Option<Function>>(slots::$name.address())
                };
                // SAFETY: the caller keeps the entry point's contract.
                match function.map(|function| unsafe { function($($argument),*) }) {
                    Some(0) => Ok(()),
                    status => Err($crate::table::Failure { entry_point: stringify!($name), status }),
                }
            }
        )*
    };
}
