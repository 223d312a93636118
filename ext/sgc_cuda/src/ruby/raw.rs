//! Safe forms of the C calls that magnus lacks, or that it guards too expensively for a hot path.

use std::cell::Cell;
use std::ffi::{CStr, c_int, c_void};
use std::time::Duration;

use magnus::rb_sys::{AsRawValue, FromRawValue, protect};
use magnus::{IntoValue, RArray, RHash, RStruct, Value};
use rb_sys::{ID, VALUE};

use super::{Guarded, method};
use crate::error::Result;

/// The caller got `raw` from Ruby and has kept it reachable.
#[inline(always)]
pub(super) fn value(raw: VALUE) -> Value {
    // SAFETY: see above.
    unsafe { Value::from_raw(raw) }
}

#[inline(always)]
pub fn nil() -> Value {
    value(rb_sys::Qnil as VALUE)
}

#[inline(always)]
pub fn boolean(is_true: bool) -> Value {
    value(if is_true { rb_sys::Qtrue } else { rb_sys::Qfalse } as VALUE)
}

#[inline(always)]
pub fn same(a: Value, b: Value) -> bool {
    a.as_raw() == b.as_raw()
}

#[inline(always)]
pub fn fixnum(number: Value) -> Option<i64> {
    (number.as_raw() & 1 == 1).then_some(number.as_raw() as i64 >> 1)
}

/// A Float that is no object, as nearly all are. Ruby rotates its bits left by three to make room for the tag.
#[inline(always)]
pub fn flonum(number: Value) -> Option<f64> {
    const ZERO: u64 = 0x8000_0000_0000_0002;
    match number.as_raw() {
        ZERO => Some(0.0),
        bits if bits & 3 == 2 => Some(f64::from_bits(((2 - (bits >> 63)) | (bits & !3)).rotate_right(3))),
        _ => None,
    }
}

/// A name that is interned on first use, and then never collected.
pub struct Name(&'static CStr, Guarded<Cell<(ID, VALUE)>>);

impl Name {
    pub const fn new(name: &'static CStr) -> Self {
        Self(name, Guarded(Cell::new((0, 0))))
    }

    #[inline(always)]
    fn interned(&self) -> (ID, VALUE) {
        if self.1.get().0 == 0 {
            self.intern();
        }
        self.1.get()
    }

    #[cold]
    fn intern(&self) {
        // SAFETY: the name is a C string. Interning makes the symbol immortal, and registering it pins it.
        unsafe {
            let id = rb_sys::rb_intern(self.0.as_ptr());
            rb_sys::rb_gc_register_mark_object(rb_sys::rb_id2sym(id));
            self.1.set((id, rb_sys::rb_id2sym(id)));
        }
    }

    #[inline(always)]
    pub fn symbol(&self) -> Value {
        value(self.interned().1)
    }

    #[inline(always)]
    pub fn is(&self, other: Value) -> bool {
        same(self.symbol(), other)
    }

    pub fn text(&self) -> &'static str {
        self.0.to_str().unwrap_or_default()
    }

    /// The instance variable of this name. One without an `@` is hidden from Ruby code.
    #[inline]
    pub fn get(&self, object: Value) -> Value {
        // SAFETY: it takes any object and does not raise.
        value(unsafe { rb_sys::rb_attr_get(object.as_raw(), self.interned().0) })
    }

    pub fn set(&self, object: Value, to: Value) -> Result<()> {
        // SAFETY: it takes any objects, and `protect` catches the error for a frozen one.
        protect(|| unsafe { rb_sys::rb_ivar_set(object.as_raw(), self.interned().0, to.as_raw()) })?;
        Ok(())
    }
}

/// The elements. `read` must run no Ruby code.
#[inline(always)]
pub fn peek_array<T>(array: RArray, read: impl FnOnce(&[Value]) -> T) -> T {
    // SAFETY: `read` gets no way to keep the slice, and its callers run no Ruby code in it.
    read(unsafe { array.as_slice() })
}

