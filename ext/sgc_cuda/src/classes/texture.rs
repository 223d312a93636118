//! `CUTexture` and `CUTensorMap`, which stand for memory as a kernel's arguments.

use magnus::{RClass, Value};
use sgc_driver::{Edge, Sampling, TensorMap, Texture};

use super::element_type::ElementType;
use super::memory::current_stream_for;
use super::place::Elements;
use super::tensor::Tensor;
use crate::convert::{FromRuby, integer, list};
use crate::error::Result;
use crate::ruby::{Define, Obj, wrapped};
use crate::{Namespaces, scope};

wrapped!(Texture, c"CUTexture");
wrapped!(TensorMap, c"CUTensorMap");

/// `CUTexture` has checked the edge's number.
#[allow(clippy::too_many_arguments)]
fn create(
    class: RClass,
    element: ElementType,
    channels: u32,
    sizes: Value,
    is_linear: bool,
    edge: u32,
    is_normalized: bool,
) -> Result<Obj<Texture>> {
    let (sizes, edge) =
        (list(sizes, u64::from_ruby)?, [Edge::Wrap, Edge::Clamp, Edge::Mirror, Edge::Border][edge as usize]);
    let sampling = Sampling { element: element.scalar, channels, sizes, is_linear, edge, is_normalized };
    Ok(Obj::of_class(class, Texture::new(&scope::context()?, sampling)?))
}

fn write(texture: Obj<Texture>, from: Elements) -> Result<Obj<Texture>> {
    let region = &from.place.region;
    Ok(texture.write(region, current_stream_for(region)?.as_deref()).map(|()| texture)?)
}

fn tiled(class: RClass, tensor: Tensor, tile: Value, swizzle: Value) -> Result<Obj<TensorMap>> {
    let (tile, swizzle) = (list(tile, |size| integer(size, "a size of the box"))?, integer(swizzle, "swizzle:")?);
    Ok(Obj::of_class(class, TensorMap::tiled(&tensor.elements, &tile, swizzle)?))
}

pub fn init(namespaces: &Namespaces) -> Result<(), magnus::Error> {
    Obj::<Texture>::define_class(namespaces.cu)?
        .method(c"destroy", |texture: Obj<Texture>| Ok(texture.destroy()?))
        .method(c"destroyed?", |texture: Obj<Texture>| Ok(texture.is_destroyed()))
        .method(c"context", |texture: Obj<Texture>| Ok(Obj::new(texture.context().clone())))
        .private(c"native_write", write)
        .singleton()
        .private(c"native_new", create);
    Obj::<TensorMap>::define_class(namespaces.cu)?.singleton().private(c"native_tiled", tiled);
    Ok(())
}
