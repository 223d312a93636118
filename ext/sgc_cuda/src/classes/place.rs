//! `CUDevicePtr` and `MemoryPointer`, and what they share with `Buffer` and `CUDeviceArray`: a place in memory.

use std::cell::OnceCell;

use magnus::{RClass, Value};
use sgc_driver::Region;
use sgc_element::Scalar;

use super::ContextObj;
use super::element_type::{Element, ElementType, not_plain};
use crate::convert::{FromRuby, integer, size, wrong_type};
use crate::error::{Result, fail};
use crate::ruby::{Define, Guarded, Obj, wrapped};
use crate::{Namespaces, scope};

/// All four classes hold this, so that a launch recognises any of them with one test.
pub struct Place {
    pub region: Region,
    /// Pointers have none.
    pub element: Option<Element>,
}

wrapped!(Place, c"Place");

pub struct Classes {
    pub device_pointer: RClass,
    pub host_pointer: RClass,
    pub buffer: RClass,
    pub array: RClass,
}

static CLASSES: Guarded<OnceCell<Classes>> = Guarded(OnceCell::new());

pub fn classes() -> &'static Classes {
    CLASSES.get().expect("set when the extension is loaded")
}

impl Place {
    #[inline(always)]
    pub fn scalar(&self) -> Option<Scalar> {
        match self.element? {
            Element::Plain(plain) => Some(plain.scalar),
            Element::Compound(layout) => layout.pointee(),
        }
    }

    /// An object of the class that suits the memory.
    pub fn wrap(region: Region, element: Option<Element>) -> Obj<Self> {
        let class = match (region.is_host(), element.is_some()) {
            (false, false) => classes().device_pointer,
            (true, false) => classes().host_pointer,
            (true, true) => classes().buffer,
            (false, true) => classes().array,
        };
        Obj::of_class(class, Self { region, element })
    }
}

/// Any of the four classes.
#[derive(Clone, Copy)]
pub struct Anywhere(pub Obj<Place>);

impl FromRuby for Anywhere {
    #[inline(always)]
    fn from_ruby(value: Value) -> Result<Self> {
        Obj::cast(value)
            .map(Self)
            .ok_or_else(|| wrong_type(value, "a CUDevicePtr, CUDeviceArray, Buffer or MemoryPointer"))
    }
}

/// A `Buffer` or a `CUDeviceArray`.
#[derive(Clone, Copy)]
pub struct Elements<E = ElementType> {
    pub place: Obj<Place>,
    pub element: E,
}

/// One whose elements may be of any type.
pub type AnyElements = Elements<Element>;

impl AnyElements {
    #[inline(always)]
    pub fn len(&self) -> u64 {
        match self.element {
            Element::Plain(element) => Elements { place: self.place, element }.len(),
            compound => self.place.region.remaining() / compound.width(),
        }
    }
}

impl FromRuby for Elements {
    #[inline(always)]
    fn from_ruby(value: Value) -> Result<Self> {
        match AnyElements::from_ruby(value)? {
            Elements { place, element: Element::Plain(element) } => Ok(Self { place, element }),
            Elements { element: Element::Compound(layout), .. } => Err(not_plain(layout)),
        }
    }
}

impl Elements {
    #[inline(always)]
    pub fn len(&self) -> u64 {
        self.place.region.remaining() >> self.element.width().trailing_zeros()
    }
}

impl FromRuby for AnyElements {
    #[inline(always)]
    fn from_ruby(value: Value) -> Result<Self> {
        let elements = Obj::<Place>::cast(value).and_then(|place| Some(Self { place, element: place.element? }));
        elements.ok_or_else(|| wrong_type(value, "a CUDeviceArray or a Buffer"))
    }
}

fn offset(from: Anywhere, bytes: Value) -> Result<Obj<Place>> {
    let region = from.0.region.offset(integer(bytes, "the offset")?)?;
    let is_host_view =
        region.is_managed() && magnus::value::ReprValue::is_kind_of(from.0.value(), classes().host_pointer);
    Ok(if is_host_view { host_pointer(region) } else { Place::wrap(region, None) })
}

fn host_pointer(region: Region) -> Obj<Place> {
    Obj::of_class(classes().host_pointer, Place { region, element: None })
}

