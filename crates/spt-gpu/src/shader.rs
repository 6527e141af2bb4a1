//! Shaders: joining their WGSL, checking it, and finding what they bind.

use crate::{Device, Format, GpuError, Program};
use naga::valid::{Capabilities, ModuleInfo, ValidationFlags, Validator};
use naga::{AddressSpace, ImageClass, Module, ScalarKind, StorageAccess, StorageFormat, TypeInner};
use spt_render::backend::{self, Lighting, Link};

/// A valid compute shader, whose entry point is `main` and whose bindings are in group 0.
pub struct Shader {
    /// Its code.
    pub module: Module,
    /// What validation found out.
    pub info: ModuleInfo,
    /// Whether it has a user's code, whose indices must be kept in bounds.
    pub needs_bounds_checks: bool,
}

/// What a shader declares at a binding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "the variants describe the fields")]
pub enum BindingKind {
    /// A uniform buffer.
    Uniform,
    /// A storage buffer.
    Storage { is_written: bool },
    /// A texture that is read.
    Texture(Format),
    /// A texture that is written.
    StorageTexture(Format),
    /// A sampler that clamps, and that interpolates if the shader has a [`Format::Filtered`] texture.
    Sampler { is_linear: bool },
}

impl Shader {
    /// Parses and checks `source`. An error points into it.
    pub(crate) fn parse(source: &str) -> Result<Self, String> {
        Self::check(parse_module(source)?, source)
    }

    /// Checks `module`, which was parsed from `source`.
    pub(crate) fn check(module: Module, source: &str) -> Result<Self, String> {
        let capabilities = Capabilities::default()
            | Capabilities::STORAGE_TEXTURE_16BIT_NORM_FORMATS
            | Capabilities::SHADER_FLOAT16_IN_FLOAT32;
        let mut validator = Validator::new(ValidationFlags::all(), capabilities);
        let info = validator.validate(&module).map_err(|error| error.emit_to_string(source))?;
        Ok(Self { module, info, needs_bounds_checks: false })
    }

    /// The number and kind of each binding.
    pub fn bindings(&self) -> Vec<(u32, BindingKind)> {
        let globals = || self.module.global_variables.iter().map(|(_, global)| global);
        let texture_of = |global: &naga::GlobalVariable| match self.module.types[global.ty].inner {
            TypeInner::Image { class, .. } => {
                Some(texture_kind(class, global.name.as_deref() == Some("palette")))
            }
            _ => None,
        };
        let is_linear =
            globals().any(|global| texture_of(global) == Some(BindingKind::Texture(Format::Filtered)));
        let kind_of = |global: &naga::GlobalVariable| match global.space {
            AddressSpace::Uniform => BindingKind::Uniform,
            AddressSpace::Storage { access } => {
                BindingKind::Storage { is_written: access.contains(StorageAccess::STORE) }
            }
            _ => texture_of(global).unwrap_or(BindingKind::Sampler { is_linear }),
        };
        globals().filter_map(|global| Some((global.binding.as_ref()?.binding, kind_of(global)))).collect()
    }
}

/// WGSL gives the colour tables the type of a filtered pool, so only their name tells them apart.
fn texture_kind(class: ImageClass, is_palette: bool) -> BindingKind {
    match class {
        _ if is_palette => BindingKind::Texture(Format::Colours),
        ImageClass::Sampled { kind: ScalarKind::Float, .. } => BindingKind::Texture(Format::Filtered),
        ImageClass::Storage { format: StorageFormat::R16Unorm, .. } => {
            BindingKind::StorageTexture(Format::Filtered)
        }
        ImageClass::Storage { .. } => BindingKind::StorageTexture(Format::Paired),
        _ => BindingKind::Texture(Format::Paired),
    }
}

pub(crate) fn parse_module(source: &str) -> Result<Module, String> {
    naga::front::wgsl::parse_str(source).map_err(|error| error.emit_to_string(source))
}

/// One of our own shaders, which a test shows to be valid.
pub(crate) fn own(source: &str) -> Shader {
    Shader::parse(source).unwrap_or_else(|why| panic!("{why}"))
}

/// The programs of a family of shaders, each compiled when it is first needed.
pub(crate) struct Programs<K>(Vec<(K, Program)>);

impl<K> Default for Programs<K> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<K: PartialEq + Copy> Programs<K> {
    /// The program for `key`, whose WGSL is `source`.
    pub fn get(
        &mut self,
        device: &dyn Device,
        key: K,
        source: impl FnOnce(K) -> String,
    ) -> Result<Program, GpuError> {
        if let Some((_, program)) = self.0.iter().find(|(known, _)| *known == key) {
            return Ok(program.clone());
        }
        let program = device.program(&own(&source(key)))?;
        self.0.push((key, program.clone()));
        Ok(program)
    }
}

/// The text of a file in `shaders/`.
macro_rules! wgsl {
    ($name:literal) => {
        include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/shaders/", $name, ".wgsl"))
    };
}
pub(crate) use wgsl;

/// Declares WGSL constants from pairs of a name and a value.
pub(crate) fn constants<T: std::fmt::Debug>(suffix: &str, values: &[(&str, T)]) -> String {
    values.iter().map(|(name, value)| format!("const {name} = {value:?}{suffix};\n")).collect()
}

/// The constants of `spt_render::backend`, so that shaders and the CPU cannot drift apart.
pub(crate) fn shared_constants() -> String {
    let numbers = [
        ("LAST_ENTRY", (backend::TABLE_LEN - 1) as f32),
        ("OPAQUE", backend::OPAQUE),
        ("HEAVIEST_RUN", backend::RunLimit::HEAVIEST),
        ("MIDWAY", backend::MIDWAY),
        ("SLICE_MARGIN", backend::SLICE_MARGIN),
        ("END_MARGIN", backend::END_MARGIN),
        ("MISSING", backend::MISSING),
        ("VALUE_LIMIT", backend::VALUE_LIMIT),
        ("AMBIENT", Lighting::AMBIENT),
        ("DIFFUSE", Lighting::DIFFUSE),
        ("SPECULAR", Lighting::SPECULAR),
    ];
    let words = [
        ("DRAWN", Link::DRAWN),
        ("BRANCH", Link::BRANCH),
        ("PAGE", Link::PAGE),
        ("CONSTANT", backend::Encoding::Constant as u32),
        ("NARROW", backend::Encoding::Narrow as u32),
        ("SEGMENTS", backend::Encoding::Segments as u32),
    ];
    let [red, green, blue] = backend::LUMA;
    let luma = format!("const LUMA = vec3({red:?}, {green:?}, {blue:?});\n");
    constants("", &numbers) + &constants("u", &words) + &luma
}
