//! The way to the compiler of blocks, and what running its kernels needs.

use std::any::Any;
use std::rc::Rc;

use magnus::prelude::*;
use magnus::{Float, Integer, RArray, RComplex, RHash, RString, Symbol, Value};
use sgc_blocks::{Datum, Host, Location, Request, Translation, Use};
use sgc_driver::{Alarm, Region, Stream};

use super::element_type::ElementType;
use super::place::{Elements, Place};
use crate::convert::{describe, list};
use crate::error::{Error, Result};
use crate::ruby::{Define, Obj, lease, raw, vm, wrapped};
use crate::{Namespaces, host, scope};

fn from_ruby(value: Value) -> Result<Datum> {
    let text = |string: RString| lease::peek(string, |bytes| Rc::from(String::from_utf8_lossy(bytes)));
    let part = |name: &str| from_ruby(value.funcall(name, ())?);
    Ok(if value.is_nil() {
        Datum::Nil
    } else if raw::same(value, raw::boolean(value.to_bool())) {
        Datum::Boolean(value.to_bool())
    } else if let Some(integer) = Integer::from_value(value) {
        integer.to_i64().map_or_else(|_| Datum::Other(format!("the Integer {value}").into()), Datum::Integer)
    } else if let Some(float) = Float::from_value(value) {
        Datum::Float(float.to_f64())
    } else if Symbol::from_value(value).is_some() {
        Datum::Symbol(text(value.funcall("name", ())?))
    } else if let Some(string) = RString::from_value(value) {
        Datum::Text(text(string))
    } else if RArray::from_value(value).is_some() {
        Datum::List(list(value, from_ruby)?)
    } else if let Some(hash) = RHash::from_value(value) {
        let pair = |pair: Value| Ok((from_ruby(pair.funcall("first", ())?)?, from_ruby(pair.funcall("last", ())?)?));
        Datum::Table(list(hash.funcall("to_a", ())?, pair)?)
    } else if value.is_kind_of(vm().class_range()) {
        Datum::Range([part("begin")?, part("end")?].into(), value.funcall("exclude_end?", ())?)
    } else if RComplex::from_value(value).is_some() {
        Datum::Complex([part("real")?, part("imaginary")?].into())
    } else {
        Datum::Other(describe(value).into())
    })
}

/// The compiler gives back only numbers, names and lists of them.
fn to_ruby(datum: &Datum) -> Value {
    match datum {
        Datum::Boolean(value) => raw::boolean(*value),
        Datum::Integer(value) => raw::integer((*value).into()),
        Datum::Symbol(name) => vm().to_symbol(name).as_value(),
        Datum::Text(text) => vm().str_new(text).as_value(),
        Datum::List(items) => vm().ary_from_iter(items.iter().map(to_ruby)).as_value(),
        _ => raw::nil(),
    }
}

/// An `Internal::Blocks::Survey`.
struct Survey(Value);

impl Host for Survey {
    fn ask(&mut self, question: &str, arguments: &[Datum]) -> Result<Datum, Box<dyn Any + Send>> {
        let arguments = to_ruby(&Datum::List(arguments.to_vec()));
        let answer = self.0.funcall("answer", (vm().to_symbol(question), arguments)).map_err(Error::from);
        answer.and_then(from_ruby).map_err(|error| Box::new(error.0) as _)
    }
}

fn backtrace(locations: &[Location]) -> Datum {
    let fields =
        |it: &Location| vec![Datum::Text(it.path.clone()), Datum::Integer(it.line), Datum::Text(it.label.clone())];
    Datum::List(locations.iter().map(fields).map(Datum::List).collect())
}