fn wrap(address: Value, bytes: Value) -> Result<Obj<Place>> {
    let (address, bytes) = (integer(address, "the address")?, size(bytes, 1, "nbytes")?);
    Ok(Place::wrap(Region::foreign(&scope::context()?, address, bytes)?, None))
}

/// `count` elements, `start` elements on from a place.
fn view(of: Anywhere, element: Element, start: u64, count: Value) -> Result<Obj<Place>> {
    let count = size(count, element.width() as usize, "the size")?;
    let region = of.0.region.view(start.saturating_mul(element.width()), count * element.width())?;
    check_alignment(region.address(), element)?;
    Ok(Place::wrap(region, Some(element)))
}

pub fn check_alignment(address: u64, element: Element) -> Result<()> {
    let alignment = element.alignment();
    if !address.is_multiple_of(alignment) {
        let name = magnus::value::ReprValue::inspect(element.to_ruby());
        fail!(code::INVALID_VALUE, "address {address:#x} is not aligned for {name}, which takes {alignment} bytes");
    }
    Ok(())
}

fn context(place: Anywhere) -> Result<Option<ContextObj>> {
    Ok(place.0.region.context().cloned().map(Obj::new))
}

pub fn init(namespaces: &Namespaces) -> Result<(), magnus::Error> {
    let define = |under: magnus::RModule, name| Obj::<Place>::define_class_named(under, name);
    let made = Classes {
        device_pointer: define(namespaces.cu, "CUDevicePtr")?,
        host_pointer: define(namespaces.memory, "MemoryPointer")?,
        buffer: define(namespaces.memory, "Buffer")?,
        array: define(namespaces.cu, "CUDeviceArray")?,
    };
    let Classes { device_pointer, host_pointer: memory_pointer, buffer, array } = *CLASSES.get_or_init(|| made);
    for class in [device_pointer, buffer, array] {
        class
            .method(c"free", |place: Anywhere| Ok(place.0.region.free()?))
            .method(c"freed?", |place: Anywhere| Ok(place.0.region.is_freed()))
            .method(c"nbytes", |place: Anywhere| Ok(place.0.region.remaining()));
    }
    for class in [buffer, array] {
        class
            .method(c"size", |elements: AnyElements| Ok(elements.len()))
            .method(c"type", |elements: AnyElements| Ok(elements.element.to_ruby()));
    }
    for class in [device_pointer, memory_pointer, array] {
        class.method(c"offset", offset);
    }
    for class in [device_pointer, array] {
        class.method(c"address", |place: Anywhere| Ok(place.0.region.check().map(|()| place.0.region.address())?));
    }
    for class in [device_pointer, memory_pointer, buffer, array] {
        class.private(c"native_identity", |place: Anywhere| {
            Ok((place.0.region.allocation_id(), place.0.region.address()))
        });
    }
    buffer.private(c"native_offset", offset).method(c"pinned?", |place: Anywhere| Ok(place.0.region.is_pinned()));
    array.method(c"context", context).method(c"managed?", |place: Anywhere| Ok(place.0.region.is_managed()));
    device_pointer
        .function(c"wrap", wrap)
        .private(c"native_context", context)
        .private(c"native_managed?", |place: Anywhere| Ok(place.0.region.is_managed()))
        .private(c"native_host_pointer", |place: Anywhere| Ok(host_pointer(place.0.region.offset(0)?)))
        .private(c"native_attribute", |place: Anywhere, attribute: u32| Ok(place.0.region.attribute(attribute)?));
    namespaces
        .native
        .function(c"view", view)
        .function(c"check", |place: Anywhere| Ok(place.0.region.check()?))
        .function(c"address_of", |place: Anywhere| Ok(place.0.region.check().map(|()| place.0.region.address())?))
        .function(c"in_context?", |place: Anywhere| Ok(place.0.region.context().is_some()))
        .function(c"holds?", |place: Anywhere, bytes: Value| {
            Ok(integer::<u64>(bytes, "nbytes")? <= place.0.region.remaining() && place.0.region.check().is_ok())
        })
        .function(c"element_size", |element: Element| Ok(element.width()))
        .function(c"same_type?", |a: Element, b: Element| Ok(a.is_same(b)));
    Ok(())
}
