//! Compiles each variant of the shader from WGSL to SPIR-V.

#[path = "src/variant.rs"]
mod variant;

use naga::back::spv;
use naga::valid::{Capabilities, ValidationFlags, Validator};
use std::error::Error;
use std::path::PathBuf;
use std::{env, fs};
use variant::{Content, Variant};

const SOURCES: [&str; 3] = ["shaders/bindings.wgsl", "shaders/field.wgsl", "shaders/march.wgsl"];

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=shaders");
    let shared = SOURCES.into_iter().map(fs::read_to_string).collect::<Result<String, _>>()?;
    let mut modules = String::new();
    for variant @ Variant { mode, content, lit } in Variant::all() {
        let (plain, colour) = (content == Content::Plain, content == Content::Colour);
        let source = format!(
            "{shared}const MODE = {mode}; const PLAIN = {plain}; const COLOUR = {colour}; const LIT = {lit};"
        );
        let words = compile(&source).unwrap_or_else(|why| panic!("{variant:?}: {why}"));
        modules += &format!("&{words:?},\n");
    }
    let folder = PathBuf::from(env::var_os("OUT_DIR").ok_or("OUT_DIR is not set")?);
    Ok(fs::write(folder.join("modules.rs"), format!("&[{modules}]"))?)
}

fn compile(source: &str) -> Result<Vec<u32>, String> {
    let module = naga::front::wgsl::parse_str(source).map_err(|error| error.emit_to_string(source))?;
    let mut validator = Validator::new(ValidationFlags::all(), Capabilities::IMMEDIATES);
    let info = validator.validate(&module).map_err(|error| error.emit_to_string(source))?;
    // The host bounds every loop, so a counter in each would only slow it.
    let options = spv::Options {
        lang_version: (1, 3),
        flags: spv::WriterFlags::empty(),
        force_loop_bounding: false,
        ..spv::Options::default()
    };
    spv::write_vec(&module, &info, &options, None).map_err(|error| error.to_string())
}
