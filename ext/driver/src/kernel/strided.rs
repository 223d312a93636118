//! Copies and fills of elements that lie a stride apart, with a built-in kernel.

use std::rc::Rc;

use sgc_element::Scalar;

use super::{Argument, Arguments, Extent, Function, Launch, Module, generate};
use crate::error::fail;
use crate::queue::User;
use crate::{Allocator, Context, Region, Result, Stream, Transfer};

const PTX: (&str, &[u8]) = ("strided", include_bytes!("../../kernels/strided.ptx"));
const BLOCK: u32 = 256;
/// Enough to fill any device many times. Threads stride over the rest.
const MOST_BLOCKS: u64 = 1 << 15;
/// As in kernels/strided.cu.
const MOST_AXES: usize = 8;
const WIDEST_UNIT: u64 = 16;

/// Elements in device memory, the first of which starts the region.
#[derive(Clone)]
pub struct Strided {
    pub(crate) region: Region,
    pub(crate) element: Scalar,
    pub(crate) shape: Vec<u64>,
    /// In elements.
    pub(crate) strides: Vec<u64>,
}

/// The steps are in bytes.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Axis {
    size: u64,
    to_step: u64,
    from_step: u64,
}

#[derive(Clone, Copy)]
enum Values<'a> {
    Memory(&'a Region),
    /// One element's bits, repeated over a word.
    Pattern(u64),
}

impl Strided {
    /// Checks that every element lies within the region.
    pub fn new(region: &Region, element: Scalar, shape: Vec<u64>, strides: Vec<u64>) -> Result<Self> {
        let width = element.size() as u64;
        let reach = |(&size, &stride): (&u64, &u64)| size.saturating_sub(1).saturating_mul(stride);
        let last = shape.iter().zip(&strides).map(reach).fold(0, u64::saturating_add);
        let bytes = shape.iter().fold(width, |bytes, &size| bytes.saturating_mul(size));
        if region.is_host() || shape.len() != strides.len() || bytes > i64::MAX as u64 {
            fail!(Argument, "the shape {shape:?} with strides {strides:?} describes no device memory");
        }
        let region = region.view(0, if bytes == 0 { 0 } else { last.saturating_add(1).saturating_mul(width) })?;
        Ok(Self { region, element, shape, strides })
    }

    /// A copy in new memory, in row-major order.
    pub(crate) fn gathered(&self, stream: Option<&Stream>) -> Result<Self> {
        let copy = self.blank(stream)?;
        copy.copy_from(self, stream).map(|()| copy)
    }

    /// New memory for as many elements, in row-major order.
    pub(crate) fn blank(&self, stream: Option<&Stream>) -> Result<Self> {
        let (mut strides, mut count) = (vec![0; self.shape.len()], 1u64);
        for (stride, &size) in strides.iter_mut().zip(&self.shape).rev() {
            (*stride, count) = (count, count.saturating_mul(size));
        }
        let region = Region::array(self.context(), count * self.width(), &Allocator::Default, stream)?;
        Ok(Self { region, element: self.element, shape: self.shape.clone(), strides })
    }

    pub fn copy_from(&self, source: &Self, stream: Option<&Stream>) -> Result<()> {
        if (self.element, &self.shape) != (source.element, &source.shape) {
            fail!(Argument, "cannot copy {}{:?} to {}{:?}", source.element, source.shape, self.element, self.shape);
        }
        self.region.check().and_then(|()| source.region.check())?;
        match self.axes(&source.strides)[..] {
            [Axis { size, .. }] => self.region.copy_from(&source.region, size, stream, Transfer::Queued),
            // Threads run in no order, so one could read what another has already written.
            _ if self.overlaps(source) => self.copy_from(&source.gathered(stream)?, stream),
            ref axes => self.run(Values::Memory(&source.region), axes, stream),
        }
    }

    pub fn fill(&self, bits: u64, stream: Option<&Stream>) -> Result<()> {
        let ones = u64::MAX >> (64 - 8 * self.width());
        match self.axes(&self.strides)[..] {
            [_] => generate::fill(&self.region, bits, self.element.size(), stream),
            ref axes => self.run(Values::Pattern((bits & ones) * (u64::MAX / ones)), axes, stream),
        }
    }

    /// The shape and the strides.
    pub fn layout(&self) -> (&[u64], &[u64]) {
        (&self.shape, &self.strides)
    }

    fn width(&self) -> u64 {
        self.element.size() as u64
    }

    pub(crate) fn context(&self) -> &Rc<Context> {
        self.region.context().expect("device memory has a context")
    }

    pub(crate) fn overlaps(&self, other: &Self) -> bool {
        self.region.overlaps(&other.region)
    }

