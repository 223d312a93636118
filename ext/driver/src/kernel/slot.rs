//! A parameter in the form that a launch can use in a few instructions. That matters, because the driver's code evicts
//! ours from the cache at every launch.

use sgc_element::Scalar;

use super::parameter::{Parameter, Takes, either_sign};
use crate::Region;

const UNTYPED: u16 = 1 << 15;

/// Tells which values a parameter takes as they are. For any other, the general conversion has the last word.
pub(super) struct Slot {
    least: i64,
    greatest: i64,
    /// The bits of a word that it holds.
    mask: u64,
    /// One bit for each element type whose arrays it takes; `UNTYPED` for memory that has none.
    memory: u16,
    /// The bits that must be clear in an address.
    misalignment: u8,
    pub offset: u8,
    pub may_write: bool,
    size: u8,
    is_real: bool,
    is_aggregate: bool,
}

#[inline(always)]
fn element_bit(element: Option<Scalar>) -> u16 {
    element.map_or(UNTYPED, |element| 1 << element as u16)
}

impl Slot {
    /// `None` for a parameter that lies too far in.
    pub fn new(parameter: &Parameter) -> Option<Self> {
        let Parameter { takes, size, pointee, .. } = *parameter;
        let integers = match takes {
            Takes::Scalar(Scalar::Bool) => None,
            Takes::Scalar(scalar) => scalar.integer_range(),
            Takes::Word | Takes::Unknown | Takes::Enum | Takes::BytesOrEnum => either_sign(size),
            _ => None,
        };
        let (least, greatest) = integers.unwrap_or((1, 0));
        Some(Self {
            least: least as i64,
            greatest: greatest.min(i64::MAX.into()) as i64,
            mask: u64::MAX >> (64 - 8 * size.clamp(1, 8)),
            memory: match takes {
                _ if !parameter.takes_memory() => 0,
                Takes::Pointer(wanted @ Some(_)) => element_bit(wanted) | UNTYPED,
                _ => u16::MAX,
            },
            misalignment: pointee.alignment.map_or(0, |bytes| bytes as u8 - 1),
            offset: parameter.offset.try_into().ok()?,
            may_write: !pointee.is_const,
            size: size.try_into().ok()?,
            is_real: matches!(takes, Takes::Scalar(Scalar::Float | Scalar::Double)),
            is_aggregate: matches!(takes, Takes::Bytes | Takes::BytesOrEnum | Takes::Unknown),
        })
    }

    #[inline(always)]
    pub fn integer(&self, value: i64) -> Option<u64> {
        if (self.least..=self.greatest).contains(&value) {
            Some(value as u64 & self.mask)
        } else {
            self.real(value as f64)
        }
    }

    #[inline(always)]
    pub fn real(&self, value: f64) -> Option<u64> {
        match self.size {
            _ if !self.is_real => None,
            4 => (value as f32).is_finite().then(|| (value as f32).to_bits().into()),
            _ => Some(value.to_bits()),
        }
    }

    #[inline(always)]
    pub fn exact(&self, scalar: Scalar, bits: u64) -> Option<u64> {
        (scalar.size() == self.size.into()).then_some(bits & self.mask)
    }

    #[inline(always)]
    pub fn holds_struct(&self, bytes: &[u8]) -> bool {
        self.is_aggregate && bytes.len() == self.size.into()
    }

    #[inline(always)]
    pub fn address(&self, region: &Region, element: Option<Scalar>) -> Option<u64> {
        let address = region.address();
        let suits = self.memory & element_bit(element) != 0 && address as u8 & self.misalignment == 0;
        (suits && region.points_inside()).then_some(address)
    }
}
