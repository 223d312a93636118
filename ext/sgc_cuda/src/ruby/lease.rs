//! Lends the bytes of Strings and MemoryViews to copies, during which other threads run.

use std::cell::{Cell, RefCell};
use std::ffi::CStr;
use std::mem::MaybeUninit;

use magnus::prelude::*;
use magnus::rb_sys::{AsRawValue, protect};
use magnus::{RString, Value, gc};
use sgc_driver::Region;
use smallvec::SmallVec;

use super::{Guarded, raw};
use crate::error::{Result, fail};
use crate::host::runtime;

/// Copying this much is cheaper than locking it.
const SMALL: usize = 2048;
const HUGE_PAGE: usize = 2 << 20;

/// The objects on loan, each once for every loan. A Fiber may be dropped in mid-copy, so its stack cannot hold them.
static LENT: Guarded<RefCell<Vec<Value>>> = Guarded(RefCell::new(Vec::new()));

pub(super) fn mark(marker: &gc::Marker) {
    LENT.borrow().iter().for_each(|&object| marker.mark(object));
}

/// Keeps an object alive and in place, and a String unchanged. Several readers share one lock.
struct Loan(Value);

impl Loan {
    fn new(object: Value) -> Result<Self> {
        Self::switch_lock(object, rb_sys::rb_str_locktmp)?;
        LENT.borrow_mut().push(object);
        Ok(Self(object))
    }

    fn switch_lock(object: Value, switch: unsafe extern "C" fn(rb_sys::VALUE) -> rb_sys::VALUE) -> Result<()> {
        let needed = RString::from_value(object).is_some() && !object.is_frozen();
        if needed && !LENT.borrow().iter().any(|&lent| raw::same(lent, object)) {
            // SAFETY: it is a String, and `protect` catches the error for one that Ruby itself has locked.
            protect(|| unsafe { switch(object.as_raw()) })?;
        }
        Ok(())
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        let index = LENT.borrow().iter().position(|&lent| raw::same(lent, self.0));
        index.inspect(|&index| _ = LENT.borrow_mut().swap_remove(index));
        _ = Self::switch_lock(self.0, rb_sys::rb_str_unlocktmp);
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

/// The bytes of a String, which must not be held across any Ruby call.
pub fn peek<T>(string: RString, read: impl FnOnce(&[u8]) -> T) -> T {
    // SAFETY: `read` gets no way to keep the slice, and its callers run no Ruby code in it.
    read(unsafe { string.as_slice() })
}

pub fn read_string<T>(string: RString, read: impl FnOnce(&Region) -> Result<T>) -> Result<T> {
    if string.len() <= SMALL {
        let bytes = peek(string, SmallVec::<[u8; SMALL]>::from_slice);
        // SAFETY: `bytes` outlives the call, and is too small for helper threads to be given it.
        return unsafe { lend(bytes.as_ptr(), bytes.len(), read) };
    }
    let _loan = Loan::new(string.as_value())?;
    // SAFETY: the loan keeps the bytes as they are.
    unsafe { lend(peek(string, <[u8]>::as_ptr), string.len(), read) }
}

/// Replaces the String's contents with the `length` bytes that `write` produces.
pub fn write_string(string: RString, length: usize, write: impl FnOnce(&Region) -> Result<()>) -> Result<()> {
    let (object, growth) = (string.as_raw(), length.saturating_sub(string.len()));
    // SAFETY: it is a String, and `protect` catches the errors for a frozen, locked or impossibly large one.
    protect(|| unsafe {
        if growth > 0 {
            rb_sys::rb_str_modify_expand(object, growth as _)
        } else {
            rb_sys::rb_str_modify(object)
        };
        object
    })?;
    let loan = Loan::new(string.as_value())?;
    let address = peek(string, <[u8]>::as_ptr);
    let huge_pages = (growth >= 4 * HUGE_PAGE).then(|| HugePages::advise(address, length));
    // SAFETY: the String owns at least `length` bytes, and the loan keeps them in place.
    let written = unsafe { lend(address, length, write) };
    drop((loan, huge_pages));
    written?;
    // SAFETY: the first `length` bytes are now written. Modifying forgets what Ruby knew of the old characters.
    protect(|| unsafe {
        rb_sys::rb_enc_set_index(object, rb_sys::rb_ascii8bit_encindex());
        rb_sys::rb_str_set_len(object, length as _);
        rb_sys::rb_str_modify(object);
        object
    })?;
    Ok(())
}

/// Faulting in a new String 4 KiB at a time is slower than the copy itself. Ruby turns transparent huge pages off for
/// its process, so they are allowed again while such a copy runs.
struct HugePages;

/// The copies under way, and whether the first of them found huge pages turned off.
static HUGE_PAGE_USERS: Guarded<Cell<(usize, bool)>> = Guarded(Cell::new((0, false)));

impl HugePages {
    fn advise(address: *const u8, length: usize) -> Self {
        let (users, mut were_off) = HUGE_PAGE_USERS.get();
        let start = (address as usize).next_multiple_of(HUGE_PAGE);
        // SAFETY: neither call changes any memory's contents, and the advised pages are within the String.
        unsafe {
            if users == 0 {
                were_off = libc::prctl(libc::PR_GET_THP_DISABLE, 0, 0, 0, 0) == 1
                    && libc::prctl(libc::PR_SET_THP_DISABLE, 0, 0, 0, 0) == 0;
            }
            libc::madvise(start as _, (address as usize + length - start) / HUGE_PAGE * HUGE_PAGE, libc::MADV_HUGEPAGE);
        }
        HUGE_PAGE_USERS.set((users + 1, were_off));
        Self
    }
}

impl Drop for HugePages {
    fn drop(&mut self) {
        let (users, were_off) = HUGE_PAGE_USERS.get();
        HUGE_PAGE_USERS.set((users - 1, were_off));
        if users == 1 && were_off {
            // SAFETY: it only sets a flag of the process.
            unsafe { libc::prctl(libc::PR_SET_THP_DISABLE, 1, 0, 0, 0) };
        }
    }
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

/// Passes the object's memory, and its `pack` format if it has one.
pub fn read_memory_view<T>(object: Value, read: impl FnOnce(&Region, Option<String>) -> Result<T>) -> Result<T> {
    use rb_sys::ruby_memory_view_flags::{
        RUBY_MEMORY_VIEW_FORMAT, RUBY_MEMORY_VIEW_ROW_MAJOR, RUBY_MEMORY_VIEW_SIMPLE,
    };
    let _loan = Loan::new(object)?;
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
            lend(view.data.cast(), view.byte_size.max(0) as usize, |region| read(region, format))
        } else {
            Err(sgc_driver::Error::new(sgc_driver::Kind::Argument, "the MemoryView is not contiguous").into())
        };
        rb_sys::rb_memory_view_release(view);
        result
    }
}
