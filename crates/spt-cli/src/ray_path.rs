//! The flags that bend rays through a `.wvt` file.

use crate::failure::Failure;
use crate::numbers::parse_positive;
use spt_volume::core::ReadError;
use spt_volume::render::RayPath;
use spt_volume::wavelet::WaveTree;
use spt_volume::{Scene, Volume};
use std::io::Read;
use std::path::PathBuf;

/// Larger files are not paths, and are not read to their end.
const MOST_SHADER_BYTES: u64 = 1 << 20;

#[derive(clap::Args)]
pub struct RayPathArguments {
    /// Bend the rays through a .wvt file: bend, lens or swirl, each with an optional radius in world units
    #[arg(long = "path", id = "ray_path", value_name = "NAME[:RADIUS]", value_parser = parse_path)]
    path: Option<RayPath>,
    /// Bend them on a GPU by a file of WGSL with `fn bend(point: vec3f, direction: vec3f, step: f32) -> vec3f`
    #[arg(long, value_name = "FILE", conflicts_with = "ray_path")]
    pub path_shader: Option<PathBuf>,
}

fn parse_path(text: &str) -> Result<RayPath, String> {
    let (name, radius) = text.split_once(':').map_or((text, None), |(name, radius)| (name, Some(radius)));
    let radius = radius.map(parse_positive).transpose()?;
    match name {
        "bend" => Ok(RayPath::Bend { towards: None, radius }),
        "lens" => Ok(RayPath::Lens { centre: None, radius }),
        "swirl" => Ok(RayPath::Swirl { axis: None, radius }),
        _ => Err(format!("`{name}` is not bend, lens or swirl")),
    }
}

impl RayPathArguments {
    /// Changes what is drawn as the flags ask.
    pub fn apply(&self, volume: &Volume, scene: &mut Scene) -> Result<(), Failure> {
        if (self.path.is_some() || self.path_shader.is_some()) && volume.downcast::<WaveTree>().is_none() {
            return Err(Failure::Usage("--path and --path-shader are for .wvt files".into()));
        }
        scene.path = self.path.clone().or(scene.path.take());
        if let Some(file) = &self.path_shader {
            let mut text = String::new();
            let read = std::fs::File::open(file)
                .and_then(|opened| opened.take(MOST_SHADER_BYTES).read_to_string(&mut text));
            read.map_err(|error| ReadError::io(file.display(), error))?;
            scene.path = Some(RayPath::Shader(text));
        }
        Ok(())
    }
}
