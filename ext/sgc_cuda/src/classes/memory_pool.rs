//! `CUMemoryPool`.

use std::cell::RefCell;
use std::rc::Rc;

use magnus::Value;
use magnus::prelude::*;
use sgc_driver::{Device, Pool};

use super::device::DeviceObj;
use crate::Namespaces;
use crate::convert::integer;
use crate::error::{Result, fail};
use crate::ruby::{Define, Obj, release_garbage, wrapped};

/// Arrays keep the pool itself alive, so destroying it only ends the program's use of it.
pub struct PoolHandle {
    pool: RefCell<Option<Rc<Pool>>>,
    device: &'static Device,
    is_default: bool,
}

wrapped!(PoolHandle, c"CUMemoryPool");

type PoolObj = Obj<PoolHandle>;

impl PoolHandle {
    fn wrap(pool: Rc<Pool>) -> PoolObj {
        Obj::new(Self { device: pool.device(), is_default: pool.is_default(), pool: RefCell::new(Some(pool)) })
    }

    pub fn get(&self) -> Result<Rc<Pool>> {
        match self.pool.borrow().clone() {
            Some(pool) => Ok(pool),
            None => fail!(code::INVALID_HANDLE, "the memory pool has been destroyed"),
        }
    }
}

fn create(device: DeviceObj, keep: Value) -> Result<Value> {
    let keep = if keep.is_nil() { None } else { Some(integer(keep, "keep")?) };
    let pool = PoolHandle::wrap(Pool::create(*device, keep)?);
    super::return_or_lend(pool.value(), || destroy(pool))
}

fn destroy(pool: PoolObj) -> Result<()> {
    crate::host::runtime().initialise()?;
    if pool.is_default {
        fail!(code::INVALID_VALUE, "cannot destroy a device's default memory pool");
    }
    drop(pool.pool.take());
    Ok(())
}

/// The pool, once the arrays that the GC has freed are back in it.
fn settled(pool: PoolObj) -> Result<Rc<Pool>> {
    release_garbage()?;
    pool.get()
}

pub fn init(namespaces: &Namespaces) -> Result<(), magnus::Error> {
    PoolObj::define_class(namespaces.cu)?
        .method(c"device", |pool: PoolObj| Ok(Obj::new(pool.device)))
        .method(c"destroy", destroy)
        .method(c"destroyed?", |pool: PoolObj| Ok(pool.pool.borrow().is_none()))
        .private_function(c"native_default", |device: DeviceObj| Ok(PoolHandle::wrap(Pool::default_of(*device)?)))
        .private_function(c"native_create", create)
        .private(c"native_default?", |pool: PoolObj| Ok(pool.is_default))
        .private(c"native_stats", |pool: PoolObj| Ok(settled(pool)?.statistics()?.to_vec()))
        .private(c"native_trim", |pool: PoolObj, keep: Value| Ok(settled(pool)?.trim(integer(keep, "keep")?)?));
    Ok(())
}
