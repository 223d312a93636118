//! Files of tensors, for `CUTensor.load` and its kin. Helper threads parse, unpack and write, so that Ruby runs on.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::fs::File;
use std::os::fd::FromRawFd;
use std::sync::Arc;

use magnus::prelude::*;
use magnus::{RArray, RClass, Value};
use sgc_driver::{Kind, Transfer};
use sgc_formats::{Catalog, Format, Reader, Stored, Tensor, Writer};

use super::element_type::{Element, ElementType};
use super::layout::Layout;
use super::place::AnyElements;
use crate::convert::{Bytes, FromRuby, list};
use crate::error::{Result, fail};
use crate::host::runtime;
use crate::ruby::{Define, Obj, lease, raw, vm, wrapped};
use crate::scope::StreamKeyword;
use crate::{Namespaces, scope};

/// What passes through the host at a time, where a file cannot be read as it is.
const PIECE: u64 = 16 << 20;
const FORMATS: [(&str, Format); 4] =
    [("npy", Format::Npy), ("npz", Format::Npz), ("safetensors", Format::Safetensors), ("png", Format::Png)];

/// A descriptor of our own for an open IO, which helpers can use whatever Ruby does with the other.
struct Opened(Arc<File>);

impl FromRuby for Opened {
    fn from_ruby(io: Value) -> Result<Self> {
        // SAFETY: it takes any number, and only makes a descriptor.
        let copy = unsafe { libc::fcntl(io.funcall("fileno", ())?, libc::F_DUPFD_CLOEXEC, 3) };
        if copy < 0 {
            return Err(sgc_driver::Error::from(std::io::Error::last_os_error()).into());
        }
        // SAFETY: it is open, and nothing else owns it.
        Ok(Self(Arc::new(unsafe { File::from_raw_fd(copy) })))
    }
}

fn on_helper<T: Send + 'static>(work: impl FnOnce() -> sgc_formats::Result<T> + Send + 'static) -> Result<T> {
    Ok(runtime().run(move || {
        work().map_err(|error| match error {
            sgc_formats::Error::Invalid(cause) => sgc_driver::Error::new(Kind::FileFormat, cause),
            sgc_formats::Error::System(error) => error.into(),
        })
    })?)
}

fn symbol(element: sgc_formats::Element) -> Value {
    match element {
        sgc_formats::Element::Plain(scalar) => ElementType::sized(scalar).name.symbol(),
        sgc_formats::Element::Complex(part) => Layout::Complex(part).to_ruby(),
        sgc_formats::Element::Float8(kind) => Layout::Float8(kind).to_ruby(),
    }
}

fn in_files(element: Element) -> Result<sgc_formats::Element> {
    match element {
        Element::Plain(plain) => Ok(sgc_formats::Element::Plain(plain.scalar)),
        Element::Compound(&Layout::Complex(part)) => Ok(sgc_formats::Element::Complex(part)),
        Element::Compound(&Layout::Float8(kind)) => Ok(sgc_formats::Element::Float8(kind)),
        Element::Compound(layout) => {
            fail!(Type, "a file cannot hold {}; save its bytes with to_binary", layout.to_ruby().inspect())
        }
    }
}

/// A file whose headers have been read.
struct Input {
    /// `None` once it is closed.
    file: RefCell<Option<Arc<File>>>,
    catalog: Catalog,
    /// Of the tensor that is being loaded.
    reader: Cell<Option<Reader>>,
}

wrapped!(Input, c"Input");

fn open_input(class: RClass, Opened(file): Opened) -> Result<Obj<Input>> {
    let theirs = file.clone();
    let catalog = on_helper(move || Catalog::read(&theirs))?;
    Ok(Obj::of_class(class, Input { file: RefCell::new(Some(file)), catalog, reader: Cell::default() }))
}

/// For each, its name and why it cannot be loaded; or its name, nil, its type, its shape and whether it is column-major.
fn entries(input: Obj<Input>) -> Result<RArray> {
    let rows = vm().ary_new();
    for entry in &input.catalog.entries {
        match &entry.stored {
            Ok(Stored { tensor, is_column_major, .. }) => {
                let element = symbol(tensor.element);
                rows.push((&*entry.name, (), element, tensor.shape.clone(), *is_column_major))
            }
            Err(cause) => rows.push((&*entry.name, &**cause)),
        }?;
    }
    Ok(rows)
}

