//! One error type for the driver's errors and Ruby's own, and its way into Ruby.

use std::any::Any;

use magnus::prelude::*;
use magnus::value::BoxValue;
use magnus::{Exception, Value};
use sgc_driver::{Kind, code};

use crate::host;
use crate::ruby::vm;

pub struct Error(pub sgc_driver::Error);

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// An exception or a jump that passes through Rust. The second field keeps the exception alive.
struct Passing(magnus::Error, #[allow(dead_code)] Option<BoxValue<Value>>);

// SAFETY: only the host makes one, and a wait returns it to the thread that waited. Helpers never see it.
unsafe impl Send for Passing {}

impl From<sgc_driver::Error> for Error {
    #[inline(always)]
    fn from(error: sgc_driver::Error) -> Self {
        Self(error)
    }
}

impl From<sgc_element::Misfit> for Error {
    #[cold]
    fn from(misfit: sgc_element::Misfit) -> Self {
        Self(misfit.into())
    }
}

impl From<magnus::Error> for Error {
    #[cold]
    fn from(error: magnus::Error) -> Self {
        let root = error.value().map(BoxValue::new);
        Self(sgc_driver::Error::new(Kind::Interrupted(Box::new(Passing(error, root))), ""))
    }
}

/// Returns early with an error of the given kind or driver code.
macro_rules! fail {
    (code::$code:ident, $($message:tt)+) => {
        return Err(sgc_driver::Error::driver(sgc_driver::code::$code, format!($($message)+)).into())
    };
    ($kind:ident, $($message:tt)+) => {
        return Err(sgc_driver::Error::new(sgc_driver::Kind::$kind, format!($($message)+)).into())
    };
}
pub(crate) use fail;

impl Error {
    #[cold]
    pub fn from_panic(panic: Box<dyn Any + Send>) -> Self {
        let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        sgc_driver::Error::driver(code::UNKNOWN, format!("internal error in sgc-cuda: {}", text.unwrap_or("panic")))
            .into()
    }

    /// Which class stands for which error is decided in Ruby, by `Internal::Errors`.
    pub fn into_ruby(self) -> magnus::Error {
        let (ruby, (kind, message)) = (vm(), self.0.into_parts());
        // Looked up late: a jump in transit lives in the interpreter, where any Ruby code would overwrite it.
        let errors = || host::internal().const_get::<_, Value>("Errors");
        let built: Result<Exception, _> = match kind {
            Kind::Interrupted(reason) => match reason.downcast::<Passing>() {
                Ok(passing) => return passing.0,
                Err(_) => return magnus::Error::new(ruby.exception_runtime_error(), "the wait was interrupted"),
            },
            Kind::Type => return magnus::Error::new(ruby.exception_type_error(), message),
            Kind::Argument => return magnus::Error::new(ruby.exception_arg_error(), message),
            Kind::Range => return magnus::Error::new(ruby.exception_range_error(), message),
            Kind::Index => return magnus::Error::new(ruby.exception_index_error(), message),
            Kind::Driver(code) if code::is_fault(code) && !crate::source::clear_fault(code) => {
                let kernels: Vec<_> =
                    sgc_driver::unfinished_kernels(host::runtime()).iter().map(ToString::to_string).collect();
                errors().and_then(|it| it.funcall("raise_fault", (code, message, kernels)))
            }
            Kind::Driver(code) => errors().and_then(|it| it.funcall("driver", (code, message))),
            Kind::Compile { code, log } => errors().and_then(|it| it.funcall("compile", (code, message, log))),
            Kind::Communication => errors().and_then(|it| it.funcall("communication", (message,))),
            Kind::FileFormat => errors().and_then(|it| it.funcall("file_format", (message,))),
            Kind::Io(number) => errors().and_then(|it| it.funcall("io", (number, message))),
            Kind::Timeout => errors().and_then(|it| it.funcall("timeout", (message,))),
            Kind::Fork => errors().and_then(|it| it.funcall("forked", (message,))),
            Kind::LibraryNotFound => errors().and_then(|it| it.funcall("library_not_found", (message,))),
        };
        built.map_or_else(|raised| raised, Into::into)
    }
}
