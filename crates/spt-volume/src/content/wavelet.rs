//! `.wvt` files.

use super::Content;
use crate::describe::StoreDescription;
use crate::wavelet::TreeCaster;
use crate::{BackendOptions, Error};
use serde_json::json;
use spt_core::{BrickSource, Progress, Source, Tolerance, VolumeInfo};
use spt_io::Damage;
use spt_render::{RenderOptions, Renderer};
use std::sync::Arc;
use wavetree::{Background, Coding, Recipe, WaveTree};

impl Content for WaveTree {
    fn info(&self) -> &VolumeInfo {
        self.info()
    }

    fn bricks(&self) -> Arc<dyn BrickSource> {
        Arc::new(self.clone())
    }

    fn source(&self, _: &[Tolerance]) -> Arc<dyn Source> {
        Arc::new(self.reader())
    }

    fn describe(&self) -> Result<Option<StoreDescription>, Error> {
        let Recipe { coding, background, .. } = *self.recipe();
        let bytes = self.size()?;
        let levels = self.levels().len();
        let side = coding.page_side();
        let bits = 8.0 * bytes as f64 / self.info().region().len() as f64;
        let mode = match coding {
            Coding::Adaptive => "adaptive mode".into(),
            Coding::Paper { fanout, bits } => {
                format!("paper mode with a fan-out of {fanout} and {bits} bits")
            }
        };
        let mut description = StoreDescription::new("wvt", self.info(), Some(bytes));
        if self.psnr().is_finite() {
            description.fidelity = format!("{:.2} dB", self.psnr());
        }
        let tree = format!("{levels} level(s) of pages of {side} voxels, {mode}, {bits:.3} bits a voxel");
        description.lines.push(("tree", tree));
        if let Some(Background { colour: [red, green, blue], tolerance }) = background {
            description
                .lines
                .push(("dropped", format!("colours within {tolerance} of {red},{green},{blue}")));
        }
        description.set("coding", json!(coding));
        description.set("levels", json!(levels));
        description.set("bits_per_voxel", json!(bits));
        description.set("psnr", json!(self.psnr()));
        description.set("background", json!(background));
        description.note_parts(self.part_count());
        Ok(Some(description))
    }

    fn verify(&self, progress: Progress<'_>) -> Result<Vec<Damage>, Error> {
        Ok(self.verify(progress)?)
    }

    fn renderer(&self, backend: BackendOptions, options: RenderOptions) -> Result<Renderer<'static>, Error> {
        #[cfg_attr(not(feature = "gpu"), allow(unused_mut))]
        let mut caster = TreeCaster::new(self.clone());
        #[cfg(feature = "gpu")]
        let backend = backend.on_gpu(|gpu| {
            let (on_gpu, backend) = spt_gpu::wavelet::WaveletCaster::new(self.clone(), gpu);
            caster.gpu = Some(on_gpu);
            Ok(Box::new(backend))
        })?;
        #[cfg(not(feature = "gpu"))]
        let backend = backend.open()?;
        Ok(Renderer::new(self.bricks(), backend, options)?.with_caster(Box::new(caster)))
    }
}
