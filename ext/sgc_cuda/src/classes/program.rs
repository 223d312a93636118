//! `CUProgram`.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

use magnus::prelude::*;
use magnus::{RArray, RHash, Value};
use sgc_driver::Program;
use sgc_driver::compiler::{Compiler, LinkInput, LinkRequest, Linkage, Request};

use crate::Namespaces;
use crate::convert::{Bytes, FromRuby, list, wrong_type};
use crate::error::Result;
use crate::host::runtime;
use crate::ruby::{Define, Obj, raw, vm, wrapped};
use crate::source::is_simulated;

pub type ProgramObj = Obj<Program>;

wrapped!(Program, c"CUProgram");

fn path(value: Value) -> Result<PathBuf> {
    Bytes::from_ruby(value).map(|bytes| OsString::from_vec(bytes.0).into())
}

fn pair<T: FromRuby>(value: Value) -> Result<(String, T)> {
    let pair = RArray::from_ruby(value)?;
    Ok((String::from_ruby(raw::element(pair, 0))?, T::from_ruby(raw::element(pair, 1))?))
}

/// Takes the Hash that `Internal::CompileRequest` makes.
fn compile(fields: Value) -> Result<ProgramObj> {
    let fields = RHash::from_value(fields).ok_or_else(|| wrong_type(fields, "a Hash"))?;
    let field = |name: &str| fields.get(vm().to_symbol(name)).unwrap_or_else(raw::nil);
    let is_nvcc = field("nvcc").to_bool();
    let linkage = match (field("lto").to_bool(), field("relocatable").to_bool()) {
        (true, _) => Linkage::Optimisable,
        // The simulated driver runs PTX, which no other link gives.
        (false, true) if is_simulated() && !is_nvcc => Linkage::Optimisable,
        (false, true) => Linkage::Relocatable,
        (false, false) => Linkage::Whole,
    };
    let request = Request {
        source: Bytes::from_ruby(field("source"))?.0,
        name: Bytes::from_ruby(field("name"))?.0,
        directory: Some(field("directory")).filter(|it| !it.is_nil()).map(path).transpose()?,
        arch: String::from_ruby(field("arch"))?,
        ptx_fallback: field("ptx_fallback").to_bool(),
        defines: list(field("defines"), |it| {
            pair::<Option<Bytes>>(it).map(|(name, text)| (name, text.map(|it| it.0)))
        })?,
        include_paths: list(field("include_paths"), path)?,
        headers: list(field("headers"), |it| pair::<Bytes>(it).map(|(name, text)| (name, text.0)))?,
        compiler: if is_nvcc { Compiler::Nvcc } else { Compiler::Nvrtc },
        linkage,
        options: crate::source::with_line_information(list(field("options"), String::from_ruby)?),
        instantiate: list(field("instantiate"), String::from_ruby)?,
        cache: field("cache").to_bool(),
        driver_major: None,
    };
    Ok(Obj::new(Program::compile(runtime(), request)?))
}

/// Each input is a program, or a file's name and bytes.
fn link(inputs: Value, arch: String, options: Value, cache: Value) -> Result<ProgramObj> {
    let input = |input: Value| match RArray::from_value(input) {
        Some(_) => pair::<Bytes>(input).map(|(name, bytes)| LinkInput::File { name, bytes: bytes.0 }),
        None => ProgramObj::from_ruby(input).map(|program| program.as_link_input()),
    };
    let (inputs, mut options) = (list(inputs, input)?, list(options, String::from_ruby)?);
    // The simulated driver names the lines of faults.
    options.extend(is_simulated().then(|| "-lineinfo".into()));
    let request =
        LinkRequest { inputs, arch, options, wants_ptx: is_simulated(), cache: cache.to_bool(), driver_major: None };
    Ok(Obj::new(Program::link(runtime(), request)?))
}

pub fn init(namespaces: &Namespaces) -> Result<(), magnus::Error> {
    ProgramObj::define_class(namespaces.cu)?
        .method(c"ptx", |program: ProgramObj| Ok(vm().enc_str_new(&program.output().ptx, vm().utf8_encoding())))
        .method(c"cubin", |program: ProgramObj| Ok(program.output().cubin.as_ref().map(|it| vm().str_from_slice(it))))
        .method(c"log", |program: ProgramObj| Ok(program.output().log.clone()))
        .method(c"cached?", |program: ProgramObj| Ok(program.output().cached))
        .method(c"relocatable?", |program: ProgramObj| Ok(program.output().is_relocatable))
        .method(c"function_names", |program: ProgramObj| Ok(program.function_names()))
        .method(c"signature", |program: ProgramObj, name: String| Ok(program.signature(&name)?));
    namespaces.native.function(c"compile", compile).function(c"link", link);
    Ok(())
}
