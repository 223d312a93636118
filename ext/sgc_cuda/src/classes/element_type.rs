//! The symbols that name element types.

use magnus::Value;
use magnus::prelude::*;
use sgc_element::{Number, Scalar};

use super::layout::{self, Layout};
use crate::convert::{FromRuby, describe, from_number, wrong_type};
use crate::error::{Result, fail};
use crate::ruby::raw::{self, Name};

static TYPES: [(Name, Scalar); 15] = [
    (Name::new(c"float"), Scalar::Float),
    (Name::new(c"int"), Scalar::Int32),
    (Name::new(c"long"), Scalar::Int64),
    (Name::new(c"double"), Scalar::Double),
    (Name::new(c"half"), Scalar::Half),
    (Name::new(c"bfloat16"), Scalar::BFloat16),
    (Name::new(c"int8"), Scalar::Int8),
    (Name::new(c"int16"), Scalar::Int16),
    (Name::new(c"int32"), Scalar::Int32),
    (Name::new(c"int64"), Scalar::Int64),
    (Name::new(c"uint8"), Scalar::UInt8),
    (Name::new(c"uint16"), Scalar::UInt16),
    (Name::new(c"uint32"), Scalar::UInt32),
    (Name::new(c"uint64"), Scalar::UInt64),
    (Name::new(c"bool"), Scalar::Bool),
];

static OTHER_NAMES: [(Name, Scalar); 3] = [
    (Name::new(c"float16"), Scalar::Half),
    (Name::new(c"float32"), Scalar::Float),
    (Name::new(c"float64"), Scalar::Double),
];

#[derive(Clone, Copy)]
pub struct ElementType {
    pub name: &'static Name,
    pub scalar: Scalar,
}

impl ElementType {
    #[inline(always)]
    pub fn width(self) -> u64 {
        self.scalar.size() as u64
    }

    #[inline(always)]
    pub fn encode(self, value: Value) -> Result<u64> {
        encode(self.scalar, value)
    }

    #[inline(always)]
    pub fn decode(self, bits: u64) -> Value {
        decode(self.scalar, bits)
    }

    /// Under the name that tells its size: `:int32`, not `:int`.
    pub fn sized(scalar: Scalar) -> Self {
        let (name, _) = TYPES.iter().rfind(|(_, known)| *known == scalar).expect("every scalar has a name");
        Self { name, scalar }
    }

    #[inline]
    fn find(matches: impl Fn(&Name, Scalar) -> bool) -> Option<Self> {
        TYPES.iter().find(|(name, scalar)| matches(name, *scalar)).map(|(name, scalar)| Self { name, scalar: *scalar })
    }
}

/// The bits of an element.
#[inline(always)]
pub fn encode(scalar: Scalar, value: Value) -> Result<u64> {
    match scalar {
        Scalar::Bool if raw::same(value, raw::boolean(value.to_bool())) => Ok(value.to_bool().into()),
        Scalar::Bool => Err(wrong_type(value, "true or false")),
        _ => Ok(scalar.encode(Number::from_ruby(value)?)?),
    }
}

#[inline(always)]
pub fn decode(scalar: Scalar, bits: u64) -> Value {
    if scalar == Scalar::Bool { raw::boolean(bits != 0) } else { from_number(scalar.decode(bits)) }
}

impl FromRuby for ElementType {
    #[inline]
    fn from_ruby(value: Value) -> Result<Self> {
        let is_other_name_of = |scalar| OTHER_NAMES.iter().any(|(name, known)| *known == scalar && name.is(value));
        if let Some(found) = Self::find(|name, _| name.is(value)).or_else(|| Self::find(|_, it| is_other_name_of(it))) {
            return Ok(found);
        }
        if let Some(layout) = Layout::of(value) {
            return Err(not_plain(layout));
        }
        if magnus::Symbol::from_value(value).is_none() {
            return Err(wrong_type(value, "a Symbol that names an element type, or a CUStruct type"));
        }
        let names: Vec<_> = TYPES
            .iter()
            .chain(&OTHER_NAMES)
            .map(|it| &it.0)
            .chain(layout::names())
            .map(|name| format!(":{}", name.text()))
            .collect();
        fail!(Argument, "unknown element type {}; the valid ones are {}", describe(value), names.join(", "))
    }
}

#[cold]
pub fn not_plain(layout: &Layout) -> crate::error::Error {
    let message = format!(
        "this needs elements that are integers, booleans or floats of 16 bits or more, not {}",
        layout.to_ruby().inspect()
    );
    sgc_driver::Error::new(sgc_driver::Kind::Type, message).into()
}

/// Any element type, for what only moves elements or can convert them all.
#[derive(Clone, Copy)]
pub enum Element {
    Plain(ElementType),
    Compound(&'static Layout),
}

impl Element {
    #[inline(always)]
    pub fn width(self) -> u64 {
        match self {
            Self::Plain(plain) => plain.width(),
            Self::Compound(layout) => layout.size() as u64,
        }
    }

    pub fn alignment(self) -> u64 {
        if let Self::Compound(layout) = self { layout.alignment() as u64 } else { self.width() }
    }

    #[inline(always)]
    pub fn to_ruby(self) -> Value {
        match self {
            Self::Plain(plain) => plain.name.symbol(),
            Self::Compound(layout) => layout.to_ruby(),
        }
    }

    /// Several names can stand for one type.
    #[inline(always)]
    pub fn is_same(self, other: Self) -> bool {
        match (self, other) {
            (Self::Plain(a), Self::Plain(b)) => a.scalar == b.scalar,
            (Self::Compound(a), Self::Compound(b)) => a == b,
            _ => false,
        }
    }
}

impl From<ElementType> for Element {
    #[inline(always)]
    fn from(plain: ElementType) -> Self {
        Self::Plain(plain)
    }
}

impl FromRuby for Element {
    #[inline]
    fn from_ruby(value: Value) -> Result<Self> {
        let plain = ElementType::find(|name, _| name.is(value)).map(Self::Plain);
        plain
            .or_else(|| Layout::of(value).map(Self::Compound))
            .map_or_else(|| ElementType::from_ruby(value).map(Self::Plain), Ok)
    }
}
