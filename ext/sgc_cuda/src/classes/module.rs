//! `CUModule`.

use std::cell::RefCell;

use magnus::{RClass, RString};
use sgc_driver::Module;

use super::arguments::Kernel;
use super::place::Place;
use super::program::ProgramObj;
use crate::error::{Result, fail};
use crate::ruby::{Define, Obj, lease, wrapped};
use crate::{Namespaces, scope};

/// `CUModule.new` makes an empty one. Loading again replaces the module, which its functions keep alive.
#[derive(Default)]
pub struct ModuleSlot(RefCell<Option<Module>>);

wrapped!(ModuleSlot, c"CUModule");

type ModuleObj = Obj<ModuleSlot>;

impl ModuleSlot {
    fn loaded(&self) -> Result<Module> {
        match self.0.borrow().clone() {
            Some(module) => Ok(module),
            None => fail!(code::INVALID_HANDLE, "nothing has been loaded into this module"),
        }
    }
}

fn load(slot: ModuleObj, image: RString) -> Result<ModuleObj> {
    let module = Module::load(&scope::context()?, lease::peek(image, <[u8]>::to_vec))?;
    slot.0.replace(Some(module));
    Ok(slot)
}

fn load_program(slot: ModuleObj, program: ProgramObj) -> Result<ModuleObj> {
    let module = Module::load_program(&scope::context()?, &program)?;
    slot.0.replace(Some(module));
    Ok(slot)
}

fn unload(slot: ModuleObj) -> Result<ModuleObj> {
    slot.loaded().map_or(Ok(()), |module| module.unload())?;
    Ok(slot)
}

pub fn init(namespaces: &Namespaces) -> Result<(), magnus::Error> {
    ModuleObj::define_class(namespaces.cu)?
        .method(c"unload", unload)
        .method(c"loaded?", |slot: ModuleObj| Ok(slot.loaded().is_ok_and(|module| !module.is_unloaded())))
        .method(c"function_names", |slot: ModuleObj| Ok(slot.loaded()?.function_names()?));
    namespaces
        .native
        .function(c"module_new", |class: RClass| Ok(Obj::of_class(class, ModuleSlot::default())))
        .function(c"module_load", load)
        .function(c"module_load_program", load_program)
        .function(c"module_function", |slot: ModuleObj, name: String| {
            Ok(Obj::new(Kernel::new(slot.loaded()?.function(&name)?)))
        })
        .function(c"module_global", |slot: ModuleObj, name: String| {
            Ok(Place::wrap(slot.loaded()?.global(&name)?, None))
        });
    Ok(())
}
