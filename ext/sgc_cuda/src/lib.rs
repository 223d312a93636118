//! The native extension of the sgc-cuda gem.
