//! What the core library, which is written in Ruby, is built on. `core.rb` says what each one means.

use super::fields::FIELD;
use super::{Builder, Step, Stop};
use crate::graph::{Form, Operand, Ty};
use crate::host::{Found, scalar};
use crate::value::{Kind, NIL, Static, Value};
use crate::{Datum, Error};

/// What a block may declare without asking the driver for more, less a word for stopping at barriers.
const MOST_SHARED_BYTES: i64 = 48 * 1024 - 16;
const MOST_LOCAL_BYTES: i64 = 16 * 1024;

impl Builder<'_, '_> {
    #[inline(never)]
    pub(super) fn primitive(&mut self, name: &str, arguments: &[Value]) -> Step<Value> {
        use Value::{Record, Scalar};
        let symbol = |name: &str| Value::Static(Static::Symbol(name.into()));
        Ok(match (name, arguments) {
            ("__pure" | "__effect", [ty, function, rest @ ..]) => {
                self.device_call(name == "__pure", ty, function, rest)?
            }
            ("__kind", [value]) => symbol(value.kind_name()),
            ("__same?", [a, b]) => Value::boolean(a == b),
            ("__parts", [Record(_, parts)]) => Value::tuple(parts.clone()),
            ("__size", [Record(_, parts)]) => Value::integer(parts.len() as i64),
            ("__slice", &[Record(_, ref parts), Scalar(Operand::Integer(first)), Scalar(Operand::Integer(last))]) => {
                Value::tuple(parts[first as usize..last as usize].to_vec())
            }
            ("__local?", &[Scalar(pointer)]) => {
                let origins = self.graph.sources([pointer], |node| node.form == Form::Merge);
                let is_local =
                    |&id: &usize| matches!(self.graph.nodes[id].form, Form::Storage { is_shared: false, .. });
                Value::boolean(origins.iter().any(is_local))
            }
            ("__exclusive?", [Record(Kind::Range { exclusive }, _)]) => Value::boolean(*exclusive),
            ("__complex", parts) => Record(Kind::Complex, parts.to_vec()),
            ("__array", parts) => Record(Kind::Array, parts.to_vec()),
            ("__enumerator", parts) => Record(Kind::Enumerator, parts.to_vec()),
            ("__field", &[Scalar(bytes), Scalar(offset)]) => self.compute(bytes.ty(), FIELD, &[bytes, offset]).into(),
            ("__divisible", [Record(Kind::Tuple, numbers)]) => {
                self.divisible.extend(numbers.iter().filter_map(Value::tag));
                NIL
            }
            ("__replaced", [list]) => self.outdate(list).map(|()| NIL)?,
            ("__struct", parts) => Record(Kind::Struct, parts.to_vec()),
            ("__at", [Scalar(bytes), Scalar(offset), ty]) => {
                let element = ty.symbol().and_then(|name| scalar(name)).ok_or_else(|| Error::malformed("a field"))?;
                let function = format!("sgc::at<{}>", crate::storage_name(element));
                self.compute(Ty::Pointer(element), &function, &[*bytes, *offset]).into()
            }
            ("__checks?", []) => Value::boolean(self.request.checks),
            ("__known", [value, Value::Static(Static::Text(what))]) => Value::integer(self.known_integer(value, what)?),
            ("__refuse", [Value::Static(Static::Text(message))]) => return Err(self.refusal(&**message)),
            ("__refuse", [Value::Static(Static::Text(message)), value]) => return Err(self.wrong_kind(message, value)),
            ("__refuse", [Value::Static(Static::Text(message)), value, Value::Static(Static::Symbol(class))]) => {
                return Err(self.wrong_kind_as(class, message, value));
            }
            ("__element", [Scalar(pointer)]) => symbol(&element(*pointer)?.to_string()),
            ("__load", &[Scalar(pointer), Scalar(offset)]) => {
                self.add(holds(element(pointer)?), Form::Load, &[pointer, offset]).into()
            }
            ("__store", &[Scalar(pointer), Scalar(offset), Scalar(value)]) => {
                self.add(Ty::Nothing, Form::Store, &[pointer, offset, value]);
                NIL
            }
            ("__storage", [space, ty, Record(Kind::Tuple, shape)]) => {
                self.storage(*space == symbol("shared"), ty, shape)?
            }
            _ => return Err(Error::malformed(&format!("the call of `{name}`")).into()),
        })
    }

