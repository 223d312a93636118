//! cuFFT's transforms of packed data.

use std::ffi::c_int;

use rustfft::num_complex::Complex64;
use rustfft::{FftDirection, FftPlanner};
use sgc_element::Scalar;

use super::operand::{Shape, View, count};
use super::{Call, Session};
use crate::abi::{Handle, In, Out};
use crate::machine::initialized;
use crate::status::{INVALID_HANDLE, INVALID_VALUE, NOT_SUPPORTED, Status, require};

/// A plan's number is its place in a list, which keeps a gap for each one that was destroyed.
#[derive(Clone, Default)]
pub struct Plan {
    session: Handle,
    kind: u32,
    sizes: Vec<usize>,
    batch: usize,
}

fn with_plan<T>(number: c_int, change: impl FnOnce(&mut Option<Plan>) -> Option<T>) -> Status<T> {
    initialized()?.libraries.plans.get_mut(number as usize).and_then(change).ok_or(INVALID_HANDLE)
}

pub fn create(number: Out<c_int>) -> Status {
    let mut machine = initialized()?;
    machine.current()?;
    let session = machine.libraries.sessions.insert(Session::default());
    machine.libraries.plans.push(Some(Plan { session, ..Plan::default() }));
    number.set(machine.libraries.plans.len() as c_int - 1)
}

pub fn destroy(number: c_int) -> Status {
    super::destroy(with_plan(number, Option::take)?.session)
}

pub fn set_stream(number: c_int, stream: Handle) -> Status {
    super::set_stream(with_plan(number, |plan| plan.clone())?.session, stream)
}

pub fn make(number: c_int, rank: c_int, sizes: In<i64>, layouts: [In<i64>; 2], kind: u32, batch: i64) -> Status {
    require(layouts.iter().all(|it| it.is_null()), NOT_SUPPORTED)?;
    let sizes: Vec<_> = (0..count(rank.into())?).map(|axis| count(sizes.at(axis)?)).collect::<Status<_>>()?;
    require((1..=3).contains(&rank) && batch > 0 && !sizes.contains(&0), INVALID_VALUE)?;
    with_plan(number, |plan| plan.as_mut().map(|it| *it = Plan { kind, sizes, batch: batch as usize, ..*it }))
}

/// `real` says whether the input and the output are real.
pub fn run(number: c_int, kind: u32, element: Scalar, real: [bool; 2], ends: [usize; 2], direction: c_int) -> Status {
    let Plan { session, kind: planned, sizes, batch } = with_plan(number, |plan| plan.clone())?;
    require(planned == kind && ends.iter().all(|it| it.is_multiple_of(2 * element.size())), INVALID_VALUE)?;
    let (last, points) = (sizes[sizes.len() - 1], batch * sizes.iter().product::<usize>());
    // A real signal's spectrum is stored only up to its middle.
    let kept = if real.contains(&true) { last / 2 + 1 } else { last };
    let shape = |is_real| Shape::vector(element, if is_real { points } else { points / last * kept * 2 } as i64, 1);
    let mut call = Call::on(session)?;
    let input = if real[1] { call.output(ends[0], shape(false)?) } else { call.input(ends[0], shape(real[0])?) }?;
    let output = call.output(ends[1], shape(real[1])?)?;
    let direction = if direction < 0 { FftDirection::Forward } else { FftDirection::Inverse };
    call.submit(move |memory| {
        let (input, output) = (input.open(memory)?, output.open(memory)?);
        let mut data = read(&input, real[0]);
        let mut shape = sizes.clone();
        if real[1] {
            shape[sizes.len() - 1] = kept;
            along_axes(&mut data, &shape, 0..sizes.len() - 1, direction);
            data = data
                .chunks(kept)
                .flat_map(|half| (0..last).map(|at| half.get(at).copied().unwrap_or_else(|| half[last - at].conj())))
                .collect();
            // cuFFT spoils this input, and so a program must not count on it here either.
            (0..input.shape.len()).for_each(|index| input.set(index, f64::NAN));
        }
        along_axes(&mut data, &sizes, if real[1] { sizes.len() - 1 } else { 0 }..sizes.len(), direction);
        let stored = data.chunks(last).flat_map(|row| &row[..if real[1] { last } else { kept }]);
        let parts = stored.flat_map(|it| [it.re, it.im].into_iter().take(if real[1] { 1 } else { 2 }));
        parts.enumerate().for_each(|(index, value)| output.set(index, value));
        Ok(())
    });
    Ok(())
}

fn read(view: &View, is_real: bool) -> Vec<Complex64> {
    let values: Vec<_> = view.values().collect();
    values
        .chunks(if is_real { 1 } else { 2 })
        .map(|it| Complex64::new(it[0], it.get(1).copied().unwrap_or(0.0)))
        .collect()
}

fn along_axes(data: &mut [Complex64], shape: &[usize], axes: std::ops::Range<usize>, direction: FftDirection) {
    for axis in axes {
        let (length, stride) = (shape[axis], shape[axis + 1..].iter().product::<usize>());
        let transform = FftPlanner::new().plan_fft(length, direction);
        for block in data.chunks_mut(length * stride) {
            for first in 0..stride {
                let mut line: Vec<_> = block[first..].iter().step_by(stride).copied().collect();
                transform.process(&mut line);
                block[first..].iter_mut().step_by(stride).zip(line).for_each(|(slot, value)| *slot = value);
            }
        }
    }
}
