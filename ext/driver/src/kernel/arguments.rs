//! Converts a launch's arguments to the kernel's own parameter types.

use arrayvec::ArrayVec;
use sgc_element::Scalar;

use super::Function;
use super::parameter::{Parameter, Takes, either_sign};
use crate::error::fail;
use crate::queue::{Access, Touch, User};
use crate::{Error, Kind, Number, Region, Result};

/// A launch whose arguments fit in this allocates nothing.
pub(super) const INLINE_BYTES: usize = 248;
/// Its pointers, and its module.
const INLINE_TOUCHES: usize = INLINE_BYTES / 8 + 1;

#[derive(Clone, Copy)]
pub enum Argument<'a> {
    Number(Number),
    Bool(bool),
    Null,
    /// Memory, with its element type if it has one.
    Memory(&'a Region, Option<Scalar>),
    Bytes(&'a [u8]),
    /// A struct's bytes, and any memory in it that has not gone through `use_memory`.
    Struct(&'a [u8], &'a [Region]),
    /// A texture object, and its contents.
    Texture(u64, &'a Region),
    Lanes(&'a [Number]),
    /// Bits whose type the program has stated.
    Exact(Scalar, u64),
    /// Something that no parameter takes, described.
    Unusable(&'a str),
}

/// The argument bytes of one launch, and the memory that they point to.
pub struct Arguments<'a> {
    pub(super) function: &'a Function,
    given: usize,
    size: usize,
    /// Zero wherever nothing has been stored. There is room to store any argument as a whole word.
    bytes: [u8; INLINE_BYTES + 8],
    touches: ArrayVec<Touch, INLINE_TOUCHES>,
    /// Takes the place of those two when they are too small.
    overflow: Option<Box<(Vec<u8>, Vec<Touch>)>>,
}

impl<'a> Arguments<'a> {
    /// Build it where it is used: it is too large to move on a hot path.
    #[inline(always)]
    pub fn new(function: &'a Function) -> Self {
        Self { function, given: 0, size: 0, bytes: [0; INLINE_BYTES + 8], touches: ArrayVec::new(), overflow: None }
    }

    #[inline(always)]
    fn resize(&mut self, size: usize) {
        self.size = size;
        if size > INLINE_BYTES {
            self.spill();
        }
    }

    #[cold]
    fn spill(&mut self) -> &mut (Vec<u8>, Vec<Touch>) {
        let overflow =
            self.overflow.get_or_insert_with(|| Box::new((self.bytes.to_vec(), self.touches.drain(..).collect())));
        overflow.0.resize(self.size, 0);
        overflow
    }

    #[inline(always)]
    pub(super) fn packed(&mut self) -> (&mut [u8], &mut [Touch]) {
        match self.overflow.as_deref_mut() {
            Some((bytes, touches)) => (bytes, touches),
            None => (&mut self.bytes[..self.size], &mut self.touches),
        }
    }

    pub(super) fn touch(&mut self, touch: Touch) {
        if self.overflow.is_some() || self.touches.is_full() {
            self.spill().1.push(touch)
        } else {
            self.touches.push(touch)
        }
    }

    /// Checks the count, ahead of the first `push`.
    #[inline(always)]
    pub fn expect(&mut self, count: usize) -> Result<()> {
        let function = self.function;
        if let Some(expected) = function.parameter_count().filter(|&expected| expected != count) {
            fail!(
                Argument,
                "wrong number of arguments (given {count}, expected {expected}) for {}",
                function.signature()
            );
        }
        self.resize(function.argument_bytes);
        Ok(())
    }

    /// Takes bytes that the program has laid out itself, instead of pushes.
    pub fn set_raw(&mut self, bytes: &[u8], pointed_to: &[&Region]) -> Result<()> {
        let expected = self.function.parameter_count().map_or(bytes.len(), |_| self.function.argument_bytes);
        // Up to 15 bytes more may be padding at the end.
        if !(expected..expected + 16).contains(&bytes.len()) {
            let (signature, given) = (self.function.signature(), bytes.len());
            fail!(code::INVALID_VALUE, "{signature} takes {expected} bytes of arguments, but {given} were set");
        }
        self.resize(expected);
        self.packed().0.copy_from_slice(&bytes[..expected]);
        self.given = self.function.parameter_count().unwrap_or(0);
        pointed_to.iter().try_for_each(|region| self.use_memory(region, true).map(drop))
    }

    /// Takes the next argument if it needs no conversion, and tells whether it has. It gives what `push` would.
    #[inline(always)]
    pub fn take_as_it_is(&mut self, argument: Argument) -> bool {
        let function = self.function;
        let Some(slot) = function.slots.get(self.given) else { return false };
        let bits = match argument {
            Argument::Number(Number::Integer(value)) => value.try_into().ok().and_then(|value| slot.integer(value)),
            Argument::Number(Number::Float(value)) => slot.real(value),
            Argument::Exact(scalar, bits) => slot.exact(scalar, bits),
            Argument::Memory(region, element) if region.resource.is_live_in(&function.core) => {
                let access = Access { user: User::Kernel, writes: slot.may_write };
                slot.address(region, element).inspect(|_| self.touches.push(region.touch(access)))
            }
            Argument::Struct(bytes, []) if slot.holds_struct(bytes) => {
                self.bytes[slot.offset.into()..][..bytes.len()].copy_from_slice(bytes);
                self.given += 1;
                return true;
            }
            _ => None,
        };
        let Some(bits) = bits else { return false };
        self.bytes[slot.offset.into()..][..8].copy_from_slice(&bits.to_le_bytes());
        self.given += 1;
        true
    }

    /// Writes the next argument's bytes, and lists the memory in it.
    pub fn push(&mut self, argument: Argument) -> Result<()> {
        let function = self.function;
        let converted = match &function.parameters {
            Some(parameters) => match parameters.get(self.given) {
                Some(parameter) => self.convert(parameter, &argument),
                None => return self.expect(self.given + 1),
            },
            None => self.append(&argument),
        };
        self.given += 1;
        converted.map_err(|error| self.name_argument(error))
    }

    /// For an error in making the next argument.
    #[cold]
    pub fn about_next(&mut self, error: Error) -> Error {
        self.given += 1;
        self.name_argument(error)
    }

    #[cold]
    fn name_argument(&self, error: Error) -> Error {
        error.reword(|cause| format!("argument {} of {}: {cause}", self.given, self.function.signature()))
    }

    fn convert(&mut self, parameter: &Parameter, argument: &Argument) -> Result<()> {
        let Parameter { takes, offset, size, pointee, .. } = *parameter;
        let untyped = matches!(takes, Takes::Word | Takes::Unknown);
        let bits = match (takes, argument) {
            (Takes::Scalar(scalar), &Argument::Number(number)) if scalar != Scalar::Bool => scalar.encode(number)?,
            (_, &Argument::Memory(region, element)) if parameter.takes_memory() => {
                if let (Takes::Pointer(Some(wanted)), Some(element)) = (takes, element)
                    && wanted != element
                {
                    fail!(Type, "expected elements of {wanted}, not of {element}");
                }
                let (address, alignment) =
                    (self.use_memory(region, !pointee.is_const)?, pointee.alignment.unwrap_or(1));
                if !address.is_multiple_of(alignment as u64) && region.remaining() > 0 {
                    fail!(
                        code::INVALID_VALUE,
                        "address {address:#x} is not aligned to the {alignment} bytes of its type"
                    );
                }
                address
            }
            (_, &Argument::Texture(object, contents))
                if takes == Takes::Scalar(Scalar::UInt64) || (untyped && size == 8) =>
            {
                self.use_memory(contents, false).map(|_| object)?
            }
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
        sgc_element::store(&mut self.packed().0[offset..offset + size], bits);
        Ok(())
    }

    fn convert_aggregate(&mut self, parameter: &Parameter, argument: &Argument) -> Result<()> {
        let (size, slot) = (parameter.size, &mut self.packed().0[parameter.offset..][..parameter.size]);
        match (parameter.takes, argument) {
            (Takes::Vector(..) | Takes::Bytes | Takes::BytesOrEnum | Takes::Unknown, Argument::Bytes(bytes)) => {
                if bytes.len() != size {
                    fail!(Argument, "expected a String of {size} bytes, not of {}", bytes.len());
                }
                slot.copy_from_slice(bytes);
            }
            (Takes::Bytes | Takes::BytesOrEnum | Takes::Unknown, Argument::Struct(bytes, memory)) => {
                if bytes.len() != size {
                    fail!(Argument, "expected a struct of {size} bytes, not of {}", bytes.len());
                }
                slot.copy_from_slice(bytes);
                memory.iter().try_for_each(|region| self.use_memory(region, true).map(drop))?;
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
            Argument::Null | Argument::Memory(..) | Argument::Texture(..) => (8, 8),
            Argument::Exact(scalar, _) => (scalar.size(), scalar.size()),
            _ => return Err(mismatch("a number, a boolean, memory, nil or a CUScalar", argument)),
        };
        let offset = self.size.next_multiple_of(alignment);
        self.resize(offset + size);
        let (pointee, spelling) = Default::default();
        self.convert(&Parameter { takes: Takes::Unknown, offset, size, pointee, spelling }, argument)
    }

    /// Checks and lists memory that an argument points to, and gives its address.
    #[inline]
    pub fn use_memory(&mut self, region: &Region, writes: bool) -> Result<u64> {
        if !region.resource.is_live_in(&self.function.core) {
            region.resource.check_reachable(self.function.context())?;
        }
        region.span(0, "memory")?;
        self.touch(region.touch(Access { user: User::Kernel, writes }));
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
        Takes::Bytes | Takes::BytesOrEnum => format!("a String of {size} bytes or a CUStruct"),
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
        Argument::Texture(..) => "a texture".into(),
        Argument::Struct(..) => "a struct".into(),
        Argument::Lanes(_) => "an Array".into(),
        Argument::Exact(scalar, _) => format!("a CUScalar of {} bytes", scalar.size()),
        Argument::Unusable(description) => (*description).into(),
    };
    Error::new(Kind::Type, format!("expected {expected}, not {given}"))
}
