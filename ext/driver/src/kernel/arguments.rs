//! Converts a launch's arguments to the kernel's own parameter types.

use sgc_element::Scalar;
use smallvec::SmallVec;

use super::parameter::{Parameter, Takes, either_sign};
use super::{Function, Plain};
use crate::error::fail;
use crate::queue::{Access, Touch};
use crate::{Error, Kind, Number, Region, Result};

const INLINE_POINTERS: usize = 32;

pub enum Argument<'a> {
    Number(Number),
    Bool(bool),
    Null,
    /// Memory, with its element type if it has one.
    Memory(&'a Region, Option<Scalar>),
    Bytes(&'a [u8]),
    Lanes(&'a [Number]),
    /// Bits whose type the program has stated.
    Exact(Scalar, u64),
    /// Something that no parameter takes, described.
    Unusable(&'a str),
}

/// The argument bytes of one launch, and the memory that they point to.
pub struct Arguments<'a> {
    pub(super) function: &'a Function,
    pub(super) bytes: Vec<u8>,
    pub(super) touches: SmallVec<[Touch; INLINE_POINTERS]>,
    given: usize,
}

impl<'a> Arguments<'a> {
    /// Build it where it is used: it is too large to move on a hot path.
    #[inline(always)]
    pub fn new(function: &'a Function) -> Self {
        // The last launch's bytes are reused, so that a launch allocates nothing.
        let mut bytes = function.settled.take().map(|settled| settled.bytes).unwrap_or_default();
        bytes.clear();
        Self { function, bytes, touches: SmallVec::new(), given: 0 }
    }

    fn expected_bytes(&self) -> Option<usize> {
        Some(self.function.parameters.as_ref()?.last().map_or(0, |last| last.offset + last.size))
    }

    /// Checks the count, ahead of the first `push`.
    #[inline(always)]
    pub fn expect(&mut self, count: usize) -> Result<()> {
        if let Some(expected) = self.function.parameter_count().filter(|&expected| expected != count) {
            let function = self.function;
            fail!(
                Argument,
                "wrong number of arguments (given {count}, expected {expected}) for {}",
                function.signature()
            );
        }
        self.bytes.resize(self.expected_bytes().unwrap_or(0), 0);
        Ok(())
    }

    /// Takes bytes that the program has laid out itself, instead of pushes.
    pub fn set_raw(&mut self, bytes: &[u8], pointed_to: &[&Region]) -> Result<()> {
        let expected = self.expected_bytes().unwrap_or(bytes.len());
        // Up to 15 bytes more may be padding at the end.
        if !(expected..expected + 16).contains(&bytes.len()) {
            let (signature, given) = (self.function.signature(), bytes.len());
            fail!(code::INVALID_VALUE, "{signature} takes {expected} bytes of arguments, but {given} were set");
        }
        self.bytes = bytes[..expected].to_vec();
        self.given = self.function.parameter_count().unwrap_or(0);
        pointed_to.iter().try_for_each(|region| self.use_memory(region).map(drop))
    }

    /// Takes the commonest arguments in few instructions, which matters because the driver's own code evicts ours from
    /// the cache at every launch. After `None`, `push` has the last word.
    #[inline(always)]
    pub fn push_plain(&mut self, argument: Plain) -> Option<()> {
        let parameter = self.function.parameters.as_ref()?.get(self.given)?;
        let bits = parameter.plain_bits(argument, self.function.context())?;
        if let Plain::Memory(region, _) = argument {
            self.touches.push(region.touch(Access::Kernel));
        }
        sgc_element::store(&mut self.bytes[parameter.offset..][..parameter.size], bits);
        self.given += 1;
        Some(())
    }

    pub fn push(&mut self, argument: &Argument) -> Result<()> {
        let function = self.function;
        let converted = match &function.parameters {
            Some(parameters) => match parameters.get(self.given) {
                Some(parameter) => self.convert(parameter, argument),
                None => return self.expect(self.given + 1),
            },
            None => self.append(argument),
        };
        self.given += 1;
        converted.map_err(|error| self.name_argument(error))
    }

    #[cold]
    fn name_argument(&self, error: Error) -> Error {
        error.reword(|cause| format!("argument {} of {}: {cause}", self.given, self.function.signature()))
    }

    #[inline(always)]
    pub(super) fn check_complete(&mut self) -> Result<()> {
        if self.function.parameter_count().is_none_or(|count| count == self.given) {
            Ok(())
        } else {
            self.expect(self.given)
        }
    }

    fn convert(&mut self, parameter: &Parameter, argument: &Argument) -> Result<()> {
        let Parameter { takes, offset, size, .. } = *parameter;
        let untyped = matches!(takes, Takes::Word | Takes::Unknown);
        let bits = match (takes, argument) {
            (Takes::Scalar(scalar), &Argument::Number(number)) if scalar != Scalar::Bool => scalar.encode(number)?,
            (Takes::Pointer(wanted), &Argument::Memory(region, element)) => {
                if let Some((wanted, element)) = wanted.zip(element).filter(|(wanted, element)| wanted != element) {
                    fail!(Type, "expected elements of {}, not of {}", wanted, element);
                }
                self.use_memory(region)?
            }
            (_, &Argument::Memory(region, _)) if untyped && size == 8 => self.use_memory(region)?,
            (_, Argument::Null) if matches!(takes, Takes::Pointer(_)) || (untyped && size == 8) => 0,
            (_, &Argument::Bool(value)) if takes == Takes::Scalar(Scalar::Bool) || (untyped && size == 1) => {
                value.into()
            }
            (Takes::Unknown, &Argument::Number(number @ Number::Float(_))) if size >= 4 => {
                (if size == 4 { Scalar::Float } else { Scalar::Double }).encode(number)?
            }
            (Takes::Word | Takes::Unknown | Takes::Enum | Takes::BytesOrEnum, &Argument::Number(number)) => {
                let Some(range) = either_sign(size) else { return self.convert_aggregate(parameter, argument) };
                let named = [Scalar::Int8, Scalar::Int16, Scalar::Int32, Scalar::Int64][size.trailing_zeros() as usize];
                named.encode_within(number, range)?
            }
            (_, &Argument::Exact(scalar, bits)) if scalar.size() == size => bits,
            _ => return self.convert_aggregate(parameter, argument),
        };
        sgc_element::store(&mut self.bytes[offset..offset + size], bits);
        Ok(())
    }

    fn convert_aggregate(&mut self, parameter: &Parameter, argument: &Argument) -> Result<()> {
        let (size, slot) = (parameter.size, &mut self.bytes[parameter.offset..][..parameter.size]);
        match (parameter.takes, argument) {
            (Takes::Vector(..) | Takes::Bytes | Takes::BytesOrEnum | Takes::Unknown, Argument::Bytes(bytes)) => {
                if bytes.len() != size {
                    fail!(Argument, "expected a String of {size} bytes, not of {}", bytes.len());
                }
                slot.copy_from_slice(bytes);
            }
            (Takes::Vector(base, lanes), Argument::Lanes(numbers)) => {
                if numbers.len() != lanes {
                    fail!(Argument, "expected an Array of {lanes} numbers, not of {}", numbers.len());
                }
                for (lane, &number) in slot.chunks_exact_mut(base.size()).zip(*numbers) {
                    sgc_element::store(lane, base.encode(number)?);
                }
            }
            _ => return Err(mismatch(&expectation(parameter), argument)),
        }
        Ok(())
    }

    /// With nothing known of the kernel, an integer is an `int` and a float a `float`, each at its natural alignment.
    fn append(&mut self, argument: &Argument) -> Result<()> {
        let (size, alignment) = match *argument {
            Argument::Number(_) => (4, 4),
            Argument::Bool(_) => (1, 1),
            Argument::Null | Argument::Memory(..) => (8, 8),
            Argument::Exact(scalar, _) => (scalar.size(), scalar.size()),
            _ => return Err(mismatch("a number, a boolean, memory, nil or a CUScalar", argument)),
        };
        let offset = self.bytes.len().next_multiple_of(alignment);
        self.bytes.resize(offset + size, 0);
        self.convert(&Parameter::new(Takes::Unknown, offset, size, String::new()), argument)
    }

    fn use_memory(&mut self, region: &Region) -> Result<u64> {
        region.memory.check_reachable(self.function.context())?;
        region.span(0, "memory")?;
        self.touches.push(region.touch(Access::Kernel));
        Ok(region.address())
    }
}

fn expectation(parameter: &Parameter) -> String {
    let size = parameter.size;
    match parameter.takes {
        Takes::Scalar(Scalar::Bool) => "true or false".into(),
        Takes::Scalar(scalar) if scalar.integer_range().is_none() => "a real number".into(),
        Takes::Pointer(_) => "a device array, a CUDevicePtr, a pinned Buffer or nil".into(),
        Takes::Word if size == 8 => "an Integer, a device array, a CUDevicePtr, a pinned Buffer or nil".into(),
        Takes::Scalar(_) | Takes::Enum | Takes::Word => "an Integer".into(),
        Takes::Vector(_, lanes) => format!("an Array of {lanes} numbers or a String of {size} bytes"),
        Takes::Bytes | Takes::BytesOrEnum => format!("a String of {size} bytes"),
        Takes::Unknown => format!("a value of {size} bytes"),
    }
}

#[cold]
fn mismatch(expected: &str, argument: &Argument) -> Error {
    let given = match argument {
        Argument::Number(number) => number.to_string(),
        Argument::Bool(value) => value.to_string(),
        Argument::Null => "nil".into(),
        Argument::Memory(region, _) => format!("{} memory", if region.is_host() { "host" } else { "device" }),
        Argument::Bytes(_) => "a String".into(),
        Argument::Lanes(_) => "an Array".into(),
        Argument::Exact(scalar, _) => format!("a CUScalar of {} bytes", scalar.size()),
        Argument::Unusable(description) => (*description).into(),
    };
    Error::new(Kind::Type, format!("expected {expected}, not {given}"))
}
