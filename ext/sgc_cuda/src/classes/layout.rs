//! The element types that are more than one of the driver's scalars: structs, complex numbers and 8-bit floats.

use std::ops::Range;

use magnus::prelude::*;
use magnus::{RArray, RClass, RComplex, RHash, RStruct, Value};
use sgc_driver::Region;
use sgc_element::{Float8, Number, Scalar};

use super::element_type::{self, ElementType};
use super::place::Place;
use crate::Namespaces;
use crate::convert::{FromRuby, describe, integer, list, wrong_type};
use crate::error::{Error, Result, fail};
use crate::ruby::raw::{self, Name};
use crate::ruby::{Define, Obj, vm, wrapped};

#[derive(Clone, Copy, PartialEq)]
pub enum Layout {
    Scalar(Scalar),
    Complex(Scalar),
    Float8(Float8),
    Pointer,
    List(&'static Layout, usize),
    Struct(&'static Members),
}

/// It lasts as long as the process, as its class and its keys do.
pub struct Members {
    class: RClass,
    size: usize,
    alignment: usize,
    fields: Vec<Field>,
}

struct Field {
    key: Value,
    bytes: Range<usize>,
    layout: &'static Layout,
}

impl PartialEq for Members {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

/// Checks memory that a struct points to, and gives its address.
pub trait Locate: FnMut(&Region) -> sgc_driver::Result<u64> {}

impl<F: FnMut(&Region) -> sgc_driver::Result<u64>> Locate for F {}

wrapped!(&'static Layout, c"Layout");

static LAYOUT: Name = Name::new(c"layout");
static NAMES: [Name; 4] =
    [Name::new(c"complex64"), Name::new(c"complex128"), Name::new(c"float8_e4m3"), Name::new(c"float8_e5m2")];
const NAMED: [&Layout; 4] = [
    &Layout::Complex(Scalar::Float),
    &Layout::Complex(Scalar::Double),
    &Layout::Float8(Float8::E4M3),
    &Layout::Float8(Float8::E5M2),
];

pub fn names() -> impl Iterator<Item = &'static Name> {
    NAMES.iter()
}

impl Layout {
    /// For one of the Symbols above, or a class from `CUStruct.define`.
    pub fn of(value: Value) -> Option<&'static Self> {
        let Some(class) = RClass::from_value(value) else {
            return NAMES.iter().position(|name| name.is(value)).map(|index| NAMED[index]);
        };
        match Obj::<&'static Self>::cast(LAYOUT.get(value)) {
            Some(layout) => Some(*layout),
            // magnus hands out the nil above BasicObject as a class.
            None => Self::of(class.superclass().ok()?.as_value()),
        }
    }

    pub fn to_ruby(self) -> Value {
        match self {
            Self::Struct(members) => members.class.as_value(),
            _ => NAMED.iter().position(|named| **named == self).map_or_else(raw::nil, |index| NAMES[index].symbol()),
        }
    }

    pub fn size(&self) -> usize {
        match *self {
            Self::Scalar(scalar) => scalar.size(),
            Self::Complex(part) => 2 * part.size(),
            Self::Float8(_) => 1,
            Self::Pointer => 8,
            Self::List(element, count) => element.size() * count,
            Self::Struct(members) => members.size,
        }
    }

    pub fn alignment(&self) -> usize {
        match self {
            Self::List(element, _) => element.alignment(),
            Self::Struct(members) => members.alignment,
            _ => self.size(),
        }
    }

    /// What a kernel's typed pointer may call its elements.
    pub fn pointee(&self) -> Option<Scalar> {
        match *self {
            Self::Complex(part) => Some(part),
            Self::Float8(_) => Some(Scalar::UInt8),
            _ => None,
        }
    }

    /// Fills `bytes`, but for padding. Converting a number may run Ruby code.
    pub fn encode(&self, value: Value, bytes: &mut [u8], memory: &mut impl Locate) -> Result<()> {
        match *self {
            Self::Scalar(scalar) => sgc_element::store(bytes, element_type::encode(scalar, value)?),
            Self::Float8(kind) => bytes[0] = kind.encode(Number::from_ruby(value)?)?,
            Self::Complex(part) => {
                let parts = RComplex::from_value(value).map_or(Ok([value, raw::integer(0)]), parts)?;
                for (slot, value) in bytes.chunks_exact_mut(part.size()).zip(parts) {
                    sgc_element::store(slot, element_type::encode(part, value)?);
                }
            }
            Self::Pointer => sgc_element::store(bytes, address(value, memory)?),
            Self::List(element, count) => {
                let values =
                    RArray::from_value(value).ok_or_else(|| wrong_type(value, &format!("an Array of {count}")))?;
                if values.len() != count {
                    fail!(Argument, "expected an Array of {count}, not of {}", values.len());
                }
                for (index, slot) in bytes.chunks_exact_mut(element.size()).enumerate() {
                    element.encode(raw::element(values, index), slot, memory)?;
                }
            }
            Self::Struct(members) => members.encode(value, bytes, memory)?,
        }
        Ok(())
    }

    pub fn decode(&self, bytes: &[u8]) -> Result<Value> {
        Ok(match *self {
            Self::Scalar(scalar) => element_type::decode(scalar, sgc_element::load(bytes)),
            Self::Float8(kind) => raw::float(kind.decode(bytes[0])),
            Self::Complex(part) => {
                let (real, imaginary) = bytes.split_at(part.size());
                let [real, imaginary] = [real, imaginary].map(|it| element_type::decode(part, sgc_element::load(it)));
                vm().module_kernel().funcall("Complex", (real, imaginary))?
            }
            Self::Pointer => {
                Some(sgc_element::load(bytes)).filter(|&it| it != 0).map_or_else(raw::nil, |it| raw::integer(it.into()))
            }
            Self::List(element, _) => {
                let values = vm().ary_new();
                bytes
                    .chunks_exact(element.size())
                    .try_for_each(|slot| Ok::<_, Error>(values.push(element.decode(slot)?)?))?;
                values.as_value()
            }
            Self::Struct(members) => {
                let value = RStruct::from_value(members.class.obj_alloc()?)
                    .ok_or_else(|| wrong_type(self.to_ruby(), "a Struct"))?;
                for (index, field) in members.fields.iter().enumerate() {
                    value.aset(index, field.layout.decode(&bytes[field.bytes.clone()])?)?;
                }
                value.as_value()
            }
        })
    }
}

fn parts(number: RComplex) -> Result<[Value; 2]> {
    Ok([number.funcall("real", ())?, number.funcall("imaginary", ())?])
}

fn address(value: Value, memory: &mut impl Locate) -> Result<u64> {
    let is_pageable = |place: &Obj<Place>| place.region.is_host() && place.region.context().is_none();
    match Obj::<Place>::cast(value).filter(|place| !is_pageable(place)) {
        Some(place) => Ok(memory(&place.region)?),
        None if value.is_nil() => Ok(0),
        None if magnus::Integer::from_value(value).is_some() => integer(value, "an address"),
        None => Err(wrong_type(value, "a device array, a CUDevicePtr, a pinned Buffer, an address or nil")),
    }
}

impl Field {
    /// The commonest kinds are written here, which spares a launch a call for each.
    #[inline(always)]
    fn encode(&self, value: Value, of_struct: &mut [u8], memory: &mut impl Locate) -> Result<()> {
        let bytes = &mut of_struct[self.bytes.clone()];
        let encoded = match *self.layout {
            Layout::Scalar(scalar) => element_type::encode(scalar, value).map(|bits| sgc_element::store(bytes, bits)),
            Layout::Pointer => address(value, memory).map(|bits| sgc_element::store(bytes, bits)),
            _ => self.layout.encode(value, bytes, memory),
        };
        Ok(encoded.map_err(|Error(error)| error.reword(|why| format!("field {}: {why}", self.key)))?)
    }
}

impl Members {
    fn encode(&self, value: Value, bytes: &mut [u8], memory: &mut impl Locate) -> Result<()> {
        if let Some(own) = RStruct::from_value(value).filter(|_| value.is_kind_of(self.class)) {
            return self
                .fields
                .iter()
                .zip(raw::members(own))
                .try_for_each(|(field, it)| field.encode(it, bytes, memory));
        }
        let Some(hash) = RHash::from_value(value) else {
            return Err(wrong_type(value, &format!("a {} or a Hash of its fields", self.class.inspect())));
        };
        if hash.len() != self.fields.len() {
            self.check_keys(hash)?;
        }
        self.fields.iter().try_for_each(|field| {
            let part = hash.get(field.key).map_or_else(|| self.check_keys(hash).map(|()| raw::nil()), Ok)?;
            field.encode(part, bytes, memory)
        })
    }

