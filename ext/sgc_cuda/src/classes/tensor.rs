//! What `CUTensor`, a class written in Ruby, needs of the extension.

use magnus::{RClass, Value};
use sgc_driver::Strided;

use super::memory::current_stream_for;
use super::place::{Elements, Place};
use crate::Namespaces;
use crate::convert::{FromRuby, list};
use crate::error::Result;
use crate::ruby::raw::Name;
use crate::ruby::{Define, Obj, wrapped};

static SPAN: Name = Name::new(c"@span");
static SHAPE: Name = Name::new(c"@shape");
static STRIDES: Name = Name::new(c"@strides");

/// A contiguous tensor holds a `Place`, as an array does, so whatever takes arrays takes it at the same cost.
/// Any other holds this instead, which nothing takes.
pub struct Scattered;

wrapped!(Scattered, c"Scattered");

fn create(class: RClass, span: Elements, is_contiguous: bool) -> Result<Value> {
    Ok(match is_contiguous {
        true => Obj::of_class(class, Place { region: span.place.region.clone(), element: Some(span.element) }).value(),
        false => Obj::of_class(class, Scattered).value(),
    })
}

/// A `CUTensor`, contiguous or not.
pub struct Tensor {
    pub span: Elements,
    pub elements: Strided,
}

impl FromRuby for Tensor {
    fn from_ruby(value: Value) -> Result<Self> {
        let span = Elements::from_ruby(SPAN.get(value))?;
        let (shape, strides) = (list(SHAPE.get(value), u64::from_ruby)?, list(STRIDES.get(value), u64::from_ruby)?);
        Ok(Self { span, elements: Strided::new(&span.place.region, span.element.scalar, shape, strides)? })
    }
}

fn copy(to: Tensor, from: Tensor) -> Result<()> {
    let stream = current_stream_for(&to.span.place.region)?;
    Ok(to.elements.copy_from(&from.elements, stream.as_deref())?)
}

fn fill(tensor: Tensor, value: Value) -> Result<()> {
    let bits = tensor.span.element.encode(value)?;
    let stream = current_stream_for(&tensor.span.place.region)?;
    Ok(tensor.elements.fill(bits, stream.as_deref())?)
}

fn matmul(a: Tensor, b: Tensor, c: Tensor) -> Result<()> {
    let stream = current_stream_for(&a.span.place.region)?;
    Ok(sgc_driver::matmul([&a.elements, &b.elements, &c.elements], stream.as_deref())?)
}

pub fn init(namespaces: &Namespaces) -> Result<(), magnus::Error> {
    let remove_allocator = |class: RClass| {
        magnus::Class::undef_default_alloc_func(class);
        Ok(())
    };
    namespaces
        .native
        .function(c"remove_allocator", remove_allocator)
        .function(c"tensor", create)
        .function(c"copy_tensor", copy)
        .function(c"matmul", matmul)
        .function(c"fill_tensor", fill);
    Ok(())
}
