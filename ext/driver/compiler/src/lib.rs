//! Compiles CUDA C++ with NVRTC, through a disk cache.