    #[cold]
    fn check_keys(&self, hash: RHash) -> Result<()> {
        let name = self.class.inspect();
        let is_field = |key: Value| Ok((!self.fields.iter().any(|it| raw::same(it.key, key))).then(|| describe(key)));
        if let Some(unknown) = list(hash.funcall("keys", ())?, is_field)?.into_iter().flatten().next() {
            let known: Vec<_> = self.fields.iter().map(|it| describe(it.key)).collect();
            fail!(Argument, "{name} has no field {unknown}; its fields are {}", known.join(", "));
        }
        match self.fields.iter().find(|field| hash.get(field.key).is_none()) {
            Some(missing) => fail!(Argument, "the field {} of {name} is missing", describe(missing.key)),
            None => Ok(()),
        }
    }
}

/// A type, `:pointer`, or a pair of one of those and a count.
fn field_layout(ty: Value) -> Result<&'static Layout> {
    let layout = match RArray::from_value(ty) {
        _ if ty.inspect() == ":pointer" => Layout::Pointer,
        Some(pair) => Layout::List(field_layout(raw::element(pair, 0))?, integer(raw::element(pair, 1), "a count")?),
        None => Layout::of(ty)
            .copied()
            .map_or_else(|| ElementType::from_ruby(ty).map(|it| Layout::Scalar(it.scalar)), Ok)?,
    };
    Ok(Box::leak(Box::new(layout)))
}

/// `Internal::StructLayout` has worked the offsets out.
fn define(class: RClass, size: usize, alignment: usize, fields: Value) -> Result<()> {
    let field = |row: Value| {
        let [key, offset, ty] = [0, 1, 2].map(|index| RArray::from_ruby(row).map(|row| raw::element(row, index)));
        let (key, offset, layout) = (key?, integer::<usize>(offset?, "an offset")?, field_layout(ty?)?);
        vm().gc_register_mark_object(key);
        Ok(Field { key, bytes: offset..offset + layout.size(), layout })
    };
    let members = Box::leak(Box::new(Members { class, size, alignment, fields: list(fields, field)? }));
    vm().gc_register_mark_object(class);
    LAYOUT.set(class.as_value(), Obj::<&'static Layout>::new(Box::leak(Box::new(Layout::Struct(members)))).value())
}

pub fn init(namespaces: &Namespaces) -> Result<(), magnus::Error> {
    Obj::<&'static Layout>::define_class(namespaces.native)?;
    namespaces.native.function(c"define_struct", |class: RClass, size: u64, alignment: u64, fields: Value| {
        define(class, size as usize, alignment as usize, fields)
    });
    Ok(())
}
