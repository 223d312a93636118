//! The instructions of Ruby 3.1 to 4.0.

use std::collections::HashMap;
use std::rc::Rc;

use super::Instruction::{self, *};
use super::{BlockArgument, Call, Code, Local, Test};
use crate::Datum;

const SPLAT: i64 = 1;
const BLOCK_ARGUMENT: i64 = 2;
const THROWN_RETURN: i64 = 1;
const THROWN_BREAK: i64 = 2;

pub struct Body {
    pub instructions: Vec<Instruction>,
    pub lines: Vec<i64>,
    pub labels: HashMap<Rc<str>, usize>,
}

/// A body mixes instructions with labels, line numbers and the names of events.
pub fn body(items: &[Datum], identity: &[i64]) -> Option<Body> {
    let mut body = Body { instructions: Vec::new(), lines: Vec::new(), labels: HashMap::new() };
    let (mut line, mut jumps, mut items) = (0, Vec::new(), items.iter());
    while let Some(item) = items.next() {
        let place = body.instructions.len();
        match (item, item.tagged()) {
            (Datum::Integer(number), _) => line = *number,
            (Datum::Symbol(label), _) => _ = body.labels.insert(label.clone(), place),
            (_, Some(("opt_getinlinecache", _))) => body.instructions.push(cached_constant(&mut items)),
            (_, Some((name, operands))) => match (jump(name), operands) {
                (Some(instruction), [Datum::Symbol(label)]) => {
                    jumps.push((place, label));
                    body.instructions.push(instruction);
                }
                _ => body.instructions.extend(instruction(name, operands, &[identity, &[place as i64]].concat())),
            },
            _ => return None,
        }
        body.lines.resize(body.instructions.len(), line);
    }
    for (place, label) in jumps {
        if let Jump(target) | Branch(_, target) = &mut body.instructions[place] {
            *target = *body.labels.get(label)?;
        }
    }
    Some(body)
}

fn jump(name: &str) -> Option<Instruction> {
    Some(match name {
        "jump" => Jump(0),
        "branchif" => Branch(Test::True, 0),
        "branchunless" => Branch(Test::False, 0),
        "branchnil" => Branch(Test::Nil, 0),
        _ => return None,
    })
}

/// Ruby 3.1 spells a constant's path out, up to the instruction that fills its cache.
fn cached_constant<'a>(items: impl Iterator<Item = &'a Datum>) -> Instruction {
    let steps = items.filter_map(Datum::tagged).take_while(|(name, _)| *name != "opt_setinlinecache");
    let names = steps.filter_map(|step| match step {
        ("pop", _) => Some(Datum::symbol("")),
        ("getconstant", [name]) => Some(name.clone()),
        _ => None,
    });
    Constant(names.collect())
}

fn instruction(name: &str, operands: &[Datum], identity: &[i64]) -> Vec<Instruction> {
    let several = match (name, operands) {
        ("nop", []) => Some(Vec::new()),
        ("opt_newarray_max" | "opt_newarray_min", [count]) => send_to_array(count, &name["opt_newarray_".len()..]),
        ("opt_newarray_send", [count, Datum::Symbol(method)]) => send_to_array(count, method),
        ("opt_newarray_send", [count, Datum::Integer(1)]) => send_to_array(count, "max"),
        ("opt_newarray_send", [count, Datum::Integer(2)]) => send_to_array(count, "min"),
        ("opt_newarray_send", [count, Datum::Integer(6)]) => count.count().and_then(|count| {
            // The argument lies above the elements, so it goes under them while the Array is made.
            let elements = count.checked_sub(1)?;
            Some(vec![Reverse(count), Reverse(elements), MakeArray(elements), Reverse(2), send("include?", 1)])
        }),
        ("opt_duparray_send", [array, Datum::Symbol(method), Datum::Integer(1)]) => {
            Some(vec![Push(array.clone()), Reverse(2), send(method, 1)])
        }
        ("pushtoarray", [count]) => count.count().map(|count| vec![MakeArray(count), Concatenate]),
        _ => single(name, operands, identity).map(|instruction| vec![instruction]),
    };
    several.unwrap_or_else(|| vec![Unsupported(explanation(name))])
}