    /// Whether two indices might name one element.
    pub(crate) fn repeats_elements(&self) -> bool {
        let mut axes: Vec<_> = self.strides.iter().zip(&self.shape).filter(|&(_, &size)| size > 1).collect();
        axes.sort();
        let beyond = |last: u64, (&stride, &size): (&u64, &u64)| (stride > last).then(|| last + (size - 1) * stride);
        axes.into_iter().try_fold(0, beyond).is_none()
    }

    /// The fewest axes that describe a copy, innermost first. The first is a run of bytes.
    fn axes(&self, from_strides: &[u64]) -> Vec<Axis> {
        let width = self.width();
        if self.shape.contains(&0) {
            return vec![Axis { size: 0, to_step: 1, from_step: 1 }];
        }
        let mut given: Vec<_> = (self.shape.iter().zip(&self.strides).zip(from_strides))
            .filter(|&((&size, _), _)| size > 1)
            .map(|((&size, to), from)| Axis { size, to_step: to * width, from_step: from * width })
            .collect();
        // Neighbouring threads then write neighbouring bytes.
        given.sort_by_key(|axis| axis.to_step);
        let mut axes = vec![Axis { size: width, to_step: 1, from_step: 1 }];
        for axis in given {
            let inner = axes.last_mut().expect("there is the run");
            if (axis.to_step, axis.from_step) == (inner.size * inner.to_step, inner.size * inner.from_step) {
                inner.size *= axis.size;
            } else {
                axes.push(axis);
            }
        }
        axes
    }

    /// Moves the widest units that every address and step allows.
    fn run(&self, values: Values, axes: &[Axis], stream: Option<&Stream>) -> Result<()> {
        let source = if let Values::Memory(region) = values { region.address() } else { 0 };
        let (run, outer) = (axes[0].size, &axes[1..]);
        let steps = outer.iter().fold(0, |bits, axis| bits | axis.to_step | axis.from_step);
        let unit = 1 << (self.region.address() | source | run | steps | WIDEST_UNIT).trailing_zeros();
        let units = Axis { size: run / unit, to_step: unit, from_step: unit };
        let axes: Vec<_> = [units].iter().filter(|it| it.size > 1).chain(outer).copied().collect();
        let kernel = Module::resident(self.context(), PTX)?.function("copy_strided")?;
        launch(&kernel, &self.region, values, unit, &axes, stream)
    }
}

fn launch(
    kernel: &Function,
    to: &Region,
    values: Values,
    unit: u64,
    axes: &[Axis],
    stream: Option<&Stream>,
) -> Result<()> {
    if let Some((outermost, rest)) = axes.split_last().filter(|_| axes.len() > MOST_AXES) {
        let onwards = |region: &Region, skip| region.view(skip, region.remaining() - skip);
        return (0..outermost.size).try_for_each(|index| {
            let to = onwards(to, index * outermost.to_step)?;
            let Values::Memory(from) = values else { return launch(kernel, &to, values, unit, rest, stream) };
            launch(kernel, &to, Values::Memory(&onwards(from, index * outermost.from_step)?), unit, rest, stream)
        });
    }
    let count = axes.iter().map(|axis| axis.size).product();
    let words = axes.iter().flat_map(|axis| [axis.size, axis.to_step, axis.from_step]).chain(std::iter::repeat(0));
    let packed: Vec<_> = words.take(3 * MOST_AXES).flat_map(u64::to_le_bytes).collect();
    let (from, pattern) = match values {
        Values::Memory(region) => (Argument::Memory(region, None), 0),
        Values::Pattern(bits) => (Argument::Null, bits),
    };
    let given = [
        Argument::Memory(to, None),
        from,
        Argument::Exact(Scalar::UInt64, pattern),
        Argument::Exact(Scalar::UInt64, count),
        Argument::Exact(Scalar::Int32, unit),
        Argument::Exact(Scalar::Int32, axes.len() as u64),
        Argument::Bytes(&packed),
    ];
    let mut arguments = Arguments::new(kernel);
    arguments.expect(given.len())?;
    given.into_iter().try_for_each(|argument| arguments.push(argument))?;
    // To the program this is the tensor's own operation, not a kernel that it must order.
    for (touch, access) in arguments.packed().1.iter_mut().zip([User::Array.writes(), User::Array.reads()]) {
        touch.access = access;
    }
    let grid = [count.div_ceil(BLOCK.into()).min(MOST_BLOCKS), 1, 1];
    arguments.launch(&kernel.shape(&Launch::new(Extent::Blocks { grid, block: [BLOCK, 1, 1] }, 0))?, stream)
}