fn described(Translation { members, fields, result, sites, accesses }: Translation) -> Vec<Datum> {
    let text = |text: String| Datum::Text(text.into());
    let fields = fields.into_iter().map(|it| Datum::List([it.name, it.parameter, it.member].map(text).into()));
    let sites = sites.into_iter().map(|it| {
        let message = it.message.map_or(Datum::Nil, Datum::Text);
        Datum::List(vec![it.class, message, Datum::Boolean(it.is_template), backtrace(&it.backtrace)])
    });
    let accesses = accesses.into_iter().map(|(line, it)| {
        Datum::List(vec![Datum::Integer(line as i64), Datum::Text(it.path), Datum::Integer(it.line)])
    });
    vec![
        Datum::symbol("translated"),
        text(members),
        Datum::List(fields.collect()),
        result,
        Datum::List(sites.collect()),
        Datum::List(accesses.collect()),
    ]
}

fn translate(survey: Value, block: Value, arguments: Value, usage: Value, single: bool, checks: bool) -> Result<Value> {
    let usage = match from_ruby(usage)? {
        it if it.is_symbol("test") => Use::Test,
        it if it.is_symbol("effect") => Use::Effect,
        _ => Use::Value,
    };
    let (block, arguments) = (from_ruby(block)?, list(arguments, from_ruby)?);
    let request = Request { block, arguments, usage, single_precision: single, checks };
    let answer = match sgc_blocks::translate(&request, &mut Survey(survey)) {
        Ok(translation) => described(translation),
        Err(sgc_blocks::Error::Unsupported { message, backtrace: locations }) => {
            vec![Datum::symbol("refused"), Datum::Text(message.into()), backtrace(&locations)]
        }
        Err(sgc_blocks::Error::Host(reason)) => {
            return Err(reason.downcast().map_or_else(Error::from_panic, |error| Error(*error)));
        }
    };
    Ok(to_ruby(&Datum::List(answer)))
}

/// The two places where a block's kernel reports an error. `Internal::Blocks::Alarm` knows their meaning.
struct Report {
    record: (Region, ElementType),
    flag: (Region, ElementType),
}

impl Alarm for Report {
    fn has_rung(&self) -> bool {
        self.flag.0.with_host_bytes(0, self.flag.1.width(), |it| sgc_element::load(it) != 0).unwrap_or(false)
    }

    fn witness(&self) -> Option<u64> {
        Some(self.record.0.address())
    }

    fn answer(&self) -> sgc_driver::Result<()> {
        let [record, flag] = [&self.record, &self.flag].map(|it| Place::wrap(it.0.clone(), Some(it.1.into())).value());
        let blocks = host::internal().const_get::<_, Value>("Blocks");
        blocks
            .and_then(|it| it.funcall::<_, _, Value>("answer", (record, flag)))
            .map(drop)
            .map_err(|it| Error::from(it).0)
    }
}

wrapped!(Rc<dyn Alarm>, c"Report");

fn report(record: Elements, flag: Elements) -> Result<Obj<Rc<dyn Alarm>>> {
    let [record, flag] = [record, flag].map(|it| (it.place.region.clone(), it.element));
    Ok(Obj::new(Rc::new(Report { record, flag })))
}

fn current_stream() -> Result<Rc<Stream>> {
    scope::stream()?.map_or_else(|| Ok(Rc::new(Stream::default_of(&scope::context()?))), Ok)
}

pub fn init(namespaces: &Namespaces) -> Result<(), magnus::Error> {
    Obj::<Rc<dyn Alarm>>::define_class(namespaces.native)?
        .function(c"of", report)
        .method(c"rung?", |report: Obj<Rc<dyn Alarm>>| Ok(report.has_rung()))
        .method(c"watch", |report: Obj<Rc<dyn Alarm>>| {
            sgc_driver::watch(&*scope::context()?, scope::stream()?.as_deref(), &report);
            Ok(())
        });
    namespaces
        .native
        .function(c"translate", translate)
        .function(c"storage_type", |element: ElementType| Ok(sgc_blocks::storage_name(element.scalar)))
        .function(c"context_serial", || Ok(Stream::default_of(&scope::context()?).serial()))
        .function(c"stream_serial", || Ok(current_stream()?.serial()))
        .function(c"wait_for_stream", || Ok(current_stream()?.synchronize(None)?));
    Ok(())
}
