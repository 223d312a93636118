//! Writes what a kernel printed to the process's standard output, as a driver does.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::os::fd::AsFd;

use sgc_interpreter::Printed;

/// Room for the greatest width, or the greatest precision with a double's 309 digits.
const LONGEST_NUMBER: usize = 8192;

/// It may block, so it must run without the machine's lock. Output that cannot be written is lost.
pub fn print(pieces: &[Printed]) {
    // Its own descriptor spares it the lock of Rust's `stdout`, which a fork could find taken.
    let Ok(descriptor) = std::io::stdout().as_fd().try_clone_to_owned() else { return };
    let (mut output, mut buffer) = (BufWriter::new(File::from(descriptor)), [0_u8; LONGEST_NUMBER]);
    let _ = pieces.iter().try_for_each(|piece| {
        let start = buffer.as_mut_ptr().cast();
        let length = match piece {
            Printed::Text(text) => return output.write_all(text),
            // SAFETY: the interpreter builds each format itself, as one conversion of a `long long`.
            Printed::Integer(format, value) => unsafe {
                libc::snprintf(start, LONGEST_NUMBER, format.as_ptr(), *value)
            },
            // SAFETY: as above, of a double.
            Printed::Float(format, value) => unsafe { libc::snprintf(start, LONGEST_NUMBER, format.as_ptr(), *value) },
        };
        output.write_all(&buffer[..(length.max(0) as usize).min(LONGEST_NUMBER - 1)])
    });
}