    fn device_call(&mut self, is_pure: bool, ty: &Value, function: &Value, arguments: &[Value]) -> Step<Value> {
        let ty = match ty.symbol().map(|name| &**name) {
            Some("integer") => Ty::Integer,
            Some("float") => Ty::Float,
            Some("boolean") => Ty::Boolean,
            _ => Ty::Nothing,
        };
        let function = format!("sgc::{}", function.symbol().ok_or_else(|| Error::malformed("a function's name"))?);
        let operands = arguments.iter().map(|it| it.operand().ok_or_else(|| self.wrong_kind("%s is no number", it)));
        let operands: Vec<_> = operands.collect::<Step<_>>()?;
        let result = if is_pure {
            self.compute(ty, &function, &operands)
        } else {
            self.add(ty, Form::Effect(function.into()), &operands)
        };
        Ok(if ty == Ty::Nothing { NIL } else { result.into() })
    }

    /// An Integer that must be known before the kernel runs. Captured Integers that it follows from become constants.
    fn known_integer(&mut self, value: &Value, what: &str) -> Step<i64> {
        let operand = match value.operand() {
            Some(Operand::Integer(known)) => return Ok(known),
            Some(operand @ Operand::Node(_, Ty::Integer)) => operand,
            _ => return Err(self.wrong_kind(&format!("{what} must be an Integer, not %s"), value)),
        };
        let mut has_pinned = false;
        for id in self.graph.sources([operand], |node| node.form != Form::Load) {
            let Form::Captured(index) = self.graph.nodes[id].form else { continue };
            let number = self.known.captures[index].number;
            let parts = self.known.captures.iter().filter(|capture| capture.number == number).count();
            if self.known.captures[index].ty == Ty::Integer && parts == 1 {
                let value = self.ask("pin", vec![Datum::Integer(number)])?;
                self.known.pinned.insert(number, value);
                has_pinned = true;
            }
        }
        let message = format!("{what} must be known before the block runs; use a literal, or a captured Integer");
        Err(if has_pinned { Stop::Again } else { self.refusal(message) })
    }

    fn storage(&mut self, is_shared: bool, ty: &Value, shape: &[Value]) -> Step<Value> {
        let Some(name) = ty.symbol() else { return Err(self.wrong_kind("an element type is a Symbol, not %s", ty)) };
        let element = match self.known.inquiry.value("element_type", vec![Datum::Symbol(name.clone())])? {
            Found::Literal(Datum::Symbol(name)) => scalar(&name),
            _ => None,
        };
        let element = element.ok_or_else(|| self.refusal(format!(":{name} is no plain element type")))?;
        let sizes: Vec<_> = shape.iter().map(|size| self.known_integer(size, "a size")).collect::<Step<_>>()?;
        if sizes.is_empty() || sizes.iter().any(|&size| size < 1) {
            return Err(self.refusal(format!("each size must be at least 1, and there must be one, not {sizes:?}")));
        }
        let product = |sizes: &[i64]| sizes.iter().fold(1_i64, |product, &size| product.saturating_mul(size));
        let (count, used) = (product(&sizes), &mut self.storage_bytes[usize::from(is_shared)]);
        *used = used.saturating_add(count.saturating_mul(element.size() as i64).saturating_add(7) / 8 * 8);
        let (space, most) = if is_shared { ("shared", MOST_SHARED_BYTES) } else { ("local", MOST_LOCAL_BYTES) };
        let used = *used;
        if used > most {
            return Err(self.refusal(format!("{used} bytes of {space} memory are more than the {most} that there are")));
        }
        let pointer = self.add(Ty::Pointer(element), Form::Storage { is_shared, count }, &[]);
        let strides = (1..=sizes.len()).map(|next| Value::integer(product(&sizes[next..]))).collect();
        let kind = if sizes.len() == 1 { Kind::Array } else { Kind::Tensor };
        let sizes = sizes.into_iter().map(Value::integer).collect();
        Ok(Value::Record(kind, vec![pointer.into(), Value::tuple(sizes), Value::tuple(strides)]))
    }
}

fn element(pointer: Operand) -> Result<sgc_element::Scalar, Error> {
    if let Ty::Pointer(element) = pointer.ty() { Ok(element) } else { Err(Error::malformed("an array")) }
}

fn holds(element: sgc_element::Scalar) -> Ty {
    match element.integer_range() {
        _ if element == sgc_element::Scalar::Bool => Ty::Boolean,
        Some(_) => Ty::Integer,
        None => Ty::Float,
    }
}
