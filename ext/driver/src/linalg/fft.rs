//! Fourier transforms, through cuFFT. It has no handle, only plans.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::ptr::null_mut;
use std::rc::Rc;

use cudarc::cufft::sys::cufftResult_t::*;
use cudarc::cufft::sys::cufftType_t::*;
use sgc_loader::table::Failure;
use sgc_loader::toolkit::Component;

use super::SLOTS_OF_A_CALL;
use crate::context::{Release, Task};
use crate::error::{library_error, output};
use crate::memory::reclaim;
use crate::queue::{Location, Owner, Resource, User, Work};
use crate::{Error, Region, Result, Stream, code, source};

mod api {
    use std::ffi::{c_int, c_longlong};

    use cudarc::cufft::sys::*;

    sgc_loader::entry_points! {
        checked against cudarc::cufft::sys;

        fn cufftCreate(plan: *mut cufftHandle);
        fn cufftDestroy(plan: cufftHandle);
        fn cufftSetStream(plan: cufftHandle, stream: cudaStream_t);
        fn cufftMakePlanMany64(
            plan: cufftHandle, rank: c_int, sizes: *mut c_longlong, input_layout: *mut c_longlong, input_step: c_longlong,
            input_distance: c_longlong, output_layout: *mut c_longlong, output_step: c_longlong,
            output_distance: c_longlong, kind: u32, batch: c_longlong, scratch_bytes: *mut usize,
        );
        fn cufftExecC2C(plan: cufftHandle, input: *mut cufftComplex, output: *mut cufftComplex, direction: c_int);
        fn cufftExecR2C(plan: cufftHandle, input: *mut cufftReal, output: *mut cufftComplex);
        fn cufftExecC2R(plan: cufftHandle, input: *mut cufftComplex, output: *mut cufftReal);
        fn cufftExecZ2Z(plan: cufftHandle, input: *mut cufftDoubleComplex, output: *mut cufftDoubleComplex, direction: c_int);
        fn cufftExecD2Z(plan: cufftHandle, input: *mut cufftDoubleReal, output: *mut cufftDoubleComplex);
        fn cufftExecZ2D(plan: cufftHandle, input: *mut cufftDoubleComplex, output: *mut cufftDoubleReal);
    }
}

/// Each has scratch memory about as large as its data.
const KEPT_PLANS: usize = 16;

#[derive(Clone, PartialEq)]
pub struct Transform {
    /// Those of the real side, if there is one.
    pub sizes: Vec<u64>,
    pub batch: u64,
    pub is_double: bool,
    /// From real numbers if it goes forward, and to them if not.
    pub is_real: bool,
    pub is_inverse: bool,
}

impl Transform {
    fn kind(&self) -> cudarc::cufft::sys::cufftType_t {
        match (self.is_double, self.is_real, self.is_inverse) {
            (false, false, _) => CUFFT_C2C,
            (false, true, false) => CUFFT_R2C,
            (false, true, true) => CUFFT_C2R,
            (true, false, _) => CUFFT_Z2Z,
            (true, true, false) => CUFFT_D2Z,
            (true, true, true) => CUFFT_Z2D,
        }
    }

    fn shares_a_plan_with(&self, other: &Self) -> bool {
        self.sizes == other.sizes && self.batch == other.batch && self.kind() == other.kind()
    }

    /// Of the input and of the output.
    fn bytes(&self) -> [u64; 2] {
        let (last, others) = self.sizes.split_last().map_or((0, &[][..]), |(last, others)| (*last, others));
        let rows = others.iter().fold(self.batch, |rows, &size| rows.saturating_mul(size));
        let reals = if self.is_real { [last, last / 2 * 2 + 2] } else { [2 * last; 2] };
        let [time, frequency] =
            reals.map(|it| rows.saturating_mul(it).saturating_mul(if self.is_double { 8 } else { 4 }));
        if self.is_inverse { [frequency, time] } else { [time, frequency] }
    }

    /// The context must be current.
    fn plan(&self) -> Result<Plan, Failure> {
        let (mut sizes, mut scratch): (Vec<_>, _) = (self.sizes.iter().map(|&it| it as i64).collect(), 0);
        let (rank, kind, batch) = (sizes.len() as i32, self.kind() as u32, self.batch as i64);
        // SAFETY: there is a size for each dimension, no layouts stand for packed data, and nothing else knows the plan.
        unsafe {
            let plan = output(|it| api::cufftCreate(it))?;
            api::cufftMakePlanMany64(
                plan,
                rank,
                sizes.as_mut_ptr(),
                null_mut(),
                1,
                0,
                null_mut(),
                1,
                0,
                kind,
                batch,
                &mut scratch,
            )
            .inspect_err(|_| _ = api::cufftDestroy(plan))
            .map(|()| Plan(plan))
        }
    }

    /// # Safety
    /// The plan must be this transform's, and both addresses must have room for its bytes.
    unsafe fn queue(&self, Plan(plan): Plan, from: u64, to: u64) -> Result<(), Failure> {
        let direction = if self.is_inverse { 1 } else { -1 };
        // SAFETY: the caller vouches for all of it.
        unsafe {
            match self.kind() {
                CUFFT_C2C => api::cufftExecC2C(plan, from as _, to as _, direction),
                CUFFT_R2C => api::cufftExecR2C(plan, from as _, to as _),
                CUFFT_C2R => api::cufftExecC2R(plan, from as _, to as _),
                CUFFT_Z2Z => api::cufftExecZ2Z(plan, from as _, to as _, direction),
                CUFFT_D2Z => api::cufftExecD2Z(plan, from as _, to as _),
                CUFFT_Z2D => api::cufftExecZ2D(plan, from as _, to as _),
            }
        }
    }
}

