//! `CUFFT`.

use magnus::Value;
use sgc_driver::{Fft, Transform};

use super::StreamObj;
use super::place::Anywhere;
use crate::convert::{FromRuby, list};
use crate::error::Result;
use crate::ruby::{Define, Obj, wrapped};
use crate::{Namespaces, scope};

wrapped!(Fft, c"CUFFT");

#[allow(clippy::too_many_arguments)]
fn transform(
    fft: Obj<Fft>,
    from: Anywhere,
    to: Anywhere,
    sizes: Value,
    batch: u64,
    is_double: bool,
    is_real: bool,
    is_inverse: bool,
) -> Result<()> {
    let transform = Transform { sizes: list(sizes, u64::from_ruby)?, batch, is_double, is_real, is_inverse };
    Ok(fft.transform(&transform, &from.0.region, &to.0.region, scope::recording_stream().as_deref())?)
}

pub fn init(namespaces: &Namespaces) -> Result<(), magnus::Error> {
    Obj::<Fft>::define_class(namespaces.cu)?
        .method(c"version", |fft: Obj<Fft>| Ok(fft.version()?))
        .method(c"stream", |fft: Obj<Fft>| Ok(Obj::new(fft.stream.clone())))
        .private(c"native_transform", transform)
        .private(c"native_conclude", |fft: Obj<Fft>, result: Anywhere| {
            Ok(fft.conclude(&result.0.region, scope::recording_stream().as_deref())?)
        })
        .private_function(c"native_new", |stream: StreamObj| Ok(Obj::new(Fft::new((*stream).clone())?)));
    Ok(())
}