/// A copy of the elements, which stays as it is whatever Ruby code `read` runs.
#[inline(always)]
pub fn with_elements<T>(array: RArray, read: impl FnOnce(&[Value]) -> T) -> T {
    // The GC scans the machine stack, so both kinds of copy keep their values alive.
    let (mut few, mut many) = ([nil(); 16], array);
    let values = match few.get_mut(..array.len()) {
        Some(slots) => {
            peek_array(array, |values| slots.iter_mut().zip(values).for_each(|(slot, &value)| *slot = value));
            &*slots
        }
        // SAFETY: the new Array is hidden, so nothing changes it.
        None => unsafe {
            many = peek_array(array, |values| super::vm().ary_new_from_values(values));
            rb_sys::rb_obj_hide(many.as_raw());
            many.as_slice()
        },
    };
    let result = read(values);
    std::hint::black_box(many.as_raw());
    result
}

/// `visit` must not panic or run Ruby code.
#[inline(always)]
pub fn each_pair<F: FnMut(Value, Value)>(hash: RHash, mut visit: F) {
    unsafe extern "C" fn pair<F: FnMut(Value, Value)>(key: VALUE, to: VALUE, visit: VALUE) -> c_int {
        // SAFETY: it is the address that `each_pair` passed, whose frame is alive.
        unsafe { (*(visit as *mut F))(value(key), value(to)) };
        0
    }
    // `rb_hash_foreach` guards against changes, which costs a fiftieth of a launch. Every supported Ruby exports the loop
    // inside it, though no header declares it.
    unsafe extern "C" {
        fn rb_hash_stlike_foreach(
            hash: VALUE,
            pair: unsafe extern "C" fn(VALUE, VALUE, VALUE) -> c_int,
            data: VALUE,
        ) -> c_int;
    }
    // SAFETY: it is a Hash, and the callback neither raises nor changes it.
    unsafe { rb_hash_stlike_foreach(hash.as_raw(), pair::<F>, (&raw mut visit) as VALUE) };
}

/// Ruby's `ensure`, with no moment between the two parts at which an interrupt could arrive.
pub fn ensure(body: impl FnOnce() -> Result<Value>, clean_up: impl FnOnce() -> Result<()>) -> Result<Value> {
    unsafe extern "C" fn run<F: FnOnce() -> Result<R>, R: IntoValue>(part: VALUE) -> VALUE {
        // SAFETY: it is the address that `both` passed, whose frame is alive.
        method::call(|| unsafe { (*(part as *mut Option<F>)).take() }.expect("Ruby runs each part once")())
    }
    fn both<B: FnOnce() -> Result<Value>, C: FnOnce() -> Result<()>>(body: B, clean_up: C) -> Result<Value> {
        let (mut body, mut clean_up) = (Some(body), Some(clean_up));
        let (body, clean_up) = ((&raw mut body) as VALUE, (&raw mut clean_up) as VALUE);
        // SAFETY: each callback gets the part of its own type, and `protect` catches what either raises.
        Ok(value(protect(|| unsafe { rb_sys::rb_ensure(Some(run::<B, Value>), body, Some(run::<C, ()>), clean_up) })?))
    }
    both(body, clean_up)
}

/// An element, or nil past the end: converting one element may run code that shortens the Array.
#[inline(always)]
pub fn element(array: RArray, index: usize) -> Value {
    peek_array(array, |values| values.get(index).copied().unwrap_or_else(nil))
}

/// Each is read when it is asked for.
#[inline(always)]
pub fn members(of: RStruct) -> impl Iterator<Item = Value> {
    // SAFETY: it is a Struct, whose size never changes, and with an index in range nothing raises.
    (0..of.size()).map(move |index| value(unsafe { rb_sys::rb_struct_aref(of.as_raw(), (index as VALUE) << 1 | 1) }))
}

pub fn array_with_room(capacity: u64) -> Result<Value> {
    // SAFETY: it takes any size, and `protect` catches the error for one too large.
    Ok(value(protect(|| unsafe { rb_sys::rb_ary_new_capa(capacity as _) })?))
}

