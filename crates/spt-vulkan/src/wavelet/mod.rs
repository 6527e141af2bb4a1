//! Casting rays through the compressed pages of a wavelet tree.
