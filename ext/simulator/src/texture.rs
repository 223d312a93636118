//! CUDA arrays, texture objects and their sampling, as the programming guide defines it.
//!
//! An array is plain device memory here, and its handle is its address.

use sgc_element::{Number, Scalar};

use crate::abi::{ArrayCopy, ArrayLayout, Handle, In, Out, Sampler, TextureSource};
use crate::address_space::Kind;
use crate::machine::{Machine, initialized};
use crate::status::{INVALID_HANDLE, INVALID_VALUE, NOT_SUPPORTED, Status, require};
use crate::{copy, memory};

const WRAP: u32 = 0;
const MIRROR: u32 = 2;
const BORDER: u32 = 3;
const LINEAR: u32 = 1;
const READ_AS_INTEGER: u32 = 1;
const NORMALIZED_COORDINATES: u32 = 2;
const MEMORY_TYPE_ARRAY: u32 = 3;
/// The weights of a linear filter have eight bits after the point.
const WEIGHT_STEPS: f32 = 256.0;

#[derive(Clone, Copy)]
pub struct Array {
    element: Scalar,
    channels: usize,
    sizes: [usize; 3],
}

#[derive(Clone, Copy)]
pub struct Texture {
    address: usize,
    array: Array,
    sampler: Sampler,
}

pub fn create_array(handle: Out<Handle>, layout: In<ArrayLayout>) -> Status {
    use Scalar::*;
    let (mut machine, ArrayLayout { sizes, format, channels, flags }) = (initialized()?, layout.get()?);
    let formats = [(1, UInt8), (2, UInt16), (3, UInt32), (8, Int8), (9, Int16), (10, Int32), (16, Half), (32, Float)];
    let (_, element) = formats.into_iter().find(|it| it.0 == format && flags == 0).ok_or(NOT_SUPPORTED)?;
    require(sizes[0] > 0 && [1, 2, 4].contains(&channels), INVALID_VALUE)?;
    let array = Array { element, channels: channels as usize, sizes: sizes.map(|size| size.max(1)) };
    let bytes = array.sizes.into_iter().try_fold(element.size() * array.channels, usize::checked_mul);
    handle.check()?;
    let address = machine.allocate(Kind::Device, bytes.ok_or(INVALID_VALUE)?)?;
    machine.arrays.insert(address, array);
    handle.set(address)
}

pub fn destroy_array(handle: Handle) -> Status {
    initialized()?.arrays.remove(&handle).ok_or(INVALID_HANDLE)?;
    memory::free(handle)
}

/// Only a copy of packed rows over a whole array.
pub fn copy_to_array(request: In<ArrayCopy>, stream: Handle) -> Status {
    let ArrayCopy { from, to, extent: [row, height, depth] } = request.get()?;
    let array = *initialized()?.arrays.get(&to.array).ok_or(INVALID_HANDLE)?;
    let whole = [array.sizes[0] * array.channels * array.element.size(), array.sizes[1], array.sizes[2]];
    let is_packed = (from.pitch, from.height, from.start, to.start) == (row, height, [0; 4], [0; 4]);
    require(to.memory_type == MEMORY_TYPE_ARRAY && is_packed && whole == [row, height, depth], NOT_SUPPORTED)?;
    copy::unified(to.array, from.device, row * height * depth, stream)
}

pub fn create(handle: Out<Handle>, source: In<TextureSource>, sampler: In<Sampler>, view: In<u8>) -> Status {
    let (mut machine, TextureSource { kind, array: address }, sampler) =
        (initialized()?, source.get()?, sampler.get()?);
    machine.current()?;
    require(kind == 0 && view.is_null(), NOT_SUPPORTED)?;
    let array = *machine.arrays.get(&address).ok_or(INVALID_VALUE)?;
    handle.check()?;
    handle.set(machine.textures.insert(Texture { address, array, sampler }))
}

pub fn destroy(handle: Handle) -> Status {
    initialized()?.textures.remove(handle).map(drop)
}

/// The bits of four channels, or `None` if there is no such texture.
pub fn sample(machine: &mut Machine, handle: Handle, point: [Option<f32>; 3]) -> Option<[u32; 4]> {
    let texture = *machine.textures.live.get(&handle)?;
    let reference = machine.memory.containing(texture.address)?.reference(texture.address);
    let bytes = machine.memory.get(reference)?.region().bytes;
    let Texture { array: Array { element, channels, sizes }, sampler, .. } = texture;
    let [xs, ys, zs] = [0, 1, 2].map(|axis| texture.taps(axis, point[axis]));
    let mut sums = [0.0; 4];
    for corner in 0..8 {
        let [(Some(x), across), (Some(y), down), (Some(z), deep)] =
            [xs[corner & 1], ys[corner >> 1 & 1], zs[corner >> 2]]
        else {
            continue;
        };
        let (weight, first) = (f64::from(across * down * deep), ((z * sizes[1] + y) * sizes[0] + x) * channels);
        for (channel, sum) in sums.iter_mut().enumerate().take(channels).filter(|_| weight > 0.0) {
            let bits = sgc_element::load(&bytes[(first + channel) * element.size()..][..element.size()]);
            *sum += weight * texture.value(element.decode(bits));
        }
    }
    let is_integer = element.integer_range().is_some() && sampler.flags & READ_AS_INTEGER != 0;
    Some(sums.map(|sum| if is_integer { sum as i64 as u32 } else { (sum as f32).to_bits() }))
}

impl Texture {
    /// An integer that is read as a float is scaled to at most 1.
    fn value(&self, number: Number) -> f64 {
        match self.array.element.integer_range().filter(|_| self.sampler.flags & READ_AS_INTEGER == 0) {
            Some((_, greatest)) => (number.to_f64() / greatest as f64).max(-1.0),
            None => number.to_f64(),
        }
    }

    /// The two places along an axis that a coordinate reads, with their weights. A place beyond a border is `None`.
    fn taps(&self, axis: usize, coordinate: Option<f32>) -> [(Option<usize>, f32); 2] {
        let Some(coordinate) = coordinate else { return [(Some(0), 1.0), (None, 0.0)] };
        let (size, is_normalized) = (self.array.sizes[axis] as i64, self.sampler.flags & NORMALIZED_COORDINATES != 0);
        let coordinate = if coordinate.is_nan() {
            0.0
        } else if is_normalized {
            coordinate * size as f32
        } else {
            coordinate
        };
        let start = if self.sampler.filter == LINEAR { coordinate - 0.5 } else { coordinate.floor() };
        let (first, weight) = (start.floor() as i32, ((start - start.floor()) * WEIGHT_STEPS).round() / WEIGHT_STEPS);
        let place = |index: i64| match self.sampler.edges[axis] {
            WRAP if is_normalized => Some(index.rem_euclid(size)),
            MIRROR if is_normalized => Some(index.rem_euclid(2 * size)).map(|it| it.min(2 * size - 1 - it)),
            BORDER => Some(index).filter(|it| (0..size).contains(it)),
            _ => Some(index.clamp(0, size - 1)),
        };
        let weight = if weight.is_nan() { 0.0 } else { weight };
        [(0, 1.0 - weight), (1, weight)]
            .map(|(step, weight)| (place(i64::from(first) + step).map(|it| it as usize), weight))
    }
}