/// Appends values that may have just been allocated, a batch at a time.
#[inline(always)]
pub fn extend(array: RArray, mut values: impl Iterator<Item = Value>) -> Result<()> {
    protect(|| {
        // The GC scans the machine stack, so the batch keeps its values alive.
        let mut batch = [rb_sys::Qnil as VALUE; 128];
        loop {
            let count = batch.iter_mut().zip(&mut values).map(|(slot, value)| *slot = value.as_raw()).count();
            // SAFETY: the first `count` slots are live values, and `protect` catches any error.
            unsafe { rb_sys::rb_ary_cat(array.as_raw(), batch.as_ptr(), count as _) };
            if count < batch.len() {
                return array.as_raw();
            }
        }
    })?;
    Ok(())
}

#[inline(always)]
pub fn float(number: f64) -> Value {
    // SAFETY: it takes any double.
    value(unsafe { rb_sys::rb_float_new(number) })
}

#[inline(always)]
pub fn integer(number: i128) -> Value {
    match i64::try_from(number) {
        Ok(small) if (small << 1) >> 1 == small => value((small << 1 | 1) as VALUE),
        // SAFETY: they take any integer.
        Ok(signed) => value(unsafe { rb_sys::rb_ll2inum(signed) }),
        // SAFETY: as above.
        Err(_) => value(unsafe { rb_sys::rb_ull2inum(number as u64) }),
    }
}

#[inline(always)]
pub fn current_fiber() -> Value {
    // SAFETY: it has no preconditions.
    value(unsafe { rb_sys::rb_fiber_current() })
}

pub fn current_thread() -> Value {
    // SAFETY: it has no preconditions.
    value(unsafe { rb_sys::rb_thread_current() })
}

#[inline(always)]
pub fn keywords_given() -> bool {
    // SAFETY: it has no preconditions.
    unsafe { rb_sys::rb_keyword_given_p() != 0 }
}

fn scheduler() -> Option<VALUE> {
    // SAFETY: it has no preconditions.
    Some(unsafe { rb_sys::rb_fiber_scheduler_current() }).filter(|&it| it != rb_sys::Qnil as VALUE)
}

pub fn is_alone() -> bool {
    // SAFETY: it has no preconditions.
    scheduler().is_none() && unsafe { rb_sys::rb_thread_alone() } != 0
}

/// Lets other Fibers or Threads run, and takes interrupts. With no duration it gives way only if its time is up.
pub fn sleep(duration: Duration) -> Result<()> {
    // The system overshoots any sleep by more than this, so a shorter one only gives way to threads that are ready.
    const SHORTEST: Duration = Duration::from_micros(30);
    // That keeps the core, which a helper may need.
    let keeps_core = duration < SHORTEST && !sgc_driver::jobs_in_flight();
    // SAFETY: they take any duration, and `protect` catches what an interrupt raises.
    protect(|| unsafe {
        match scheduler() {
            Some(it) => _ = rb_sys::rb_fiber_scheduler_kernel_sleep(it, rb_sys::rb_float_new(duration.as_secs_f64())),
            None if duration.is_zero() => rb_sys::rb_thread_check_ints(),
            None if keeps_core => rb_sys::rb_thread_schedule(),
            None => rb_sys::rb_thread_wait_for(rb_sys::timeval { tv_sec: 0, tv_usec: duration.subsec_micros().into() }),
        }
        rb_sys::Qnil as VALUE
    })?;
    Ok(())
}

/// Lets other threads run for a moment, and takes no interrupt. False if it had to keep the GVL, because an interrupt is
/// pending; the tick that ends a time slice is one.
pub fn nap() -> bool {
    unsafe extern "C" fn rest(_: *mut c_void) -> *mut c_void {
        std::thread::sleep(Duration::from_micros(200));
        std::ptr::dangling_mut()
    }
    let nothing = std::ptr::null_mut();
    // SAFETY: the callback touches nothing. With an interrupt pending Ruby does not call it, and answers null.
    unsafe {
        let has_rested = !rb_sys::rb_thread_call_without_gvl2(Some(rest), nothing, None, nothing).is_null();
        if !has_rested {
            rest(nothing);
        }
        has_rested
    }
}
