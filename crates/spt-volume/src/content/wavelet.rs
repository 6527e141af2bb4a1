//! `.wvt` files.

use super::{Content, StoreDescription};
use crate::wavelet::TreeCaster;
use crate::{BackendOptions, Error};
use serde_json::json;
use spt_core::{BrickSource, Progress, Source, Tolerance, VolumeInfo};
use spt_io::{ByteSource, Damage};
use spt_render::{RenderOptions, Renderer};
use std::sync::Arc;
use wavetree::{Background, Coding, Recipe, WaveTree};

pub(super) fn open(bytes: Arc<dyn ByteSource>, memory: u64) -> Result<Box<dyn Content>, Error> {
    Ok(Box::new(WaveTree::from_bytes(bytes, memory)?))
}

impl Content for WaveTree {
    fn info(&self) -> &VolumeInfo {
        self.info()
    }

    fn bricks(&self) -> Arc<dyn BrickSource> {
        Arc::new(self.clone())
    }

    fn lend(&self, _: &[Tolerance], work: &mut dyn FnMut(&dyn Source)) {
        work(&mut self.reader());
    }

    fn memory(&self) -> u64 {
        self.memory()
    }

    fn describe(&self) -> Result<Option<StoreDescription>, Error> {
        let (Recipe { coding, background, .. }, bytes, parts) =
            (*self.recipe(), self.size()?, self.part_count());
        let (levels, side, psnr) = (self.levels().len(), coding.page_side(), self.psnr());
        let bits = 8.0 * bytes as f64 / self.info().region().len() as f64;
        let mode = match coding {
            Coding::Adaptive => "adaptive mode".into(),
            Coding::Paper { fanout, bits } => {
                format!("paper mode with a fan-out of {fanout} and {bits} bits")
            }
        };
        let mut lines = vec![(
            "tree",
            format!("{levels} level(s) of pages of {side} voxels, {mode}, {bits:.3} bits a voxel"),
        )];
        lines.extend(background.map(|Background { colour: [red, green, blue], tolerance }| {
            ("dropped", format!("colours within {tolerance} of {red},{green},{blue}"))
        }));
        lines.extend((parts > 0).then(|| ("parts", format!("{parts}, in the folder that ends in .parts"))));
        let fields = [
            ("coding", json!(coding)),
            ("levels", json!(levels)),
            ("bits_per_voxel", json!(bits)),
            ("psnr", json!(psnr)),
            ("background", json!(background)),
            ("parts", json!(parts)),
        ];
        let fields = fields.into_iter().map(|(name, value)| (name.into(), value)).collect();
        let fidelity = match (psnr.is_finite(), self.max_error() > 0.0) {
            (true, _) => format!("{psnr:.2} dB"),
            (false, true) => "error-bounded".into(),
            (false, false) => "lossless".into(),
        };
        Ok(Some(StoreDescription { format: "wvt", fidelity, bytes: Some(bytes), lines, fields }))
    }

    fn verify(&self, progress: Progress<'_>) -> Result<Vec<Damage>, Error> {
        Ok(self.verify(progress)?)
    }

    fn renderer(&self, backend: BackendOptions, options: RenderOptions) -> Result<Renderer<'static>, Error> {
        #[cfg_attr(not(feature = "vulkan"), allow(unused_mut))]
        let mut caster = TreeCaster { tree: self.clone(), gpu: None };
        #[cfg(feature = "vulkan")]
        let backend = backend.on_vulkan(|options| {
            let (gpu, backend) = spt_vulkan::wavelet::WaveletCaster::new(self.clone(), options)?;
            caster.gpu = Some(Box::new(gpu));
            Ok(backend)
        })?;
        #[cfg(not(feature = "vulkan"))]
        let backend = backend.open()?;
        Ok(Renderer::new(self.bricks(), backend, options)?.with_caster(Box::new(caster)))
    }
}
