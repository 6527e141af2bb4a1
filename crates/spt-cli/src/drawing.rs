//! The flags that say what draws a picture, and how close to the source it must be.

use crate::resources::Resources;
use crate::tolerance::ToleranceArguments;
use spt_volume::gpu::GpuChoice;
use spt_volume::{Accuracy, BackendChoice, BackendOptions, MovieOptions, Scene};
use std::sync::Arc;

#[derive(clap::Args)]
pub struct DrawingArguments {
    #[command(flatten)]
    pub backend: BackendArguments,
    /// Draw the finest data, however small on the screen
    #[arg(long, conflicts_with_all = ["tolerance", "spatial_tolerance", "temporal_tolerance"])]
    exact: bool,
    /// Never refine what is smaller than a pixel: the quickest, but thin features may be too dim
    #[arg(long, conflicts_with_all = ["exact", "tolerance", "spatial_tolerance", "temporal_tolerance"])]
    draft: bool,
    #[command(flatten)]
    tolerance: ToleranceArguments,
}

#[derive(clap::Args)]
pub struct BackendArguments {
    /// What marches the rays [default: a hardware GPU if there is one, else the CPU]
    #[arg(long)]
    backend: Option<BackendName>,
    /// The GPU to draw on, by a part of its name or by its number from 0 [default: the best]
    #[arg(long, value_name = "INDEX|NAME")]
    gpu: Option<GpuChoice>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum BackendName {
    Cpu,
    Vulkan,
    #[cfg(feature = "wgpu")]
    Wgpu,
}

impl DrawingArguments {
    /// The options for one picture of `scene`.
    pub fn options(&self, scene: Scene, resources: &Resources<'_>) -> MovieOptions {
        let host = resources.host.clone();
        MovieOptions {
            scene,
            tolerance: self.tolerance.bounds(),
            accuracy: self.exact.then_some(Accuracy::Exact).or(self.draft.then_some(Accuracy::Draft)),
            backend: self.backend.options(resources),
            notes: Arc::new(move |note| host.note(note)),
            ..MovieOptions::default()
        }
    }
}

impl BackendArguments {
    pub fn options(&self, resources: &Resources<'_>) -> BackendOptions {
        let choice = self.backend.map_or(BackendChoice::Automatic, |name| match name {
            BackendName::Cpu => BackendChoice::Cpu,
            BackendName::Vulkan => BackendChoice::Vulkan,
            #[cfg(feature = "wgpu")]
            BackendName::Wgpu => BackendChoice::Wgpu,
        });
        let gpu = self.gpu.clone().unwrap_or(GpuChoice::Turn(resources.cluster.number_on_this_node()));
        BackendOptions { choice, gpu, gpu_memory: resources.gpu_memory, samples: None }
    }
}
