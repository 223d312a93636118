//! Lends the bytes of Strings and MemoryViews to copies, during which other threads run.
//!
//! Those threads may do anything to a String, and Ruby may swap the bytes of even a frozen one. So a copy never uses the
//! program's String: it uses one that Ruby code cannot see.

use std::cell::RefCell;
use std::ffi::CStr;
use std::mem::MaybeUninit;
use std::ops::Range;

use magnus::prelude::*;
use magnus::rb_sys::{AsRawValue, protect};
use magnus::{RString, Value, gc};
use rb_sys::VALUE;
use sgc_driver::Region;
use smallvec::SmallVec;

use super::Guarded;
use super::raw::{self, Name};
use crate::error::{Result, fail};
use crate::host::runtime;

/// Copying this much is cheaper than sharing it. It is also more than a String can hold inside its own object.
const SMALL: usize = 2048;

// `IO#write` lends its Strings with this. Every supported Ruby exports it, though no header declares it. Unlike a `dup`,
// it lets the String take its bytes back afterwards, so that its next change does not copy them all.
unsafe extern "C" {
    fn rb_str_tmp_frozen_acquire(string: VALUE) -> VALUE;
}

/// The objects on loan, each once for every loan. A Fiber may be dropped in mid-copy, so its stack cannot hold them.
static LENT: Guarded<RefCell<Vec<Value>>> = Guarded(RefCell::new(Vec::new()));

pub(super) fn mark(marker: &gc::Marker) {
    LENT.borrow().iter().for_each(|&object| marker.mark(object));
}

/// Keeps an object alive and in place.
struct Loan(Value);

impl Loan {
    fn new(object: Value) -> Self {
        LENT.borrow_mut().push(object);
        Self(object)
    }

    /// Of a String that `make` returns.
    fn of_string(make: impl FnOnce() -> VALUE) -> Result<(Self, RString)> {
        let loan = Self::new(raw::value(protect(make)?));
        let string = RString::from_value(loan.0).expect("Ruby made a String");
        Ok((loan, string))
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        let index = LENT.borrow().iter().position(|&lent| raw::same(lent, self.0));
        index.inspect(|&index| _ = LENT.borrow_mut().swap_remove(index));
    }
}

/// # Safety
/// The bytes must stay valid and in place until this returns.
unsafe fn lend<T>(address: *const u8, length: usize, borrower: impl FnOnce(&Region) -> Result<T>) -> Result<T> {
    // SAFETY: the caller vouches for the call, and freeing the region disables any copy of it that outlives the call.
    let region = unsafe { Region::lent(runtime(), address, length) };
    let result = borrower(&region);
    region.free()?;
    result
}

/// Passes bytes that Rust owns.
pub fn read_bytes<T>(bytes: &[u8], read: impl FnOnce(&Region) -> Result<T>) -> Result<T> {
    // SAFETY: the borrow outlasts the call.
    unsafe { lend(bytes.as_ptr(), bytes.len(), read) }
}

/// The bytes of a String, which must not be held across any Ruby call.
pub fn peek<T>(string: RString, read: impl FnOnce(&[u8]) -> T) -> T {
    // SAFETY: `read` gets no way to keep the slice, and its callers run no Ruby code in it.
    read(unsafe { string.as_slice() })
}

/// Passes the bytes that the String has now. If the program changes it meanwhile, Ruby copies them for the program.
pub fn read_string<T>(string: RString, read: impl FnOnce(&Region) -> Result<T>) -> Result<T> {
    if string.len() <= SMALL {
        let bytes = peek(string, SmallVec::<[u8; SMALL]>::from_slice);
        // SAFETY: `bytes` outlives the call, and is too small for helper threads to be given it.
        return unsafe { lend(bytes.as_ptr(), bytes.len(), read) };
    }
    let (object, is_frozen, owned_bytes) = (string.as_raw(), string.is_frozen(), !shares_bytes(string));
    // SAFETY: it is a String, and `protect` catches the error for a lack of memory.
    let (_loan, snapshot) = Loan::of_string(|| unsafe {
        if is_frozen {
            rb_sys::rb_obj_hide(rb_sys::rb_str_new_shared(object))
        } else {
            rb_str_tmp_frozen_acquire(object)
        }
    })?;
    let before = objects_made();
    // SAFETY: Ruby leaves alone the bytes that a live String shares, and nothing changes the snapshot.
    let result = unsafe { lend(peek(snapshot, <[u8]>::as_ptr), snapshot.len(), read) };
    // A `dup` shares the bytes and leaves no mark, so any new object counts as one. So does a jump that is in transit.
    if !is_frozen && owned_bytes && objects_made() == before && extent(string) == extent(snapshot) {
        take_back(string, snapshot);
    }
    result
}

