//! `CUContext`.

use std::cell::RefCell;
use std::rc::Rc;

use magnus::prelude::*;
use magnus::{Symbol, Value};
use sgc_driver::{Context, Origin};

use super::device::DeviceObj;
use crate::convert::{Described, FromRuby, Timeout};
use crate::error::Result;
use crate::ruby::{Define, Guarded, Obj, raw, release_garbage, vm, wrapped};
use crate::{Namespaces, host, scope};

pub type ContextObj = Obj<Rc<Context>>;

wrapped!(Rc<Context>, c"CUContext");

/// A context, or nil for the current one.
pub struct OrCurrent(pub Rc<Context>);

impl FromRuby for OrCurrent {
    #[inline(always)]
    fn from_ruby(value: Value) -> Result<Self> {
        if value.is_nil() {
            scope::context().map(Self)
        } else {
            ContextObj::from_ruby(value).map(|it| Self((*it).clone()))
        }
    }
}

/// The limits' symbols that Ruby has translated so far. There are few, and each is pinned for good.
static LIMIT_CODES: Guarded<RefCell<Vec<(Value, u32)>>> = Guarded(RefCell::new(Vec::new()));

#[inline(always)]
fn limit_code(name: Value) -> Result<u32> {
    let known = LIMIT_CODES.borrow().iter().find(|(symbol, _)| raw::same(*symbol, name)).map(|&(_, code)| code);
    known.map_or_else(|| translate_limit(name), Ok)
}

#[cold]
fn translate_limit(name: Value) -> Result<u32> {
    let code = host::internal().funcall("limit_code", (name,))?;
    if Symbol::from_value(name).is_some() {
        vm().gc_register_mark_object(name);
        LIMIT_CODES.borrow_mut().push((name, code));
    }
    Ok(code)
}

#[inline(always)]
fn limit(context: &Context, code: u32, name: Value) -> Result<usize> {
    Ok(context.limit(code, &Described(name))?)
}

fn destroy(context: ContextObj) -> Result<()> {
    context.check_destroyable()?;
    scope::pop_if_on_top(&context)?;
    Ok(context.destroy()?)
}

fn set_limit(context: OrCurrent, limit: u32, name: String, value: usize) -> Result<()> {
    Ok(context.0.set_limit(limit, name, value)?)
}

pub fn init(namespaces: &Namespaces) -> Result<(), magnus::Error> {
    ContextObj::define_class(namespaces.cu)?
        .function(c"current", scope::current)
        .function(c"current=", |context: Option<ContextObj>| scope::replace_top(context, None, None))
        .function(c"pop_current", scope::pop)
        .function(c"limit", |name: Value| limit_code(name).and_then(|code| limit(&*scope::context()?, code, name)))
        .method(c"limit", |context: ContextObj, name: Value| limit(&context, limit_code(name)?, name))
        .method(c"push_current", |context: ContextObj| scope::push(context).map(|()| context))
        .method(c"destroy", destroy)
        .method(c"detach", |context: ContextObj| if context.detach()? { destroy(context) } else { Ok(()) })
        .method(c"destroyed?", |context: ContextObj| Ok(context.is_destroyed()))
        .method(c"primary?", |context: ContextObj| Ok(context.origin() == Origin::Primary))
        .method(c"api_version", |context: ContextObj| Ok(context.api_version()?))
        .method(c"device", |context: ContextObj| Ok(context.check().map(|()| Obj::new(context.device()))?));
    namespaces
        .native
        .function(c"context_create", |device: DeviceObj, flags: u32| Ok(Obj::new(Context::create(*device, flags)?)))
        .function(c"context_required", || scope::context().and_then(|_| scope::current()))
        .function(c"context_facts", |it: ContextObj| {
            Ok((it.serial(), it.device().ordinal(), it.origin() == Origin::Foreign))
        })
        .function(c"context_attach", |context: ContextObj| Ok(context.attach()?))
        .function(c"context_flags", |context: ContextObj| Ok(context.flags()?))
        .function(c"set_limit", set_limit)
        .function(c"cache_config", |context: ContextObj| Ok(context.cache_config()?))
        .function(c"set_cache_config", |context: ContextObj, config: u32| Ok(context.set_cache_config(config)?))
        .function(c"context_synchronize", |context: OrCurrent, timeout: Timeout| {
            Ok(context.0.synchronize(timeout.0)?)
        })
        .function(c"enable_peer_access", |it: ContextObj, peer: ContextObj, flags: u32| {
            Ok(it.enable_peer_access(&peer, flags)?)
        })
        .function(c"disable_peer_access", |context: ContextObj, peer: ContextObj| {
            Ok(context.disable_peer_access(&peer)?)
        })
        .function(c"mem_info", |context: OrCurrent| {
            release_garbage();
            Ok(context.0.memory_info()?)
        });
    Ok(())
}
