//! cuBLAS, cuSPARSE and cuFFT, loaded on first use and bound to a stream.

mod blas;
mod csr;
mod fft;
mod gemm;
mod matmul;
mod sparse;

use std::cell::Cell;
use std::ffi::c_void;
use std::rc::Rc;

pub use blas::{Blas, Product};
pub use csr::Csr;
use cudarc::cublas::sys::cudaDataType_t::{CUDA_R_16BF, CUDA_R_16F, CUDA_R_32F, CUDA_R_64F};
pub use fft::{Fft, Transform};
pub use matmul::matmul;
use sgc_element::Scalar;
use sgc_loader::table::{Failure, Slot};
use sgc_loader::toolkit::Component;
use smallvec::SmallVec;
pub use sparse::Sparse;

use crate::api::CUstream;
use crate::context::{Handle, Release};
use crate::error::{fail, library_error};
use crate::queue::{Touch, User, Work};
use crate::{Context, Error, Number, Region, Result, Stream, source};

/// A routine may launch a few kernels.
const SLOTS_OF_A_CALL: u64 = 3;
const REALS: &[Scalar] = &[Scalar::Float, Scalar::Double];

/// A device array, under the name that errors call it by.
#[derive(Clone)]
pub struct Vector {
    pub name: &'static str,
    pub region: Region,
    pub element: Scalar,
}

impl Vector {
    fn len(&self) -> u64 {
        self.region.remaining() / self.element.size() as u64
    }

    fn pointer<T>(&self) -> *mut T {
        self.region.address() as *mut T
    }

    fn check_type(&self, allowed: &[Scalar]) -> Result<()> {
        if !allowed.contains(&self.element) {
            let names: Vec<_> = allowed.iter().map(|&it| it.to_string()).collect();
            fail!(Type, "{} is an array of {}; it must be of {}", self.name, self.element, names.join(" or "));
        }
        self.region.check()
    }

    fn check(&self, element: Scalar, len: u128, because: std::fmt::Arguments) -> Result<()> {
        self.check_type(&[element])?;
        if u128::from(self.len()) != len {
            fail!(Argument, "{} has {} elements; it must have {len} ({because})", self.name, self.len());
        }
        Ok(())
    }

    /// The libraries leave the result undefined when an output overlaps an input.
    fn check_apart(&self, inputs: &[&Self]) -> Result<()> {
        match inputs.iter().find(|it| it.region.overlaps(&self.region)) {
            Some(input) => fail!(Argument, "{} must not overlap {}", self.name, input.name),
            None => Ok(()),
        }
    }

    fn data_type(&self) -> u32 {
        data_type(self.element)
    }

    /// A factor in the precision that the libraries compute in, to pass by address.
    fn factor(&self, number: Number) -> Result<u64> {
        Ok((if self.element == Scalar::Double { Scalar::Double } else { Scalar::Float }).encode(number)?)
    }
}

fn data_type(element: Scalar) -> u32 {
    (match element {
        Scalar::Half => CUDA_R_16F,
        Scalar::BFloat16 => CUDA_R_16BF,
        Scalar::Double => CUDA_R_64F,
        _ => CUDA_R_32F,
    }) as u32
}

fn by_address<T>(factor: &u64) -> *const T {
    std::ptr::from_ref(factor).cast()
}

/// What differs between the two libraries.
struct Library {
    name: &'static str,
    component: Component,
    slots: &'static [&'static Slot],
    create: unsafe fn(*mut *mut c_void) -> Result<(), Failure>,
    destroy: unsafe fn(*mut c_void) -> Result<(), Failure>,
    set_stream: unsafe fn(*mut c_void, CUstream) -> Result<(), Failure>,
    /// The driver's nearest code for one of the library's statuses.
    code_for: fn(u32) -> u32,
}

impl Library {
    fn error(&self, failure: Failure) -> Error {
        library_error(self.name, failure, self.code_for)
    }
}

/// A library's handle, bound to a stream and made on first use.
pub struct Bound {
    stream: Rc<Stream>,
    owned: Rc<Owned>,
}

struct Owned {
    /// Null until it is made.
    handle: Cell<*mut c_void>,
    library: &'static Library,
    context: Rc<Context>,
    /// Whether the context destroys the handle instead.
    is_lent: bool,
}

impl Bound {
    fn new(library: &'static Library, stream: Rc<Stream>) -> Result<Self> {
        stream.check()?;
        let owned = Owned {
            handle: Cell::new(std::ptr::null_mut()),
            library,
            context: stream.context().clone(),
            is_lent: false,
        };
        Ok(Self { stream, owned: Rc::new(owned) })
    }

