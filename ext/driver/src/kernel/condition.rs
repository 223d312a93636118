//! A graph's `while` and `if`, whose flag a built-in kernel tests.

use sgc_element::Scalar;

use super::{Argument, Arguments, Extent, Launch, Module};
use crate::error::fail;
use crate::queue::{Condition, User};
use crate::{Region, Result, Stream};

const PTX: (&str, &[u8]) = ("condition", include_bytes!("../../kernels/condition.ptx"));
/// As in kernels/condition.cu.
const MOST_WITNESSES: usize = 8;

/// One element on the device, which is true unless it is zero.
pub struct Flag {
    region: Region,
    /// The bits that make it true: all but a float's sign.
    mask: u64,
}

impl Flag {
    /// The first element of an array.
    pub fn new(array: &Region, element: Scalar) -> Result<Self> {
        array.check()?;
        let is_float = matches!(element, Scalar::Half | Scalar::BFloat16 | Scalar::Float | Scalar::Double);
        if array.is_host() || !(is_float || element == Scalar::Bool || element.integer_range().is_some()) {
            fail!(Type, "the flag must be a device array of booleans, integers, or floats of 16 bits or more");
        }
        if array.remaining() == 0 {
            fail!(Argument, "the flag is an empty array; it needs a first element to test");
        }
        let bits = 8 * element.size() as u32 - u32::from(is_float);
        Ok(Self { region: array.view(0, element.size() as u64)?, mask: u64::MAX >> (64 - bits) })
    }

    /// Records a test on a capturing stream, and gives a new stream that records the body. Destroying that before
    /// `end_body` leaves the enclosing capture unable to end.
    pub fn begin_body(&self, repeats: bool, stream: &Stream) -> Result<Stream> {
        self.region.resource.check_reachable(stream.context())?;
        let condition = stream.create_condition(repeats)?;
        self.test(Argument::Memory(&self.region, None), condition, &[], stream)?;
        stream.begin_body(condition)
    }

    /// A loop tests again. It also ends when a block in it has raised, since that may never clear the flag.
    pub fn end_body(&self, body: &Stream) -> Result<()> {
        let (condition, witnesses) = body.condition_of_body()?;
        if condition.repeats {
            let mut chunks = witnesses.chunks(MOST_WITNESSES);
            self.test(Argument::Memory(&self.region, None), condition, chunks.next().unwrap_or_default(), body)?;
            chunks.try_for_each(|more| self.test(Argument::Null, condition, more, body))?;
        }
        body.end_body()
    }

    fn test(&self, flag: Argument, condition: Condition, witnesses: &[u64], stream: &Stream) -> Result<()> {
        let kernel = Module::resident(stream.context(), PTX)?.function("test_flag")?;
        let words = witnesses.iter().copied().chain(std::iter::repeat(0));
        let packed: Vec<_> = words.take(MOST_WITNESSES).flat_map(u64::to_le_bytes).collect();
        let given = [
            flag,
            Argument::Exact(Scalar::UInt64, condition.handle),
            Argument::Exact(Scalar::UInt64, self.mask),
            Argument::Exact(Scalar::Int32, self.region.remaining()),
            Argument::Bytes(&packed),
        ];
        let mut arguments = Arguments::new(&kernel);
        arguments.expect(given.len())?;
        given.into_iter().try_for_each(|argument| arguments.push(argument))?;
        // To the program this is a read of the array, not a kernel that it must order.
        arguments.packed().1.iter_mut().for_each(|touch| touch.access = User::Array.reads());
        arguments.launch(&kernel.shape(&Launch::new(Extent::Blocks { grid: [1; 3], block: [1; 3] }, 0))?, Some(stream))
    }
}
