//! A `Buffer` as a MemoryView, through which other gems use its elements where they are.

use std::ffi::{CStr, c_int};

use magnus::Value;
use magnus::rb_sys::{AsRawValue, FromRawValue};
use rb_sys::{VALUE, rb_memory_view_entry_t, rb_memory_view_t};
use sgc_driver::HostLoan;
use sgc_element::Scalar;

use super::place::{Elements, classes};
use crate::Namespaces;
use crate::convert::FromRuby;
use crate::ruby::{bury, call};

static ENTRY: rb_memory_view_entry_t =
    rb_memory_view_entry_t { get_func: Some(get), release_func: Some(release), available_p_func: Some(is_available) };

/// What a view points to.
struct Exported {
    shape: rb_sys::ssize_t,
    stride: rb_sys::ssize_t,
    _loan: HostLoan,
}

// SAFETY: it is made and dropped under the GVL. Another Ractor's GC only moves its box.
unsafe impl Send for Exported {}

/// Its directive for `pack`, which has none for 16-bit floats.
fn format(scalar: Scalar) -> Option<&'static CStr> {
    Some(match scalar {
        Scalar::Int8 => c"c",
        Scalar::UInt8 | Scalar::Bool => c"C",
        Scalar::Int16 => c"s",
        Scalar::UInt16 => c"S",
        Scalar::Int32 => c"l",
        Scalar::UInt32 => c"L",
        Scalar::Int64 => c"q",
        Scalar::UInt64 => c"Q",
        Scalar::Float => c"f",
        Scalar::Double => c"d",
        Scalar::Half | Scalar::BFloat16 => return None,
    })
}

fn exportable(object: VALUE) -> Option<(Elements, &'static CStr)> {
    // SAFETY: Ruby passes a live object.
    let buffer = <Elements>::from_ruby(unsafe { Value::from_raw(object) }).ok()?;
    Some((buffer, format(buffer.element.scalar).filter(|_| buffer.place.region.can_lend_on_host())?))
}

unsafe extern "C" fn is_available(object: VALUE) -> bool {
    exportable(object).is_some()
}

/// One contiguous, writable dimension meets every request.
unsafe extern "C" fn get(object: VALUE, view: *mut rb_memory_view_t, _flags: c_int) -> bool {
    let Some((buffer, format)) = exportable(object) else { return false };
    call(|| {
        let (region, stride) = (&buffer.place.region, buffer.element.width() as _);
        let exported =
            Box::into_raw(Box::new(Exported { _loan: region.lend_on_host()?, shape: buffer.len() as _, stride }));
        // SAFETY: Ruby passes room for a view, and the box and the loan last until `release`.
        unsafe {
            rb_sys::rb_memory_view_init_as_byte_array(
                view,
                object,
                region.address() as _,
                region.remaining() as _,
                false,
            );
            ((*view).format, (*view).item_size) = (format.as_ptr(), stride);
            ((*view).shape, (*view).strides) = (&raw const (*exported).shape, &raw const (*exported).stride);
            (*view).private_data = exported.cast();
        }
        Ok(())
    });
    true
}

/// A view's holder may call it during a sweep.
unsafe extern "C" fn release(_: VALUE, view: *mut rb_memory_view_t) -> bool {
    // SAFETY: Ruby releases a view once, and `get` left this box in it.
    bury(unsafe { Box::from_raw((*view).private_data.cast::<Exported>()) });
    true
}

pub fn init(_: &Namespaces) -> Result<(), magnus::Error> {
    // SAFETY: it is a class, and the entry lasts for ever.
    unsafe { rb_sys::rb_memory_view_register(classes().buffer.as_raw(), &ENTRY) };
    Ok(())
}
