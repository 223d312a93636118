//! Floating-point arithmetic.

use super::opcode::{PRED, Type};
use super::{Decoded, Decoder, Problem, supported_if};
use crate::float::{Format, NEAREST, Operation, double_result, single, single_result};
use crate::registers::Reg;

/// What modifiers do to a result once it is rounded.
#[derive(Clone, Copy)]
pub struct Finish {
    pub flushes: bool,
    saturates: bool,
    rectifies: bool,
}

impl Finish {
    pub fn is_plain(self) -> bool {
        !(self.flushes || self.saturates || self.rectifies)
    }

    #[inline]
    pub fn apply(self, format: Format, value: u64) -> u64 {
        match format.flushed(value, self.flushes) {
            value if self.saturates => format.saturated(value),
            value if self.rectifies => format.rectified(value),
            value => value,
        }
    }
}

impl Decoder<'_> {
    fn float_type(&mut self) -> Decoded<(Type, Format)> {
        let kind = self.modifiers.next_type()?;
        // A second type asks for mixed precision.
        supported_if(!self.modifiers.is_float())?;
        Ok((kind, kind.format().filter(|format| format.bits() >= 16).ok_or(Problem::Unsupported)?))
    }

    pub fn finish_modifiers(&mut self) -> Finish {
        let [flushes, saturates, rectifies] = ["ftz", "sat", "relu"].map(|name| self.modifiers.take(name));
        Finish { flushes, saturates, rectifies }
    }

    pub fn float_arithmetic(&mut self, name: &str) -> Decoded {
        let ((kind, format), finish) = (self.float_type()?, self.finish_modifiers());
        let round = self.modifiers.rounding("").unwrap_or(NEAREST);
        let operation = match name {
            "add" => Operation::Add,
            "sub" => Operation::Subtract,
            "mul" => Operation::Multiply,
            "div" => Operation::Divide,
            _ => Operation::MultiplyAdd,
        };
        if operation == Operation::Divide && self.modifiers.one_of(&["approx", "full"]) == Some("approx") {
            return self.compute(kind, [kind; 2], move |operands| {
                let [a, b] = operands.map(|it| single(format.flushed(it, finish.flushes)));
                // It multiplies by a reciprocal that cannot be subnormal.
                let quotient = if b.abs() > 2_f32.powi(126) { a * 0_f32.copysign(b) } else { a / b };
                finish.apply(format, single_result(quotient))
            });
        }
        let (to, from) = if operation == Operation::MultiplyAdd {
            self.signature(kind, [kind; 3])?
        } else {
            self.signature(kind, [kind; 2]).map(|(to, [a, b])| (to, [a, b, b]))?
        };
        let in_software = move |operands: [u64; 3]| {
            let operands = operands.map(|it| format.flushed(it, finish.flushes));
            finish.apply(format, format.compute_flushing(operation, operands, round, finish.flushes))
        };
        if round != NEAREST || format.bits() < 32 {
            self.map(to, from, move |operands| kind.each(operands, in_software));
        } else if finish.is_plain() {
            self.in_hardware(to, from, format, operation);
        } else {
            let (plain, [a, b, c]) = (self.temporary(), from);
            self.in_hardware(plain, from, format, operation);
            // Flushing matters only among the smallest numbers.
            let tiny = 1..=1 << format.fraction_bits();
            self.map(to, [plain, a, b, c], move |values @ [plain, a, b, c]| {
                let has_tiny = values.iter().any(|&it| tiny.contains(&format.magnitude(it)));
                if has_tiny { in_software([a, b, c]) } else { finish.apply(format, plain) }
            });
        }
        Ok(())
    }

    /// What the host's own arithmetic can do.
    fn in_hardware(&mut self, to: Reg, from: [Reg; 3], format: Format, operation: Operation) {
        macro_rules! both {
            ($operation:expr, |$a:ident, $b:ident, $c:pat_param| $result:expr) => {
                if format == Format::Single {
                    self.map(to, from, |[a, b, c]| {
                        let ($a, $b, $c) = (single(a), single(b), single(c));
                        single_result($result)
                    })
                } else {
                    self.map(to, from, |[a, b, c]| {
                        let ($a, $b, $c) = (f64::from_bits(a), f64::from_bits(b), f64::from_bits(c));
                        double_result($result, $operation.nan_order([a, b, c]))
                    })
                }
            };
        }
        match operation {
            Operation::Add => both!(Operation::Add, |a, b, _| a + b),
            Operation::Subtract => both!(Operation::Subtract, |a, b, _| a - b),
            Operation::Multiply => both!(Operation::Multiply, |a, b, _| a * b),
            Operation::Divide => both!(Operation::Divide, |a, b, _| a / b),
            Operation::MultiplyAdd => both!(Operation::MultiplyAdd, |a, b, c| a.mul_add(b, c)),
        }
    }

    pub fn float_extreme(&mut self, is_max: bool) -> Decoded {
        let (kind, format) = self.float_type()?;
        let [flushes, keeps_nan, joins_signs, drops_signs] =
            ["ftz", "NaN", "xorsign", "abs"].map(|it| self.modifiers.take(it));
        supported_if(self.operands.len() != 4)?;
        self.compute(kind, [kind; 2], move |operands| {
            kind.each(operands, |[a, b]| {
                let sign = if joins_signs { (a ^ b) & format.sign() } else { 0 };
                let [a, b] =
                    [a, b].map(|it| format.flushed(if drops_signs { format.magnitude(it) } else { it }, flushes));
                let result = extreme(format, [a, b], is_max, keeps_nan);
                if format.is_nan(result) { result } else { result | sign }
            })
        })
    }

    pub fn float_sign(&mut self, name: &str) -> Decoded {
        let ((kind, format), flushes) = (self.float_type()?, self.modifiers.take("ftz"));
        if name == "copysign" {
            return self.compute(kind, [kind; 2], move |[a, b]| a & format.sign() | format.magnitude(b));
        }
        let negates = name == "neg";
        self.compute(kind, [kind], move |operands| {
            kind.each(operands, |[a]| match format.flushed(a, flushes) {
                a if format.is_nan(a) => format.nan_from(&[a]),
                a if negates => a ^ format.sign(),
                a => format.magnitude(a),
            })
        })
    }

    pub fn float_function(&mut self, name: &str) -> Decoded {
        let ((kind, format), flushes) = (self.float_type()?, self.modifiers.take("ftz"));
        let is_rough = self.modifiers.take("approx");
        let round = self.modifiers.rounding("").unwrap_or(NEAREST);
        let through_double = |function: fn(f64) -> f64| -> Box<dyn Fn(u64) -> u64 + Send + Sync> {
            Box::new(move |a| match function(format.value(a)) {
                result if result.is_nan() => format.nan_from(&[a]),
                result => format.round(result, NEAREST),
            })
        };
        let function: Box<dyn Fn(u64) -> u64 + Send + Sync> = match name {
            "sqrt" => Box::new(move |a| format.square_root(a, round)),
            "rcp" if !is_rough && (flushes || round != NEAREST) => {
                let one = format.round(1.0, NEAREST);
                Box::new(move |a| format.compute_flushing(Operation::Divide, [one, a, 0], round, flushes))
            }
            "rcp" => through_double(f64::recip),
            "rsqrt" => through_double(|a| a.sqrt().recip()),
            "sin" => through_double(f64::sin),
            "cos" => through_double(f64::cos),
            "lg2" => through_double(f64::log2),
            "ex2" => through_double(f64::exp2),
            _ => through_double(f64::tanh),
        };
        if is_rough && flushes && format == Format::Double {
            // These read and write only the upper word.
            return self.compute(kind, [kind], move |[a]| match function(format.flushed(a >> 32 << 32, true)) {
                result if format.is_nan(result) => 0x7fff_ffff << 32,
                result => format.flushed(result, true) >> 32 << 32,
            });
        }
        self.compute(kind, [kind], move |it| {
            kind.each(it, |[a]| format.flushed(function(format.flushed(a, flushes)), flushes))
        })
    }

    pub fn float_test(&mut self) -> Decoded {
        let (kind, format) = self.float_type()?;
        let test: fn(f64, bool) -> bool =
            match self.modifiers.required(&["finite", "infinite", "number", "notanumber", "normal", "subnormal"])? {
                "finite" => |value, _| value.is_finite(),
                "infinite" => |value, _| value.is_infinite(),
                "number" => |value, _| !value.is_nan(),
                "notanumber" => |value, _| value.is_nan(),
                // PTX counts zeros as normal.
                "normal" => |value, is_subnormal| value.is_finite() && !is_subnormal,
                _ => |_, is_subnormal| is_subnormal,
            };
        self.compute(PRED, [kind], move |[a]| test(format.value(a), format.is_subnormal(a)).into())
    }
}

/// A NaN loses to a number unless it is to be kept, and -0 is less than +0.
pub fn extreme(format: Format, [a, b]: [u64; 2], is_max: bool, keeps_nan: bool) -> u64 {
    let (x, y) = (format.value(a), format.value(b));
    match (x.is_nan(), y.is_nan()) {
        (false, false) if x.total_cmp(&y).is_gt() == is_max => a,
        (false, false) => b,
        (false, true) if !keeps_nan => a,
        (true, false) if !keeps_nan => b,
        _ => format.nan_from(&[b, a]),
    }
}
