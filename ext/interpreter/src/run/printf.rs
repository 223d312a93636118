//! `printf`. As on a GPU, a kernel only gathers the values, and the host's C library formats the numbers.

use std::collections::VecDeque;
use std::ffi::CString;

use super::builtin::MAX_TEXT;
use super::turn::{Active, Step, Turn, stop};
use crate::registers::first_lane;
use crate::report::FaultKind;

/// The most that CUDA lets one call print.
const MAX_ARGUMENTS: u64 = 32;
const MAX_WIDTH: u32 = 4096;

/// A piece of output. A format is one conversion that takes just its value, with a width and a precision of at most
/// 4,096.
#[derive(Clone, Debug, PartialEq)]
pub enum Printed {
    Text(Vec<u8>),
    /// For a `long long`.
    Integer(CString, i64),
    Float(CString, f64),
}

/// The latest calls' output, with the bytes that each takes in a GPU's buffer.
pub struct Output {
    calls: VecDeque<(Vec<Printed>, usize)>,
    room: isize,
}

impl Output {
    pub fn new(limit: usize) -> Self {
        Self { calls: VecDeque::new(), room: limit.try_into().unwrap_or(isize::MAX) }
    }

    fn add(&mut self, pieces: Vec<Printed>) {
        let size =
            pieces.iter().map(|piece| if let Printed::Text(text) = piece { 8 + text.len() } else { 16 }).sum::<usize>()
                + 16;
        self.calls.push_back((pieces, size));
        self.room -= size as isize;
        while self.room < 0
            && let Some((_, size)) = self.calls.pop_front()
        {
            self.room += size as isize;
        }
    }

    pub fn take(&mut self) -> Vec<Printed> {
        self.room += self.calls.iter().map(|(_, size)| *size as isize).sum::<isize>();
        self.calls.drain(..).flat_map(|(pieces, _)| pieces).collect()
    }
}

/// What is left of one call's format and arguments.
struct Printing<'a, 'b> {
    turn: &'a mut Turn<'b>,
    active: Active,
    format: &'a [u8],
    rest: &'a [u8],
    next_argument: u64,
    taken: u64,
}

impl Turn<'_> {
    /// Gives the number of arguments, as CUDA's `printf` does.
    pub fn printf(&mut self, format: u64, arguments: u64, active: Active) -> Step<u64> {
        if format == 0 {
            return Ok(u64::MAX);
        }
        let format = self.text(format, MAX_TEXT, active)?;
        let mut printing =
            Printing { turn: self, active, format: &format, rest: &format, next_argument: arguments, taken: 0 };
        let mut pieces = Vec::new();
        while !printing.rest.is_empty() {
            pieces.push(match printing.run_of(|byte| byte != b'%') {
                [] => printing.conversion()?,
                text => Printed::Text(text.to_vec()),
            });
        }
        let taken = printing.taken;
        self.grid.output.add(pieces);
        Ok(taken)
    }
}

impl<'a> Printing<'a, '_> {
    fn refuse<T>(&self, reason: &str) -> Step<T> {
        let format = self.format[..self.format.len().min(200)].escape_ascii();
        stop(FaultKind::Failure, first_lane(self.active.mask), format!("the format \"{format}\" {reason}"))
    }

    fn run_of(&mut self, accepts: impl Fn(u8) -> bool) -> &'a [u8] {
        let (run, rest) = self.rest.split_at(self.rest.iter().take_while(|&&byte| accepts(byte)).count());
        self.rest = rest;
        run
    }

    fn eat(&mut self, byte: u8) -> bool {
        self.rest.strip_prefix(&[byte]).map(|rest| self.rest = rest).is_some()
    }

    fn argument(&mut self, size: u64) -> Step<u64> {
        self.taken += 1;
        if self.taken > MAX_ARGUMENTS {
            return self.refuse("takes more than 32 arguments");
        }
        let address = self.next_argument.checked_next_multiple_of(size).unwrap_or(0);
        self.next_argument = address.wrapping_add(size);
        self.turn
            .load_one(address, size as usize, self.active)
            .or_else(|_| self.refuse("takes more arguments than were given"))
    }

    /// A width or a precision.
    fn count(&mut self) -> Step<i32> {
        let count = match self.eat(b'*') {
            true => self.argument(4)? as i32,
            false => self
                .run_of(|it| it.is_ascii_digit())
                .iter()
                .fold(0_i32, |sum, digit| sum.saturating_mul(10).saturating_add((digit - b'0').into())),
        };
        if count.unsigned_abs() <= MAX_WIDTH {
            Ok(count)
        } else {
            self.refuse("has a width or a precision above 4,096")
        }
    }

    fn conversion(&mut self) -> Step<Printed> {
        self.eat(b'%');
        let given = self.run_of(|byte| b"-+ #0".contains(&byte));
        let width = self.count()?;
        let precision = if self.eat(b'.') { u32::try_from(self.count()?).ok() } else { None };
        let flags: String =
            "-+ #0".chars().filter(|&flag| given.contains(&(flag as u8)) || (flag == '-' && width < 0)).collect();
        let (width, length) = (width.unsigned_abs() as usize, self.run_of(|byte| b"hlzjt".contains(&byte)));
        let Some((&letter, rest)) = self.rest.split_first() else { return self.refuse("ends inside a conversion") };
        self.rest = rest;

        let format = |length: &str| {
            let width = if width > 0 { width.to_string() } else { String::new() };
            let precision = precision.map(|precision| format!(".{precision}")).unwrap_or_default();
            CString::new(format!("%{flags}{width}{precision}{length}{}", char::from(letter))).unwrap_or_default()
        };
        let padded = |text: Vec<u8>| {
            let padding = vec![b' '; width.saturating_sub(text.len())];
            Printed::Text(if flags.contains('-') { [text, padding] } else { [padding, text] }.concat())
        };
        Ok(match letter {
            b'%' => Printed::Text(vec![b'%']),
            b'c' => padded(vec![self.argument(4)? as u8]),
            b'p' => padded(match self.argument(8)? {
                0 => b"(nil)".to_vec(),
                address => format!("{address:#x}").into_bytes(),
            }),
            b's' => padded(match self.argument(8)? {
                0 => b"(null)".to_vec(),
                address => self.turn.text(address, precision.map_or(MAX_TEXT, |it| it as usize), self.active)?,
            }),
            b'd' | b'i' | b'u' | b'o' | b'x' | b'X' => {
                let (size, unused) = match length {
                    b"hh" => (4, 56),
                    b"h" => (4, 48),
                    b"" => (4, 32),
                    _ => (8, 0),
                };
                let value = self.argument(size)? << unused;
                Printed::Integer(
                    format("ll"),
                    if b"di".contains(&letter) { value as i64 >> unused } else { (value >> unused) as i64 },
                )
            }
            b'f' | b'F' | b'e' | b'E' | b'g' | b'G' | b'a' | b'A' => {
                Printed::Float(format(""), f64::from_bits(self.argument(8)?))
            }
            _ => {
                return self
                    .refuse(&format!("has the conversion %{}, which CUDA does not have", [letter].escape_ascii()));
            }
        })
    }
}
