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

    /// The name to give an NVRTC that knows the `supported` numbers.
    pub fn resolve(&self, supported: &[u32], ptx_fallback: bool, compiler: &str) -> Result<String, CompileError> {
        if supported.contains(&self.number) {
            return Ok(self.name.clone());
        }
        if let Some(older) = supported.iter().filter(|&&known| ptx_fallback && known < self.number).max() {
            return Ok(format!("compute_{older}"));
        }
        let known: Vec<_> = supported.iter().map(|number| format!("sm_{number}")).collect();
        Err(CompileError::Invalid(format!(
            "arch {} is unknown to {compiler}, which has {}",
            self.name,
            known.join(", ")
        )))
    }
}
