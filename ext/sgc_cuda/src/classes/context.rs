//! `CUContext`.

use std::cell::RefCell;
use std::rc::Rc;

use magnus::prelude::*;
use magnus::{Symbol, Value};
use sgc_driver::{Context, Origin, peer, reclaim, synchronize};

use super::device::DeviceObj;
use crate::convert::{Described, Timeout};
use crate::error::Result;
use crate::ruby::{Define, Guarded, Obj, raw, vm, wrapped};
use crate::{Namespaces, host, scope};

pub type ContextObj = Obj<Rc<Context>>;

wrapped!(Rc<Context>, c"CUContext");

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

fn with(context: ContextObj) -> Result<Value> {
    scope::with(context.value(), context, None, None, false)
}

fn create(device: DeviceObj, flags: u32) -> Result<Value> {
    let context = Obj::new(reclaim::retrying(&device, || Context::create(*device, flags))?);
    if vm().block_given() {
        super::use_and_release(|| with(context), || destroy(context))
    } else {
        scope::push(context).map(|()| context.value())
    }
}

fn destroy(context: ContextObj) -> Result<()> {
    context.check_destroyable()?;
    scope::pop_if_on_top(&context)?;
    Ok(context.destroy()?)
}

fn set_limit(context: ContextObj, limit: u32, name: String, value: usize) -> Result<()> {
    Ok(context.live_home()?.set_limit(limit, name, value)?)
}

pub fn init(namespaces: &Namespaces) -> Result<(), magnus::Error> {
    ContextObj::define_class(namespaces.cu)?
        .function(c"current", scope::current)
        .function(c"current=", |context: Option<ContextObj>| scope::replace_top(context, None, None))
        .function(c"pop_current", scope::pop)
        .function(c"limit", |name: Value| limit_code(name).and_then(|code| limit(&*scope::context()?, code, name)))
        .method(c"limit", |context: ContextObj, name: Value| limit(context.live_home()?, limit_code(name)?, name))
        .method(c"push_current", |context: ContextObj| scope::push(context).map(|()| context))
        .method(c"destroy", destroy)
        .method(c"detach", |context: ContextObj| if context.detach()? { destroy(context) } else { Ok(()) })
        .method(c"destroyed?", |context: ContextObj| Ok(context.is_destroyed()))
        .method(c"primary?", |context: ContextObj| Ok(context.origin() == Origin::Primary))
        .method(c"partition?", |context: ContextObj| Ok(context.origin() == Origin::Partition))
        .method(c"multiprocessor_count", |context: ContextObj| Ok(context.multiprocessors()?))
        .method(c"api_version", |context: ContextObj| Ok(context.api_version()?))
        .method(c"device", |context: ContextObj| Ok(context.check().map(|()| Obj::new(context.device()))?))
        .method(c"with", with)
        .private_function(c"native_create", create)
        .private_function(c"native_stack", scope::contexts)
        .private_function(c"native_required", scope::required)
        .private_function(c"native_synchronize", |timeout: Timeout| Ok(synchronize(&scope::selected()?, timeout.0)?))
        .private(c"native_synchronize", |context: ContextObj, timeout: Timeout| Ok(synchronize(&context, timeout.0)?))
        .private(c"native_serial", |context: ContextObj| Ok(context.serial()))
        .private(c"native_ordinal", |context: ContextObj| Ok(context.device().ordinal()))
        .private(c"native_foreign?", |context: ContextObj| Ok(context.origin() == Origin::Foreign))
        .private(c"native_attach", |context: ContextObj| Ok(context.attach()?))
        .private(c"native_flags", |context: ContextObj| Ok(context.live_home()?.flags()?))
        .private(c"native_set_limit", set_limit)
        .private(c"native_cache_config", |context: ContextObj| Ok(context.live_home()?.cache_config()?))
        .private(c"native_set_cache_config", |context: ContextObj, config: u32| {
            Ok(context.live_home()?.set_cache_config(config)?)
        })
        .private(c"native_enable_peer_access", |context: ContextObj, other: ContextObj, flags: u32| {
            Ok(peer::enable(context.live_home()?, other.live_home()?, flags)?)
        })
        .private(c"native_disable_peer_access", |it: ContextObj, other: ContextObj| {
            Ok(peer::disable(it.live_home()?, other.live_home()?)?)
        });
    Ok(())
}