/// Makes the String the owner of its bytes again. Ruby's own `rb_str_tmp_frozen_release` does nothing on 4.0.
fn take_back(string: RString, snapshot: RString) {
    // Ruby's private STR_BORROWED and STR_NOFREE: another String shares the snapshot, and a C library owns the bytes.
    const BORROWED: VALUE = rb_sys::ruby_fl_type::RUBY_FL_USER6 as VALUE;
    const NOT_RUBYS: VALUE = rb_sys::ruby_fl_type::RUBY_FL_USER18 as VALUE;
    // Those are their bits from 3.1 to 4.0. On a later Ruby the String's next change copies it, which is only slower.
    const ARE_FLAGS_KNOWN: bool = rb_sys::RUBY_API_VERSION_MAJOR * 100 + rb_sys::RUBY_API_VERSION_MINOR <= 400;
    if !ARE_FLAGS_KNOWN || flags(snapshot) & (BORROWED | NOT_RUBYS) != 0 {
        return;
    }
    let (object, hidden) = (string.as_raw(), snapshot.as_raw());
    // SAFETY: both are Strings, and only `string` shares the bytes that move. `protect` catches the error for one that is
    // frozen or locked by now, which comes before any change.
    _ = protect(|| unsafe {
        let encoding = rb_sys::rb_enc_get_index(object);
        rb_sys::rb_str_shared_replace(object, hidden);
        rb_sys::rb_enc_associate_index(object, encoding)
    });
}

fn extent(string: RString) -> Range<*const u8> {
    peek(string, <[u8]>::as_ptr_range)
}

fn objects_made() -> usize {
    static KEY: Name = Name::new(c"total_allocated_objects");
    // SAFETY: every supported Ruby has this key, so nothing is raised.
    unsafe { rb_sys::rb_gc_stat(KEY.symbol().as_raw()) as usize }
}

/// Replaces the String's contents with the `length` bytes that `write` produces.
///
/// Its memory is used again, unless other Strings share it. So it may be empty to other threads until this returns.
pub fn write_string(string: RString, length: usize, write: impl FnOnce(&Region) -> Result<()>) -> Result<()> {
    let (object, is_reused) = (string.as_raw(), string.len() <= SMALL || !shares_bytes(string));
    // SAFETY: both are Strings, and `protect` catches the errors for a frozen or locked one.
    let (_loan, target) = Loan::of_string(|| unsafe {
        let target = rb_sys::rb_obj_hide(rb_sys::rb_str_buf_new(0));
        rb_sys::rb_check_frozen(object);
        if is_reused {
            rb_sys::rb_str_modify(object);
            rb_sys::rb_str_shared_replace(target, object);
        }
        target
    })?;
    let (hidden, growth) = (target.as_raw(), length.saturating_sub(target.len()));
    // SAFETY: the target is a String of ours, which owns `length` bytes once it has grown; the loan keeps them in place.
    let written = unsafe {
        let grown = protect(|| (rb_sys::rb_str_modify_expand(hidden, growth as _), hidden).1);
        grown.map_err(Into::into).and_then(|_| lend(peek(target, <[u8]>::as_ptr), length, write))
    };
    if let Err(error) = written {
        let restore = || {
            if is_reused && string.is_empty() && !string.is_frozen() {
                // SAFETY: both are Strings, and `protect` catches the error for a locked one.
                _ = protect(|| unsafe { (rb_sys::rb_str_shared_replace(string.as_raw(), hidden), hidden).1 });
            }
            Ok(())
        };
        // Only `ensure` keeps a jump in transit safe from an error that is caught on the way.
        return raw::ensure(|| Err(error), restore).map(drop);
    }
    // SAFETY: the first `length` bytes are now written. Modifying forgets what Ruby knew of the old characters, and
    // `protect` catches the error for a String that has been frozen meanwhile.
    protect(|| unsafe {
        rb_sys::rb_enc_set_index(hidden, rb_sys::rb_ascii8bit_encindex());
        rb_sys::rb_str_set_len(hidden, length as _);
        rb_sys::rb_str_modify(hidden);
        rb_sys::rb_str_shared_replace(string.as_raw(), hidden);
        hidden
    })?;
    Ok(())
}

