//! One tensor's elements, piece by piece.

use std::fs::File;
use std::io::{self, Read};
use std::sync::Arc;

use flate2::CrcReader;

use crate::cursor::Cursor;
use crate::{Result, Stored, invalid};

pub struct Reader {
    name: String,
    file: Arc<File>,
    stored: Stored,
    /// An archive's member, which can only be read in order.
    member: Option<CrcReader<Box<dyn Read + Send>>>,
}

impl Reader {
    pub fn new(file: &Arc<File>, name: &str, stored: &Stored) -> Self {
        let member = stored.member.map(|member| CrcReader::new(member.open(file)));
        Self { name: name.into(), file: file.clone(), stored: stored.clone(), member }
    }

    /// `length` bytes of whole, little-endian elements, from `skip` on. Pieces must be asked for in order.
    pub fn piece(&mut self, skip: u64, length: usize) -> Result<Vec<u8>> {
        let mut bytes = vec![0; length];
        self.fill(skip, &mut bytes).map_err(|error| error.of(&self.name))?;
        if self.stored.is_big_endian {
            bytes.chunks_exact_mut(self.stored.tensor.element.part_size()).for_each(<[u8]>::reverse);
        }
        Ok(bytes)
    }

    fn fill(&mut self, skip: u64, bytes: &mut [u8]) -> Result<()> {
        let Stored { tensor, start, .. } = &self.stored;
        let Some((source, member)) = self.member.as_mut().zip(self.stored.member) else {
            return Ok(Cursor::new(&self.file, start + skip).read_exact(bytes)?);
        };
        if skip == 0 {
            io::copy(&mut source.take(*start), &mut io::sink())?;
        }
        source.read_exact(bytes)?;
        if skip + bytes.len() as u64 == tensor.bytes() && source.crc().sum() != member.checksum {
            invalid!("it is damaged: its checksum does not match");
        }
        Ok(())
    }
}