/// Fills an array with an entry's bytes from `skip` on. An entry's parts must be asked for in order.
fn load(input: Obj<Input>, index: usize, skip: u64, to: AnyElements) -> Result<()> {
    let (entry, region, stream) = (&input.catalog.entries[index], &to.place.region, scope::stream()?);
    let (Some(file), Ok(stored)) = (input.file.borrow().clone(), &entry.stored) else {
        fail!(Argument, "the tensor cannot be loaded")
    };
    if let Some(start) = stored.plain_start()
        && region.read_file(&file, start + skip, stream.as_deref())?
    {
        return Ok(());
    }
    let mut reader =
        input.reader.take().filter(|_| skip > 0).unwrap_or_else(|| Reader::new(&file, &entry.name, stored));
    for at in (0..region.remaining()).step_by(PIECE as usize) {
        let length = PIECE.min(region.remaining() - at);
        let (returned, piece) =
            on_helper(move || reader.piece(skip + at, length as usize).map(|piece| (reader, piece)))?;
        let part = region.view(at, length)?;
        lease::read_bytes(&piece, |from| Ok(part.copy_from(from, length, stream.as_deref(), Transfer::Queued)?))?;
        reader = returned;
    }
    input.reader.set(Some(reader));
    Ok(())
}

/// A file that is being written. A helper has the writer while it works.
struct Output(Cell<Option<Writer>>);

wrapped!(Output, c"Output");

impl Output {
    fn writer(&self) -> Result<Writer> {
        let Some(writer) = self.0.take() else { fail!(Argument, "the file is closed") };
        Ok(writer)
    }
}

fn field<T: FromRuby>(row: Value, index: usize) -> Result<T> {
    T::from_ruby(raw::element(RArray::from_ruby(row)?, index))
}

/// Each tensor is a name, a type and a shape. The metadata is pairs of Strings, or nil.
fn open_output(class: RClass, file: Opened, format: String, tensors: Value, metadata: Value) -> Result<Obj<Output>> {
    let Some((_, format)) = FORMATS.into_iter().find(|&(name, _)| name == format) else {
        fail!(Argument, "there is no format {format}")
    };
    let tensors = list(tensors, |row| {
        let (element, shape) = (in_files(field(row, 1)?)?, list(field(row, 2)?, u64::from_ruby)?);
        Ok((field(row, 0)?, Tensor { element, shape }))
    })?;
    let pairs = (!metadata.is_nil()).then(|| list(metadata, |pair| Ok((field(pair, 0)?, field(pair, 1)?))));
    let metadata = pairs.transpose()?.map(HashMap::from_iter);
    let writer = on_helper(move || Writer::new(&file.0, format, &tensors, metadata))?;
    Ok(Obj::of_class(class, Output(Cell::new(Some(writer)))))
}

fn write(output: Obj<Output>, Bytes(piece): Bytes) -> Result<()> {
    let mut writer = output.writer()?;
    let returned = on_helper(move || writer.write(&piece).map(|()| writer))?;
    output.0.set(Some(returned));
    Ok(())
}

/// `count` elements at index `at`, from a file's bytes at `start`. False means that the caller must pass them itself.
fn read_file(to: AnyElements, at: u64, count: u64, file: Opened, start: u64, stream: StreamKeyword) -> Result<bool> {
    let width = to.element.width();
    let part = to.place.region.view(at.saturating_mul(width), count.saturating_mul(width))?;
    Ok(part.read_file(&file.0, start, stream.0.as_deref())?)
}

pub fn init(namespaces: &Namespaces) -> Result<(), magnus::Error> {
    let format = |input: Obj<Input>| Ok(FORMATS.iter().find(|it| it.1 == input.catalog.format).map(|it| it.0));
    Obj::<Input>::define_class(namespaces.native)?
        .method(c"format", format)
        .method(c"entries", entries)
        .method(c"load", load)
        .method(c"close", |input: Obj<Input>| Ok(input.file.take().map(|_| input.reader.take()).is_some()))
        .singleton()
        .method(c"new", open_input);
    Obj::<Output>::define_class(namespaces.native)?
        .method(c"write", write)
        .method(c"finish", |output: Obj<Output>| output.writer().and_then(|writer| on_helper(|| writer.finish())))
        .method(c"close", |output: Obj<Output>| Ok(output.0.take().is_some()))
        .singleton()
        .method(c"new", open_output);
    namespaces.native.function(c"read_file", read_file);
    Ok(())
}
