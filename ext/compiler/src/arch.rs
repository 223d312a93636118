//! Target architectures.

use crate::CompileError;

#[derive(Clone, Debug)]
pub struct Arch {
    name: String,
    number: u32,
}

impl Arch {
    pub fn parse(name: &str) -> Result<Self, CompileError> {
        let rest = name.strip_prefix("sm_").or_else(|| name.strip_prefix("compute_")).unwrap_or_default();
        let digits = rest.strip_suffix(['a', 'f']).unwrap_or(rest);
        match digits.parse() {
            Ok(number) if !digits.starts_with(['+', '0']) => Ok(Self { name: name.into(), number }),
            _ => Err(CompileError::Invalid(format!("arch {name:?} is not like sm_90, sm_90a or compute_90"))),
        }
    }

    /// CUDA 13 dropped those before 7.5, and renamed 10.1.
    pub fn needs_cuda_12(&self) -> bool {
        matches!(self.number, 50..75 | 101)
    }

    /// The name to give an NVRTC that knows the `supported` numbers.
    pub fn resolve(&self, supported: &[u32], ptx_fallback: bool, compiler: &str) -> Result<String, CompileError> {
        if supported.contains(&self.number) {
            return Ok(self.name.clone());
        }
        if let Some(older) = supported.iter().filter(|&&known| ptx_fallback && known < self.number).max() {
            return Ok(format!("compute_{older}"));
        }
        let known: Vec<_> = supported.iter().map(|number| format!("sm_{number}")).collect();
        let mut message = format!("arch {} is unknown to {compiler}, which has {}", self.name, known.join(", "));
        if self.needs_cuda_12() && !supported.contains(&50) {
            message += ". It needs NVRTC 12, from a CUDA 12 toolkit or `pip install nvidia-cuda-nvrtc-cu12`";
        }
        Err(CompileError::Invalid(message))
    }
}
