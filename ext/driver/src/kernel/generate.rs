//! Makes arrays with the built-in kernels, which ship as PTX and so need no compiler.

use std::rc::Rc;

use sgc_element::Scalar;

use super::{Argument, Arguments, Extent, Function, Launch, Module};
use crate::error::fail;
use crate::memory::takes_copies;
use crate::queue::{Queues, User};
use crate::{Allocator, Context, Number, Region, Result, Stream, Transfer, source};

const PTX: (&str, &[u8]) = ("generators", include_bytes!("../../kernels/generators.ptx"));
const BLOCK: u32 = 256;
/// Enough to fill any device many times. Threads stride over the rest, which spreads the cost of their set-up.
const MOST_BLOCKS: u64 = 1 << 15;

/// From here on a fill that the driver lacks is worth loading a kernel, which is twice as fast as copies.
const KERNEL_FILL: u64 = 32 << 20;

/// The array to make.
pub struct Target<'a> {
    pub context: &'a Rc<Context>,
    pub element: Scalar,
    pub count: u64,
    pub allocator: &'a Allocator,
    pub stream: Option<&'a Stream>,
}

pub struct Interval {
    pub from: Number,
    pub to: Number,
    pub excludes_end: bool,
}

impl Target<'_> {
    pub fn ascending(&self, first: Number, step: Number) -> Result<Region> {
        let steps = self.count.saturating_sub(1);
        self.element.encode(first)?;
        let words = if self.element.integer_range().is_some() {
            let step_bits = Scalar::Int64.encode_within(step, (-i128::from(u64::MAX), u64::MAX.into()))?;
            let (Number::Integer(first), Number::Integer(step)) = (first, step) else {
                unreachable!("both were encoded")
            };
            self.element.encode(Number::Integer(first.saturating_add(step.saturating_mul(steps.into()))))?;
            [first as u64, step_bits]
        } else {
            let (first, step) = (first.to_f64(), step.to_f64());
            self.element.encode(Number::Float(first + steps as f64 * step))?;
            [first.to_bits(), step.to_bits()]
        };
        self.make("ascending", &words)
    }

    pub fn random(&self, interval: &Interval, seed: u64, sorted: bool) -> Result<Region> {
        let array = match self.element.integer_range() {
            Some(range) => self.make("random_integers", &integer_draw(self.element, range, interval, seed)?),
            None => self.make("random_reals", &real_draw(self.element, interval, seed)?),
        }?;
        if sorted && self.count > 1 {
            let pass = self.kernel("sort_pass")?;
            for level in 1..=self.count.next_power_of_two().ilog2() {
                let mirror = (1 << level) - 1;
                for partner in [mirror].into_iter().chain((0..level - 1).rev().map(|bit| 1 << bit)) {
                    self.run(&pass, &array, self.count, &[partner])?;
                }
            }
        }
        Ok(array)
    }

    fn kernel(&self, name: &str) -> Result<Function> {
        Module::resident(self.context, PTX)?.function(name)
    }

    fn make(&self, kernel: &str, words: &[u64]) -> Result<Region> {
        let bytes = self.count.saturating_mul(self.element.size() as u64);
        let array = Region::array(self.context, bytes, self.allocator, self.stream)?;
        if self.count > 0 {
            self.run(&self.kernel(kernel)?, &array, bytes.div_ceil(16), words)?;
        }
        Ok(array)
    }

    fn run(&self, kernel: &Function, array: &Region, threads: u64, words: &[u64]) -> Result<()> {
        let mut arguments = Arguments::new(kernel);
        arguments.expect(3 + words.len())?;
        arguments.push(Argument::Memory(array, None))?;
        arguments.push(Argument::Exact(Scalar::UInt64, self.count))?;
        arguments.push(Argument::Exact(Scalar::Int32, self.element.code() as u64))?;
        words.iter().try_for_each(|&word| arguments.push(Argument::Exact(Scalar::UInt64, word)))?;
        // To the program this is the array's own operation, not a kernel that it must order.
        arguments.packed().1[0].access = User::Array.writes();
        let grid = [threads.div_ceil(BLOCK.into()).min(MOST_BLOCKS), 1, 1];
        arguments.launch(&kernel.shape(&Launch::new(Extent::Blocks { grid, block: [BLOCK, 1, 1] }, 0))?, self.stream)
    }
}

