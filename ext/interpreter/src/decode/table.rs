//! Every PTX instruction, and what decodes it.

use super::{Decoded, Decoder, Problem, invalid};

impl Decoder<'_> {
    pub(super) fn dispatch(&mut self, name: &str) -> Decoded {
        let is_float = self.modifiers.is_float();
        match name {
            "add" | "sub" | "mul" | "mad" | "fma" | "div" if is_float => self.float_arithmetic(name),
            "min" | "max" if is_float => self.float_extreme(name == "max"),
            "abs" | "neg" | "copysign" if is_float => self.float_sign(name),
            "rcp" | "sqrt" | "rsqrt" | "sin" | "cos" | "lg2" | "ex2" | "tanh" => self.float_function(name),
            "testp" => self.float_test(),
            "add" | "sub" | "addc" | "subc" => self.add(name),
            "mul" | "mad" | "madc" | "mul24" | "mad24" => self.multiply(name),
            "div" | "rem" | "min" | "max" | "abs" | "neg" | "sad" => self.integer(name),
            "dp4a" | "dp2a" => self.dot_product(name),
            "and" | "or" | "xor" | "not" | "cnot" | "lop3" => self.logic(name),
            "shl" | "shr" | "shf" => self.shift(name),
            "popc" | "clz" | "brev" | "bfind" | "fns" | "bfe" | "bfi" | "bmsk" | "szext" => self.bit_field(name),
            "prmt" => self.permute(),
            "setp" | "set" => self.compare(name),
            "selp" | "slct" => self.select(name),
            "mov" => self.mov(),
            "cvt" => self.convert(),
            "cvta" | "isspacep" => self.convert_address(name),
            "ld" | "ldu" => self.load(),
            "tex" => self.sample(),
            "st" => self.store(),
            "cp" if self.modifiers.take("mbarrier") => self.arrive_after_copies(),
            "cp" => self.copy_async(),
            "alloca" | "stacksave" | "stackrestore" => self.stack(name),
            "atom" | "red" => self.atomic(name == "atom"),
            "membar" | "fence" => self.fence(),
            "mbarrier" => self.mbarrier(),
            "bra" | "brx" | "ret" | "exit" | "trap" | "brkpt" | "nanosleep" => self.flow(name),
            "call" => self.call(),
            "bar" | "barrier" => self.barrier(),
            "shfl" => self.shuffle(),
            "vote" | "match" | "redux" | "elect" | "activemask" => self.poll(name),
            "mma" | "wmma" | "ldmatrix" | "stmatrix" | "movmatrix" => self.matrix(name),
            "vadd" | "vsub" | "vabsdiff" | "vmin" | "vmax" | "vshl" | "vshr" | "vset" | "vadd2" | "vsub2"
            | "vavrg2" | "vabsdiff2" | "vmin2" | "vmax2" | "vset2" | "vadd4" | "vsub4" | "vavrg4" | "vabsdiff4"
            | "vmin4" | "vmax4" | "vset4" => self.video(name),
            // Hints to caches, profilers and schedulers that the interpreter does not have.
            "prefetch" | "prefetchu" | "applypriority" | "discard" | "createpolicy" | "pmevent" | "griddepcontrol"
            | "setmaxnreg" => {
                self.modifiers.0.clear();
                Ok(())
            }
            "wgmma"
            | "tcgen05"
            | "tensormap"
            | "multimem"
            | "mapa"
            | "getctarank"
            | "clusterlaunchcontrol"
            | "tld4"
            | "txq"
            | "istypep"
            | "suld"
            | "sust"
            | "sured"
            | "suq"
            | "vmad" => Err(Problem::Unsupported),
            _ => invalid(format!("Not a name of any known instruction: '{name}'")),
        }
    }
}