fn single(name: &str, operands: &[Datum], identity: &[i64]) -> Option<Instruction> {
    let local = |slot: &Datum, level| Some(Local { slot: slot.count()?, level });
    Some(match (name, operands) {
        ("putnil", []) => Push(Datum::Nil),
        ("putobject_INT2FIX_0_", []) => Push(Datum::Integer(0)),
        ("putobject_INT2FIX_1_", []) => Push(Datum::Integer(1)),
        ("putobject" | "duparray" | "putstring" | "putchilledstring", [literal])
        | ("opt_ary_freeze" | "opt_str_freeze" | "opt_str_uminus", [literal, _]) => Push(literal.clone()),
        ("putself", []) => PushSelf,
        ("putspecialobject", [Datum::Integer(1)]) => PushLambdaMaker,
        ("getlocal_WC_0", [slot]) => Get(local(slot, 0)?),
        ("getlocal_WC_1", [slot]) => Get(local(slot, 1)?),
        ("getlocal" | "getblockparam" | "getblockparamproxy", [slot, level]) => Get(local(slot, level.count()?)?),
        ("setlocal_WC_0", [slot]) => Set(local(slot, 0)?),
        ("setlocal_WC_1", [slot]) => Set(local(slot, 1)?),
        ("setlocal", [slot, level]) => Set(local(slot, level.count()?)?),
        ("checkkeyword", [slot, index]) => KeywordGiven(local(slot, 0)?, index.count()?),
        ("getinstancevariable", [name, ..]) => InstanceVariable(name.name()?.clone()),
        ("opt_getconstant_path", [path]) => Constant(path.list()?.to_vec()),
        ("getconstant", [name]) => ConstantIn(name.name()?.clone()),
        // The tests that follow a table of cases give the same answer without it.
        ("pop" | "opt_case_dispatch", _) => Drop(1),
        ("adjuststack", [count]) => Drop(count.count()?),
        ("dup", []) => Duplicate(1),
        ("dupn", [count]) => Duplicate(count.count()?),
        ("topn", [depth]) => Fetch(depth.count()?),
        ("setn", [depth]) => Put(depth.count()?),
        ("swap", []) => Reverse(2),
        ("opt_reverse", [count]) => Reverse(count.count()?),
        ("newarray", [count]) => MakeArray(count.count()?),
        ("newrange", [flag]) => MakeRange { exclusive: flag.integer()? != 0 },
        ("splatarray", [_]) => Splat,
        ("concatarray" | "concattoarray", []) => Concatenate,
        ("expandarray", [count, Datum::Integer(flags)]) => {
            Expand { count: count.count()?, rest: flags & 1 != 0, from_end: flags & 2 != 0 }
        }
        ("leave", []) => Leave,
        ("throw", [Datum::Integer(THROWN_RETURN)]) => Return,
        ("throw", [Datum::Integer(THROWN_BREAK)]) => Break,
        ("invokeblock", [data]) => Yield(call(data, &Datum::Nil, identity)?),
        ("send", [data, block]) => Instruction::Call(call(data, block, identity)?),
        // Each of these is a call with a shortcut for core classes. `!=` also names `==`, first.
        (_, [data @ Datum::Table(_)]) | ("opt_neq", [_, data]) if name.starts_with("opt_") => {
            Instruction::Call(call(data, &Datum::Nil, identity)?)
        }
        _ => return None,
    })
}

fn call(data: &Datum, block: &Datum, identity: &[i64]) -> Option<Call> {
    let flags = data.get("flag")?.integer()?;
    let keywords = data.get("kw_arg").and_then(Datum::list).unwrap_or_default();
    Some(Call {
        name: data.get("mid").and_then(Datum::name).map_or_else(|| "yield".into(), Rc::clone),
        arguments: data.get("orig_argc")?.count()?,
        keywords: keywords.iter().map(|name| name.name().cloned()).collect::<Option<_>>()?,
        splat: flags & SPLAT != 0,
        block: match block {
            Datum::Nil if flags & BLOCK_ARGUMENT != 0 => BlockArgument::Passed,
            Datum::Nil => BlockArgument::None,
            code => BlockArgument::Literal(Rc::new(Code::read(code, identity.to_vec())?)),
        },
    })
}

fn send(name: &str, arguments: usize) -> Instruction {
    let call = Call { name: name.into(), arguments, keywords: Vec::new(), splat: false, block: BlockArgument::None };
    Instruction::Call(call)
}

fn send_to_array(count: &Datum, name: &str) -> Option<Vec<Instruction>> {
    Some(vec![MakeArray(count.count()?), send(name, 0)])
}

fn explanation(name: &str) -> String {
    let known = match name {
        "concatstrings" | "objtostring" | "anytostring" | "intern" | "opt_aref_with" | "opt_aset_with" => {
            "a String cannot be made on the GPU; a message for `raise` must be a plain literal"
        }
        "toregexp" | "getspecial" | "once" => "a Regexp cannot run on the GPU; match text before the block",
        "newhash" | "duphash" | "opt_hash_freeze" | "splatkw" => {
            "a Hash cannot be made on the GPU; use `case`, or index a device array"
        }
        "setinstancevariable" => {
            "an instance variable cannot be assigned on the GPU; give the value back and use `sum`, or use `atomic_add` \
             on a device array"
        }
        "getglobal" | "setglobal" | "getclassvariable" | "setclassvariable" => {
            "a global or class variable cannot be used on the GPU; copy it to a local variable before the block"
        }
        "checkmatch" | "checktype" => {
            "pattern matching and `when *list` cannot run on the GPU; use `case` with numbers and ranges"
        }
        "invokesuper" | "invokesuperforward" => "`super` cannot run on the GPU; call a method of another name",
        "defined" | "definedivar" => {
            "`defined?`, and `||=` on anything but a local variable, cannot run on the GPU; set the value before the block"
        }
        "opt_new" => "an object cannot be made on the GPU; use an Array literal, or `raise Class, \"message\"`",
        _ => return format!("Ruby's instruction `{name}` cannot run on the GPU; write this line more plainly"),
    };
    known.into()
}
