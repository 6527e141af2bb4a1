//! WGSL to SPIR-V. The build script includes this file.

use naga::back::spv;
use naga::valid::{Capabilities, ValidationFlags, Validator};

/// The words of the module, or a message that points into `source`.
pub(crate) fn compile(source: &str) -> Result<Vec<u32>, String> {
    let module = naga::front::wgsl::parse_str(source).map_err(|error| error.emit_to_string(source))?;
    let mut validator = Validator::new(ValidationFlags::all(), Capabilities::IMMEDIATES);
    let info = validator.validate(&module).map_err(|error| error.emit_to_string(source))?;
    // The host bounds every loop, so a counter in each would only slow it.
    let options = spv::Options {
        lang_version: (1, 3),
        flags: spv::WriterFlags::empty(),
        force_loop_bounding: false,
        // Shaders write it before they read it. One thread would clear it a word at a time, and
        // lavapipe takes minutes to compile that.
        zero_initialize_workgroup_memory: spv::ZeroInitializeWorkgroupMemoryMode::None,
        ..spv::Options::default()
    };
    spv::write_vec(&module, &info, &options, None).map_err(|error| error.to_string())
}