    /// One that uses the `kept` handle. If there is none yet, this one's becomes it.
    fn lent_from(self, kept: &Cell<*mut c_void>) -> Self {
        if kept.get().is_null() {
            kept.swap(&self.owned.handle);
        }
        let (library, context) = (self.owned.library, self.owned.context.clone());
        Self { stream: self.stream, owned: Rc::new(Owned { handle: kept.clone(), library, context, is_lent: true }) }
    }

    pub fn stream(&self) -> &Rc<Stream> {
        &self.stream
    }

    pub fn version(&self) -> Result<Option<String>> {
        let library = self.owned.library;
        self.stream.context().core.runtime().run(move || source::load()?.library_version(library.component))
    }

    pub fn address(&self) -> Result<usize> {
        self.stream.check().and_then(|()| self.handle()).map(|handle| handle as usize)
    }

    #[inline]
    fn handle(&self) -> Result<*mut c_void> {
        if self.owned.handle.get().is_null() { self.create() } else { Ok(self.owned.handle.get()) }
    }

    #[cold]
    fn create(&self) -> Result<*mut c_void> {
        let (library, core) = (self.owned.library, &self.stream.context().core);
        core.runtime().forbid_in_capture(&format!("call {} for the first time", library.name))?;
        let (gate, owned, stream) = (core.gate.clone(), self.owned.clone(), self.stream.clone());
        let create = move || {
            source::load()?.fill_library(library.component, library.slots)?;
            let _lull = gate.lull_now();
            // SAFETY: the context is current, and the library writes one handle.
            let create = || crate::error::output(|it| unsafe { (library.create)(it) });
            gate.visit(|| create().map(Handle::new).map_err(|failure| library.error(failure)))
        };
        core.runtime().run_and_adopt(create, move |handle| {
            let made =
                Owned { handle: Cell::new(handle.raw()), library, context: owned.context.clone(), is_lent: false };
            // Another thread may have been first; then `made` releases the spare.
            if owned.handle.get().is_null() {
                let _entered = stream.timeline.enter()?;
                // SAFETY: the handle and the stream are alive.
                unsafe { (library.set_stream)(handle.raw(), stream.timeline.handle) }
                    .map_err(|it| library.error(it))?;
                owned.handle.swap(&made.handle);
            }
            Ok(owned.handle.get())
        })
    }

    fn check_usable(&self, vectors: &[&Vector]) -> Result<()> {
        vectors.iter().try_for_each(|vector| vector.region.resource.check_reachable(self.stream.context()))
    }

    /// Queues a call on its own stream, or on `other`, such as the stream of an open capture block.
    fn submit(
        &self,
        label: &str,
        inputs: &[&Vector],
        outputs: &[&Region],
        other: Option<&Stream>,
        call: impl FnOnce(*mut c_void) -> Result<(), Failure>,
    ) -> Result<()> {
        let (context, own) = (self.stream.context(), &self.stream.timeline);
        let reads = inputs.iter().map(|input| input.region.touch(User::Library.reads()));
        let touches: SmallVec<[Touch; 6]> =
            reads.chain(outputs.iter().map(|it| it.touch(User::Library.writes()))).collect();
        touches.iter().try_for_each(|touch| touch.resource.check_reachable(context))?;
        let (handle, timeline) = (self.handle()?, other.map_or(own, |stream| &stream.timeline));
        timeline.check_is_of(&context.core, "library handle")?;
        let queued = timeline.submit(&Work { slots: SLOTS_OF_A_CALL, ..Work::step(&label, &touches) }, |stream| {
            if other.is_some() {
                own.enter()?;
            }
            let bind = |to| match stream == own.handle {
                true => Ok(()),
                // SAFETY: the handle and both streams are alive.
                false => unsafe { (self.owned.library.set_stream)(handle, to) },
            };
            let called = bind(stream).and_then(|()| call(handle));
            called.and(bind(own.handle)).map_err(|failure| self.owned.library.error(failure))
        });
        queued.map(drop)
    }
}

impl Drop for Owned {
    fn drop(&mut self) {
        let (handle, library, core) = (Handle::new(self.handle.get()), self.library, &self.context.core);
        // Once its context is gone a handle cannot be destroyed safely.
        if !self.is_lent && !handle.raw().is_null() && core.check().is_ok() {
            // SAFETY: this is the handle's only owner, and the queue calls it when its work is over.
            let destroy = move || unsafe { (library.destroy)(handle.raw()) }.map_err(|failure| library.error(failure));
            core.gate.release(Release::ContextWide, move |gate| gate.visit(destroy));
        }
    }
}