/// For a String too long to be embedded, in which the flag means something else.
fn shares_bytes(string: RString) -> bool {
    flags(string) & rb_sys::ruby_fl_type::RUBY_ELTS_SHARED as VALUE != 0
}

fn flags(string: RString) -> VALUE {
    // SAFETY: every object on Ruby's heap starts with its flags.
    unsafe { (*(string.as_raw() as *const rb_sys::RBasic)).flags }
}

pub fn has_memory_view(object: Value) -> bool {
    // Ruby looks for the exporter up to Object, and crashes on a class that is not below it.
    if !object.is_kind_of(super::vm().class_object()) {
        return false;
    }
    // SAFETY: it takes any object, and `protect` catches what the object's library raises.
    let available =
        || if unsafe { rb_sys::rb_memory_view_available_p(object.as_raw()) } { rb_sys::Qtrue } else { rb_sys::Qnil };
    protect(|| available() as _).is_ok_and(|answer| answer == rb_sys::Qtrue as rb_sys::VALUE)
}

/// Passes the object's memory, and its `pack` format and its shape if it has them.
pub fn read_memory_view<T>(
    object: Value,
    read: impl FnOnce(&Region, Option<String>, Option<Vec<i64>>) -> Result<T>,
) -> Result<T> {
    use rb_sys::ruby_memory_view_flags::{
        RUBY_MEMORY_VIEW_FORMAT, RUBY_MEMORY_VIEW_ROW_MAJOR, RUBY_MEMORY_VIEW_SIMPLE,
    };
    let _loan = Loan::new(object);
    let (mut view, mut got) = (MaybeUninit::<rb_sys::rb_memory_view_t>::zeroed(), false);
    // SAFETY: the view is used only after a successful `get`, and released once; its exporter vouches for its fields.
    unsafe {
        protect(|| {
            let requests =
                [RUBY_MEMORY_VIEW_ROW_MAJOR as i32 | RUBY_MEMORY_VIEW_FORMAT as i32, RUBY_MEMORY_VIEW_SIMPLE as i32];
            got =
                requests.into_iter().any(|flags| rb_sys::rb_memory_view_get(object.as_raw(), view.as_mut_ptr(), flags));
            object.as_raw()
        })?;
        if !got {
            fail!(Argument, "the object refused to give a contiguous MemoryView");
        }
        let view = view.assume_init_mut();
        let result = if view.strides.is_null() || rb_sys::rb_memory_view_is_row_major_contiguous(view) {
            let format = (!view.format.is_null()).then(|| CStr::from_ptr(view.format).to_string_lossy().into_owned());
            let shape = (!view.shape.is_null())
                .then(|| std::slice::from_raw_parts(view.shape.cast::<i64>(), view.ndim.max(0) as usize).to_vec());
            lend(view.data.cast(), view.byte_size.max(0) as usize, |region| read(region, format, shape))
        } else {
            Err(sgc_driver::Error::new(sgc_driver::Kind::Argument, "the MemoryView is not contiguous").into())
        };
        rb_sys::rb_memory_view_release(view);
        result
    }
}
