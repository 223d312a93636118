//! What tells the toolkit's libraries apart.

/// A library that is loaded on first use.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Component {
    Runtime,
    Nvrtc,
    JitLink,
    Blas,
    Sparse,
    Fft,
    Cupti,
    Nvtx,
    Nvml,
    Nccl,
    Magma,
}

impl Component {
    pub(super) const COUNT: usize = Self::Magma as usize + 1;

    pub fn title(self) -> &'static str {
        match self {
            Self::Runtime => "The CUDA runtime",
            Self::Nvrtc => "NVRTC",
            Self::JitLink => "nvJitLink",
            Self::Blas => "cuBLAS",
            Self::Sparse => "cuSPARSE",
            Self::Fft => "cuFFT",
            Self::Cupti => "CUPTI",
            Self::Nvtx => "NVTX",
            Self::Nvml => "NVML",
            Self::Nccl => "NCCL",
            Self::Magma => "MAGMA",
        }
    }

    pub(super) fn variable(self) -> Option<&'static str> {
        match self {
            Self::Nvrtc => Some("SGC_CUDA_NVRTC"),
            Self::JitLink => Some("SGC_CUDA_NVJITLINK"),
            Self::Blas => Some("SGC_CUDA_CUBLAS"),
            Self::Sparse => Some("SGC_CUDA_CUSPARSE"),
            Self::Fft => Some("SGC_CUDA_CUFFT"),
            Self::Cupti => Some("SGC_CUDA_CUPTI"),
            Self::Nvtx => Some("SGC_CUDA_NVTX"),
            Self::Nvml => Some("SGC_CUDA_NVML"),
            Self::Nccl => Some("SGC_CUDA_NCCL"),
            Self::Runtime | Self::Magma => None,
        }
    }

    /// NVIDIA's names carry their version, because a bare `.so` may be a stub or from any release.
    pub(super) fn file_names(self) -> &'static [&'static str] {
        match self {
            Self::Runtime => &["libcudart.so.13", "libcudart.so.12"],
            Self::Nvrtc => &["libnvrtc.so.13", "libnvrtc.so.12"],
            Self::JitLink => &["libnvJitLink.so.13", "libnvJitLink.so.12"],
            Self::Blas => &["libcublas.so.13", "libcublas.so.12"],
            Self::Sparse => &["libcusparse.so.12"],
            Self::Fft => &["libcufft.so.12", "libcufft.so.11"],
            Self::Cupti => &["libcupti.so.13", "libcupti.so.12"],
            Self::Nvtx => &["libnvtx3interop.so.1", "libnvToolsExt.so.1"],
            Self::Nvml => &["libnvidia-ml.so.1"],
            Self::Nccl => &["libnccl.so.2"],
            Self::Magma => &["libmagma.so.2", "libmagma.so"],
        }
    }

    /// The libraries that it needs, each after those that it needs in turn.
    pub(super) fn sibling_prefixes(self) -> &'static [&'static str] {
        match self {
            Self::Runtime | Self::JitLink | Self::Cupti | Self::Nvtx | Self::Nvml | Self::Nccl => &[],
            Self::Nvrtc => &["libnvrtc-builtins.so."],
            Self::Blas => &["libcublasLt.so."],
            Self::Sparse | Self::Fft => &["libnvJitLink.so."],
            Self::Magma => {
                &["libcudart.so.", "libcublasLt.so.", "libcublas.so.", "libnvJitLink.so.", "libcusparse.so."]
            }
        }
    }

    pub(super) fn version_symbol(self) -> &'static str {
        match self {
            Self::Runtime => "cudaRuntimeGetVersion",
            Self::Nvrtc => "nvrtcVersion",
            Self::JitLink => "nvJitLinkVersion",
            Self::Blas => "cublasGetProperty",
            Self::Sparse => "cusparseGetProperty",
            Self::Fft => "cufftGetProperty",
            Self::Cupti => "cuptiGetVersion",
            // It cannot tell its version.
            Self::Nvtx => "nvtxRangeStartA",
            Self::Nvml => "nvmlSystemGetNVMLVersion",
            Self::Nccl => "ncclGetVersion",
            Self::Magma => "magma_version",
        }
    }

    /// Its folder under `site-packages/nvidia` in CUDA 12's wheels.
    pub(super) fn wheel_folder(self) -> Option<&'static str> {
        match self {
            Self::Runtime => Some("cuda_runtime"),
            Self::Nvrtc => Some("cuda_nvrtc"),
            Self::JitLink => Some("nvjitlink"),
            Self::Blas => Some("cublas"),
            Self::Sparse => Some("cusparse"),
            Self::Fft => Some("cufft"),
            Self::Cupti => Some("cuda_cupti"),
            Self::Nvtx => Some("nvtx"),
            Self::Nccl => Some("nccl"),
            Self::Nvml | Self::Magma => None,
        }
    }

    pub(super) fn advice(self, driver_major: Option<u32>) -> String {
        let (wheel, conda) = match self {
            Self::Runtime => ("nvidia-cuda-runtime", "cuda-cudart"),
            Self::Nvrtc => ("nvidia-cuda-nvrtc", "cuda-nvrtc"),
            Self::JitLink => ("nvidia-nvjitlink", "libnvjitlink"),
            Self::Blas => ("nvidia-cublas", "libcublas"),
            Self::Sparse => ("nvidia-cusparse", "libcusparse"),
            Self::Fft => ("nvidia-cufft", "libcufft"),
            Self::Cupti => ("nvidia-cuda-cupti", "cuda-cupti"),
            Self::Nvtx => ("nvidia-nvtx", "cuda-nvtx"),
            Self::Nccl => ("nvidia-nccl", "nccl"),
            Self::Nvml => return "It comes with NVIDIA's driver. A container needs the `utility` capability.".into(),
            Self::Magma => return "Install it with `conda install -c conda-forge magma`.".into(),
        };
        let major = if driver_major == Some(12) { 12 } else { 13 };
        // NCCL is no part of the toolkit, and its wheels keep their suffix.
        let (suffix, toolkit) = match (self, major) {
            (Self::Nccl, _) => (format!("-cu{major}"), "NVIDIA's libnccl2 package"),
            (_, 12) => ("-cu12".into(), "the CUDA toolkit"),
            _ => (String::new(), "the CUDA toolkit"),
        };
        let variable = self.variable().map(|name| format!(" If it is installed, set {name} to its file or folder."));
        format!(
            "Install it with `pip install {wheel}{suffix}`, with `conda install -c conda-forge {conda} \
             cuda-version={major}`, or with {toolkit}.{}",
            variable.unwrap_or_default()
        )
    }
}