/// Repeats the low `width` bytes of `bits` over a whole array or buffer.
pub fn fill(array: &Region, bits: u64, width: usize, stream: Option<&Stream>) -> Result<()> {
    let bytes = array.remaining();
    let pays =
        bytes >= KERNEL_FILL && takes_copies(bits, width) && !array.is_host() && array.address().is_multiple_of(16);
    // A capture should not have to wait for the kernel to be loaded.
    let can_run_in = |context: &&Rc<Context>| {
        let timeline = Queues::timeline(context, stream);
        timeline.core.is(&context.core)
            && !timeline.is_capturing()
            && source::loaded().is_some_and(|it| it.has_fast_kernels())
    };
    let Some(context) = array.context().filter(|_| pays).filter(can_run_in) else {
        return array.fill(bits, width, bytes, stream, Transfer::Queued);
    };
    array.check()?;
    // It is a sequence that does not rise.
    let target = Target { context, element: Scalar::UInt64, count: bytes / 8, allocator: &Allocator::Default, stream };
    target.run(&target.kernel("ascending")?, array, bytes.div_ceil(16), &[bits, 0])
}

fn empty(interval: &Interval, element: Scalar) -> crate::Error {
    let (from, to, dots) = (interval.from, interval.to, if interval.excludes_end { "..." } else { ".." });
    crate::Error::new(crate::Kind::Argument, format!("the range {from}{dots}{to} holds no {}", element))
}

/// The seed, the least value, the number of values and the rejection threshold.
fn integer_draw(element: Scalar, (min, max): (i128, i128), interval: &Interval, seed: u64) -> Result<[u64; 4]> {
    let beyond = i128::from(interval.excludes_end);
    element.encode_within(interval.from, (min, max))?;
    element.encode_within(interval.to, (min, max + beyond))?;
    let (Number::Integer(from), Number::Integer(to)) = (interval.from, interval.to) else {
        unreachable!("both were encoded")
    };
    let span = to - beyond - from + 1;
    if span <= 0 {
        return Err(empty(interval, element));
    }
    Ok([seed, from as u64, span as u64, ((1 << 64) % span) as u64])
}

/// The seed, the interval's ends, and the outermost values of the type within it.
fn real_draw(element: Scalar, interval: &Interval, seed: u64) -> Result<[u64; 5]> {
    let (from, to) = (interval.from.to_f64(), interval.to.to_f64());
    if !from.is_finite() || !to.is_finite() {
        fail!(Range, "a random range needs finite ends, not {from} and {to}");
    }
    let value = |bits| element.decode(bits).to_f64();
    let (mut least, mut greatest) = (element.encode(interval.from)?, element.encode(interval.to)?);
    if value(least) < from {
        least = neighbour(element, least, true);
    }
    if value(greatest) > to || (interval.excludes_end && value(greatest) == to) {
        greatest = neighbour(element, greatest, false);
    }
    if value(least) > value(greatest) {
        return Err(empty(interval, element));
    }
    Ok([seed, from.to_bits(), to.to_bits(), value(least).to_bits(), value(greatest).to_bits()])
}

/// The next floating-point value above or below.
fn neighbour(element: Scalar, bits: u64, above: bool) -> u64 {
    let sign = 1 << (element.size() * 8 - 1);
    match (bits & !sign == 0, (bits & sign == 0) == above) {
        (true, _) => (if above { 0 } else { sign }) | 1,
        (false, true) => bits + 1,
        (false, false) => bits - 1,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ends(element: Scalar, from: f64, to: f64, excludes_end: bool) -> Option<(f64, f64)> {
        let interval = Interval { from: Number::Float(from), to: Number::Float(to), excludes_end };
        real_draw(element, &interval, 0).ok().map(|words| (f64::from_bits(words[3]), f64::from_bits(words[4])))
    }

    #[test]
    fn the_ends_of_a_real_draw_are_values_of_the_type_inside_the_range() {
        assert_eq!(ends(Scalar::Float, 0.0, 1.0, true), Some((0.0, 1f32.next_down().into())));
        assert_eq!(
            ends(Scalar::Float, -0.1, 0.1, false),
            Some(((-0.1f32).next_up().into(), 0.1f32.next_down().into()))
        );
        assert_eq!(ends(Scalar::Double, -1.0, 0.0, true), Some((-1.0, 0f64.next_down())));
        assert_eq!(ends(Scalar::Half, 1.0001, 1.0002, false), None);
    }

    #[test]
    fn the_whole_of_a_64_bit_type_is_a_span_of_zero() {
        let whole = Interval { from: Number::Integer(0), to: Number::Integer(1 << 64), excludes_end: true };
        assert_eq!(integer_draw(Scalar::UInt64, (0, u64::MAX.into()), &whole, 7).unwrap(), [7, 0, 0, 0]);
    }
}
