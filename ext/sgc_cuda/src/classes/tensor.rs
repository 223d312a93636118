//! What `CUTensor`, a class written in Ruby, needs of the extension.

use magnus::prelude::*;
use magnus::{RClass, Value};
use sgc_driver::Strided;

use super::element_type::Element;
use super::memory::current_stream_for;
use super::place::{AnyElements, Elements, Place};
use crate::Namespaces;
use crate::convert::{FromRuby, list};
use crate::error::{Result, fail};
use crate::ruby::raw::Name;
use crate::ruby::{Define, Obj, wrapped};
use sgc_element::Scalar;

static SPAN: Name = Name::new(c"@span");
static SHAPE: Name = Name::new(c"@shape");
static STRIDES: Name = Name::new(c"@strides");

/// A contiguous tensor holds a `Place`, as an array does, so whatever takes arrays takes it at the same cost.
/// Any other holds this instead, which nothing takes.
pub struct Scattered;

wrapped!(Scattered, c"Scattered");

fn create(class: RClass, span: AnyElements, is_contiguous: bool) -> Result<Value> {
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
        let span = <Elements>::from_ruby(SPAN.get(value))?;
        let (shape, strides) = (list(SHAPE.get(value), u64::from_ruby)?, list(STRIDES.get(value), u64::from_ruby)?);
        Ok(Self { span, elements: Strided::new(&span.place.region, span.element.scalar, shape, strides)? })
    }
}

/// A copy takes a wide element as one more dimension, of words.
fn as_words(tensor: Value) -> Result<(AnyElements, Strided)> {
    let span = AnyElements::from_ruby(SPAN.get(tensor))?;
    let Element::Compound(layout) = span.element else { return Ok((span, Tensor::from_ruby(tensor)?.elements)) };
    let word =
        [Scalar::UInt8, Scalar::UInt16, Scalar::UInt32, Scalar::UInt64][layout.alignment().ilog2().min(3) as usize];
    let words = (layout.size() / word.size()) as u64;
    let shape = [list(SHAPE.get(tensor), u64::from_ruby)?, vec![words]].concat();
    let strides = [list(STRIDES.get(tensor), |it| Ok(u64::from_ruby(it)?.saturating_mul(words)))?, vec![1]].concat();
    Ok((span, Strided::new(&span.place.region, word, shape, strides)?))
}

fn copy(to: Value, from: Value) -> Result<()> {
    let ((span, to), (source, from)) = (as_words(to)?, as_words(from)?);
    if !span.element.is_same(source.element) {
        let [wanted, given] = [span, source].map(|it| it.element.to_ruby().inspect());
        fail!(Type, "expected elements of {wanted}, not of {given}");
    }
    Ok(to.copy_from(&from, current_stream_for(&span.place.region)?.as_deref())?)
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
