//! Writes a file from its tensors' elements, piece by piece.

use std::collections::{HashMap, VecDeque};
use std::fs::File;
use std::io::Write;
use std::sync::Arc;

use png::{ColorType, EncodingError};
use sgc_element::Scalar;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

use crate::cursor::{Cursor, Writes};
use crate::{Element, Error, Format, Result, Tensor, invalid, npy, safetensors};

/// ZIP has 16 bits for the length of a name, which ends in ".npy".
const LONGEST_NAME: usize = u16::MAX as usize - 4;
const LONGEST_PNG_SIDE: u64 = i32::MAX as u64;
const PNG_CHUNK: usize = 256 << 10;

pub struct Writer {
    sink: Option<Sink>,
    /// The members of an archive that have not been started: their names, their headers and their elements' bytes.
    waiting: VecDeque<(String, Vec<u8>, u64)>,
    /// The bytes that the file, or the current member, still lacks.
    lacking: u64,
    writes: Arc<Writes>,
}

enum Sink {
    Plain(Cursor),
    Zip(Box<ZipWriter<Cursor>>),
    Png(Box<png::StreamWriter<'static, Cursor>>),
}

impl From<EncodingError> for Error {
    fn from(error: EncodingError) -> Self {
        if let EncodingError::IoError(error) = error { error.into() } else { Self::Invalid(error.to_string()) }
    }
}

impl Writer {
    /// Refuses at once whatever the format cannot hold.
    pub fn new(
        file: &Arc<File>,
        format: Format,
        tensors: &[(String, Tensor)],
        metadata: Option<HashMap<String, String>>,
    ) -> Result<Self> {
        let (mut cursor, mut waiting) = (Cursor::new(file, 0), VecDeque::new());
        let (writes, mut lacking) = (cursor.writes.clone(), tensors.iter().map(|(_, it)| it.bytes()).sum());
        let sink = match (format, tensors) {
            (Format::Safetensors, _) => {
                cursor.write_all(&safetensors::header(tensors, metadata)?)?;
                Sink::Plain(cursor)
            }
            _ if metadata.is_some() => invalid!("only safetensors files hold metadata"),
            (Format::Npz, _) => {
                (waiting, lacking) = (tensors.iter().map(member).collect::<Result<_>>()?, 0);
                Sink::Zip(Box::new(ZipWriter::new(cursor)))
            }
            (Format::Npy, [(_, tensor)]) => {
                cursor.write_all(&npy::header(tensor)?)?;
                Sink::Plain(cursor)
            }
            (Format::Png, [(_, tensor)]) => Sink::Png(Box::new(picture(cursor, tensor)?)),
            _ => invalid!("the format holds one tensor, not {}", tensors.len()),
        };
        Ok(Self { sink: Some(sink), waiting, lacking, writes })
    }

    /// The next elements of the tensors, in order. A piece lies within one tensor.
    pub fn write(&mut self, piece: &[u8]) -> Result<()> {
        self.start_members()?;
        self.lacking = self.lacking.checked_sub(piece.len() as u64).expect("the tensors have that many bytes");
        match self.sink.as_mut().expect("it is unfinished") {
            Sink::Plain(cursor) => cursor.write_all(piece),
            Sink::Zip(archive) => archive.write_all(piece),
            Sink::Png(picture) => picture.write_all(piece),
        }?;
        Ok(self.writes.check()?)
    }

    pub fn finish(mut self) -> Result<()> {
        self.start_members()?;
        assert_eq!(self.lacking, 0, "every element has been written");
        match self.sink.take().expect("it is unfinished") {
            Sink::Plain(_) => {}
            Sink::Zip(archive) => drop(archive.finish()?),
            Sink::Png(picture) => picture.finish()?,
        }
        Ok(self.writes.check()?)
    }

    /// Goes on to the next member that lacks something.
    fn start_members(&mut self) -> Result<()> {
        let Some(Sink::Zip(archive)) = &mut self.sink else { return Ok(()) };
        while self.lacking == 0
            && let Some((name, header, bytes)) = self.waiting.pop_front()
        {
            let is_large = header.len() as u64 + bytes >= u32::MAX.into();
            let options = SimpleFileOptions::default().compression_method(CompressionMethod::STORE);
            archive.start_file(name, options.large_file(is_large))?;
            archive.write_all(&header)?;
            self.lacking = bytes;
        }
        Ok(())
    }
}

/// The crates' writers complete their files when they are dropped, as they may be in a forked child.
impl Drop for Writer {
    fn drop(&mut self) {
        self.writes.mute();
    }
}

fn member((name, tensor): &(String, Tensor)) -> Result<(String, Vec<u8>, u64)> {
    if name.contains('\0') || name.len() > LONGEST_NAME {
        invalid!("a name in a .npz file has no NUL, and at most {LONGEST_NAME} bytes");
    }
    Ok((format!("{name}.npy"), npy::header(tensor).map_err(|error| error.of(name))?, tensor.bytes()))
}

fn picture(cursor: Cursor, Tensor { element, shape }: &Tensor) -> Result<png::StreamWriter<'static, Cursor>> {
    let (height, width, color) = match (element, &shape[..]) {
        (Element::Plain(Scalar::UInt8), &[height, width]) => (height, width, ColorType::Grayscale),
        (Element::Plain(Scalar::UInt8), &[height, width, 3]) => (height, width, ColorType::Rgb),
        (Element::Plain(Scalar::UInt8), &[height, width, 4]) => (height, width, ColorType::Rgba),
        _ => invalid!("a PNG takes uint8 of the shape [h, w], [h, w, 3] or [h, w, 4], not {element} of {shape:?}"),
    };
    if ![height, width].iter().all(|side| (1..=LONGEST_PNG_SIDE).contains(side)) {
        invalid!("each side of a PNG has 1 to {LONGEST_PNG_SIDE} pixels, not {height} and {width}");
    }
    let mut encoder = png::Encoder::new(cursor, width as u32, height as u32);
    encoder.set_color(color);
    Ok(encoder.write_header()?.into_stream_writer_with_size(PNG_CHUNK)?)
}
