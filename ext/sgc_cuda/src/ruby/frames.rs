//! Finds the program's own line on Ruby's stack, without making any Ruby object.

use std::cell::OnceCell;

use magnus::RString;
use rb_sys::VALUE;

use super::{Guarded, raw};

/// Most calls come straight from the program, and each frame that is read takes time.
const FEW: usize = 4;
const MOST: usize = 128;

/// The gem's own folder, whose frames are passed over.
pub static LIBRARY: Guarded<OnceCell<Vec<u8>>> = Guarded(OnceCell::new());

/// As "file:line".
pub fn calling_line() -> Option<Vec<u8>> {
    among_first::<FEW>().or_else(among_first::<MOST>)
}

fn among_first<const COUNT: usize>() -> Option<Vec<u8>> {
    let (mut frames, mut lines) = ([0; COUNT], [0; COUNT]);
    // SAFETY: Ruby writes at most this many of each.
    let count = unsafe { rb_sys::rb_profile_frames(0, COUNT as i32, frames.as_mut_ptr(), lines.as_mut_ptr()) };
    frames.into_iter().zip(lines).take(count as usize).find_map(|(frame, line)| {
        // SAFETY: the frame is on the stack, and keeps its paths alive. A native method has no path.
        unsafe {
            let (path, real_path) =
                (bytes(rb_sys::rb_profile_frame_path(frame))?, rb_sys::rb_profile_frame_absolute_path(frame));
            let is_ours = bytes(real_path).zip(LIBRARY.get()).is_some_and(|(real, library)| real.starts_with(library));
            (!is_ours && !path.starts_with(b"<internal:")).then(|| [path, format!(":{line}").as_bytes()].concat())
        }
    })
}

/// # Safety
/// The String must stay alive and unchanged while its bytes are used.
unsafe fn bytes<'a>(value: VALUE) -> Option<&'a [u8]> {
    // SAFETY: the caller vouches for it.
    RString::from_value(raw::value(value))
        .map(|it| unsafe { std::slice::from_raw_parts(it.as_slice().as_ptr(), it.len()) })
}
