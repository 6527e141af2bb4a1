//! The shaders of the feature.

pub(crate) fn compile() -> std::io::Result<()> {
    super::write_modules("wavelet.rs", [])
}
