//! A simulated CUDA driver that needs no GPU.
