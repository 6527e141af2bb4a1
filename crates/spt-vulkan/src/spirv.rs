//! Shaders as SPIR-V.

use naga::back::spv;
use naga::proc::{BoundsCheckPolicies, BoundsCheckPolicy};
use spt_gpu::Shader;
use std::collections::HashSet;

pub(crate) fn write(shader: &Shader) -> Result<Vec<u32>, String> {
    // The host checks the indices that our own shaders follow.
    let bounds =
        if shader.needs_bounds_checks { BoundsCheckPolicy::Restrict } else { BoundsCheckPolicy::Unchecked };
    let options = spv::Options {
        lang_version: (1, 3),
        flags: spv::WriterFlags::empty(),
        bounds_check_policies: BoundsCheckPolicies {
            index: bounds,
            buffer: bounds,
            ..BoundsCheckPolicies::default()
        },
        // Every loop has a bound already, so naga's counter in each would only slow it.
        force_loop_bounding: false,
        // Only a user's code may divide by zero.
        emit_int_div_checks: shader.needs_bounds_checks,
        // Shaders write it before they read it. One thread would clear it a word at a time, and
        // lavapipe takes minutes to compile that.
        zero_initialize_workgroup_memory: spv::ZeroInitializeWorkgroupMemoryMode::None,
        ..spv::Options::default()
    };
    let words =
        spv::write_vec(&shader.module, &shader.info, &options, None).map_err(|error| error.to_string())?;
    Ok(without_workgroup_strides(&words))
}

/// naga gives every array a stride, which Vulkan forbids in workgroup memory (VUID-StandaloneSpirv-None-10684).
fn without_workgroup_strides(words: &[u32]) -> Vec<u32> {
    const HEADER_WORDS: usize = 5;
    // An instruction starts with its length in the high half of a word, and its opcode in the low.
    const TYPE_POINTER: u32 = 4 << 16 | 32;
    const DECORATE: u32 = 4 << 16 | 71;
    const WORKGROUP: u32 = 4;
    const ARRAY_STRIDE: u32 = 6;

    let (header, mut rest) = words.split_at(HEADER_WORDS);
    let mut instructions: Vec<&[u32]> =
        std::iter::from_fn(|| rest.split_off(..(*rest.first()? >> 16) as usize)).collect();
    let in_workgroup = |instruction: &&[u32]| match **instruction {
        [TYPE_POINTER, _, WORKGROUP, pointee] => Some(pointee),
        _ => None,
    };
    let types: HashSet<u32> = instructions.iter().filter_map(in_workgroup).collect();
    instructions.retain(
        |instruction| !matches!(instruction, [DECORATE, array, ARRAY_STRIDE, _] if types.contains(array)),
    );
    [header, &instructions.concat()].concat()
}

#[cfg(test)]
mod tests {
    use std::io::Write;
    use std::process::{Command, Stdio};

    #[test]
    #[ignore = "needs spirv-val"]
    fn every_shader_is_valid_for_vulkan() {
        for (name, shader) in spt_gpu::every_shader() {
            let mut command = Command::new("spirv-val");
            command.args(["--target-env", "vulkan1.1", "-"]).stdin(Stdio::piped()).stderr(Stdio::piped());
            let mut validator = command.spawn().expect("spirv-val is on the PATH");
            let words = super::write(&shader).unwrap();
            validator.stdin.take().unwrap().write_all(bytemuck::cast_slice(&words)).unwrap();
            let output = validator.wait_with_output().unwrap();
            assert!(output.status.success(), "{name}: {}", String::from_utf8_lossy(&output.stderr));
        }
    }
}
