//! What an enumerator asks about its arrays at every run. In Ruby these would take longer than a small kernel's launch.

use magnus::{RArray, Value};
use sgc_driver::Region;

use super::element_type::{Element, ElementType};
use super::place::{AnyElements, Anywhere, Elements, Place};
use crate::Namespaces;
use crate::convert::FromRuby;
use crate::error::Result;
use crate::ruby::{Define, Obj, raw, vm};

/// The type under the name that tells its size. It raises for an array that is gone.
fn element_of(array: Elements) -> Result<Value> {
    array.place.region.check()?;
    Ok(ElementType::sized(array.element.scalar).name.symbol())
}

fn elements_of(arrays: RArray) -> Result<RArray> {
    let elements = vm().ary_new_capa(arrays.len());
    for index in 0..arrays.len() {
        elements.push(element_of(Elements::from_ruby(raw::element(arrays, index))?)?)?;
    }
    Ok(elements)
}

/// Values that are no memory do not pass.
fn any_memory(values: RArray, test: impl Fn(&Region) -> bool) -> bool {
    raw::peek_array(values, |all| all.iter().filter_map(|&it| Obj::<Place>::cast(it)).any(|place| test(&place.region)))
}

fn are_aligned(inputs: RArray, outputs: RArray, bytes: u64) -> Result<bool> {
    let is_askew = |region: &Region| !region.address().is_multiple_of(bytes);
    Ok(!any_memory(inputs, is_askew) && !any_memory(outputs, is_askew))
}

/// With `may_coincide`, memory with exactly the target's bytes does not count.
fn overlaps(target: Anywhere, values: RArray, may_coincide: bool) -> Result<bool> {
    let own = &target.0.region;
    Ok(any_memory(values, |other| own.overlaps(other) && !(may_coincide && own.addresses() == other.addresses())))
}

pub fn init(namespaces: &Namespaces) -> Result<(), magnus::Error> {
    namespaces
        .native
        .function(c"plain_type", |element: ElementType| Ok(ElementType::sized(element.scalar).name.symbol()))
        .function(c"plain?", |array: AnyElements| Ok(matches!(array.element, Element::Plain(_))))
        .function(c"element_of", element_of)
        .function(c"elements_of", elements_of)
        .function(c"aligned?", are_aligned)
        .function(c"overlaps?", overlaps);
    Ok(())
}