#[derive(Clone, Copy)]
struct Plan(i32);

impl Owner for Plan {
    fn release(&self, plan: &Resource) -> Option<Task<()>> {
        let (gate, Self(handle)) = (&plan.context_to_release_in()?.core.gate, *self);
        // SAFETY: this runs once, and the queue calls it when no queued work can still use the plan.
        let destroy = move || unsafe { api::cufftDestroy(handle) }.map_err(error);
        Some(gate.release(Release::ContextWide, move |gate| gate.visit(destroy)))
    }
}

fn error(failure: Failure) -> Error {
    library_error("cuFFT", failure, |status| match status {
        _ if status == CUFFT_ALLOC_FAILED as u32 => code::OUT_OF_MEMORY,
        _ if status == CUFFT_INVALID_VALUE as u32 || status == CUFFT_INVALID_SIZE as u32 => code::INVALID_VALUE,
        _ if status == CUFFT_NOT_SUPPORTED as u32 => code::NOT_SUPPORTED,
        _ => code::UNKNOWN,
    })
}

pub struct Fft {
    pub stream: Rc<Stream>,
    /// The latest first. As a region, a plan's scratch memory is ordered between streams, and a graph keeps it.
    plans: RefCell<VecDeque<(Transform, Plan, Region)>>,
}

impl Fft {
    pub fn new(stream: Rc<Stream>) -> Result<Self> {
        stream.check().map(|()| Self { stream, plans: RefCell::default() })
    }

    pub fn version(&self) -> Result<Option<String>> {
        self.stream.context().core.runtime().run(|| source::load()?.library_version(Component::Fft))
    }

    /// Unscaled. An inverse to real numbers overwrites its input. It runs on `other` if given, as in a capture.
    pub fn transform(&self, transform: &Transform, from: &Region, to: &Region, other: Option<&Stream>) -> Result<()> {
        let (context, [read, written]) = (self.stream.context(), transform.bytes());
        let timeline = &other.unwrap_or(&self.stream).timeline;
        timeline.check_is_of(&context.core, "library handle")?;
        [from, to].into_iter().try_for_each(|it| it.resource.check_reachable(context))?;
        let (input, output) = (from.span(read, "input")?.start, to.span(written, "output")?.start);
        let (plan, scratch) = self.plan(transform)?;
        let of_input =
            if transform.is_real && transform.is_inverse { User::Library.writes() } else { User::Library.reads() };
        let touches = [from.touch(of_input), to.touch(User::Library.writes()), scratch.touch(User::Library.writes())];
        let work = Work { slots: 2 * SLOTS_OF_A_CALL, ..Work::step(&"fft", &touches) };
        // SAFETY: the plan, the stream and the memory are alive, and the spans have been checked.
        let queue = |stream: crate::api::CUstream| unsafe {
            api::cufftSetStream(plan.0, stream.cast())
                .and_then(|()| transform.queue(plan, input, output))
                .map_err(error)
        };
        timeline.submit(&work, queue).map(drop)
    }

    /// Makes other streams treat a kernel that has just scaled `result` as part of the library's call.
    pub fn conclude(&self, result: &Region, other: Option<&Stream>) -> Result<()> {
        let touches = [result.touch(User::Library.writes())];
        let work = Work::step(&"end of fft", &touches).weightless();
        other.unwrap_or(&self.stream).timeline.submit(&work, |_| Ok(())).map(drop)
    }

    fn plan(&self, transform: &Transform) -> Result<(Plan, Region)> {
        let place = self.plans.borrow().iter().position(|(known, ..)| known.shares_a_plan_with(transform));
        let known = place.and_then(|place| self.plans.borrow_mut().remove(place));
        let (plan, scratch) = match known {
            Some((_, plan, scratch)) => (plan, scratch),
            None => reclaim::retrying(self.stream.context().device(), || self.make_plan(transform))?,
        };
        let mut plans = self.plans.take();
        plans.push_front((transform.clone(), plan, scratch.clone()));
        plans.truncate(KEPT_PLANS);
        self.plans.replace(plans);
        Ok((plan, scratch))
    }

    #[cold]
    fn make_plan(&self, transform: &Transform) -> Result<(Plan, Region)> {
        let (context, transform) = (self.stream.context().clone(), transform.clone());
        let (runtime, gate) = (context.core.runtime(), context.core.gate.clone());
        runtime.forbid_in_capture("make the first transform of a shape")?;
        let charge = context.device().pressure.charge(runtime, transform.bytes()[0])?;
        let make = move || {
            source::load()?.fill_library(Component::Fft, api::SLOTS)?;
            let _lull = gate.lull_now();
            gate.visit(|| transform.plan().map_err(error))
        };
        runtime.run_and_adopt(make, move |plan| {
            let resource = Resource::in_context(&context, Location::Context, 0, plan).charged(charge);
            Ok((plan, Region::part_of(resource, 0..1)))
        })
    }
}
