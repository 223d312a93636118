//! `CUModule`.

use std::cell::RefCell;

use magnus::{RClass, RString};
use sgc_driver::Module;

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
        .method(c"function_names", |slot: ModuleObj| Ok(slot.loaded()?.function_names()?))
        .method(c"log", |slot: ModuleObj| Ok(slot.loaded()?.log().to_owned()))
        .private(c"native_load", load)
        .private(c"native_load_program", load_program)
        .private(c"native_function", |slot: ModuleObj, name: String| Ok(Obj::new(slot.loaded()?.function(&name)?)))
        .private(c"native_global", |it: ModuleObj, name: String| Ok(Place::wrap(it.loaded()?.global(&name)?, None)))
        .singleton()
        .private(c"native_new", |class: RClass| Ok(Obj::of_class(class, ModuleSlot::default())));
    Ok(())
}
