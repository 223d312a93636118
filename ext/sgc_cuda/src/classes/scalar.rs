//! `CUScalar`.

use magnus::{RClass, Value};
use sgc_driver::Argument;

use super::element_type::ElementType;
use crate::Namespaces;
use crate::error::Result;
use crate::ruby::{Define, Obj, wrapped};

pub struct Exact {
    element: ElementType,
    bits: u64,
}

wrapped!(Exact, c"CUScalar");

impl Exact {
    #[inline(always)]
    pub fn argument(&self) -> Argument<'static> {
        Argument::Exact(self.element.scalar, self.bits)
    }
}

fn create(class: RClass, element: ElementType, value: Value) -> Result<Obj<Exact>> {
    Ok(Obj::of_class(class, Exact { element, bits: element.encode(value)? }))
}

pub fn init(namespaces: &Namespaces) -> Result<(), magnus::Error> {
    Obj::<Exact>::define_class(namespaces.cu)?
        .method(c"type", |exact: Obj<Exact>| Ok(exact.element.name.symbol()))
        .method(c"value", |exact: Obj<Exact>| Ok(exact.element.decode(exact.bits)))
        .singleton()
        .private(c"native_new", create);
    Ok(())
}
