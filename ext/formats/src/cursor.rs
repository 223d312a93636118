//! A position of one's own in a file that others share.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::FileExt;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

const EIO: i32 = 5;

#[derive(Clone)]
pub(crate) struct Cursor {
    file: Arc<File>,
    position: u64,
    pub writes: Arc<Writes>,
}

/// The crates' writers write as they are dropped, and then print or lose their errors.
#[derive(Default)]
pub(crate) struct Writes {
    is_muted: AtomicBool,
    failure: OnceLock<i32>,
}

impl Writes {
    /// Later ones go nowhere.
    pub fn mute(&self) {
        self.is_muted.store(true, Relaxed);
    }

    pub fn check(&self) -> io::Result<()> {
        self.failure.get().map_or(Ok(()), |&code| Err(io::Error::from_raw_os_error(code)))
    }
}

impl Cursor {
    pub fn new(file: &Arc<File>, position: u64) -> Self {
        Self { file: file.clone(), position, writes: Arc::default() }
    }
}

impl Read for Cursor {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        // A damaged archive may point where the system refuses to look.
        if self.position.saturating_add(bytes.len() as u64) > i64::MAX as u64 {
            return Ok(0);
        }
        self.file.read_at(bytes, self.position).inspect(|&count| self.position += count as u64)
    }
}

/// It never fails: [`Writes::check`] tells.
impl Write for Cursor {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if !self.writes.is_muted.load(Relaxed)
            && let Err(error) = self.file.write_all_at(bytes, self.position)
        {
            self.writes.mute();
            self.writes.failure.get_or_init(|| error.raw_os_error().unwrap_or(EIO));
        }
        self.position += bytes.len() as u64;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Seek for Cursor {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match to {
            SeekFrom::Start(position) => Some(position),
            SeekFrom::Current(step) => self.position.checked_add_signed(step),
            SeekFrom::End(step) => self.file.metadata()?.len().checked_add_signed(step),
        };
        self.position = position.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.position)
    }
}

/// The next `count` bytes, or as many as there are.
pub(crate) fn at_most(source: &mut impl Read, count: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    source.take(count).read_to_end(&mut bytes).map(|_| bytes)
}
