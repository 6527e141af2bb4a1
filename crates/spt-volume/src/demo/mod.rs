//! A simulated smoke plume, so that there is something to build and look at with nothing to download.

mod fluid;
mod grid;
mod waves;

pub use waves::Waves;

use fluid::Fluid;
use spt_core::{
    Access, Coordinates, Hints, ReadError, Region, Reusable, SampleType, Source, VolumeInfo, VoxelsMut,
};
use spt_render::{Scene, TransferPoint};

/// Steps that are simulated before the first that is kept, while there is little to see.
const WARM_UP: usize = 24;

/// Buoyant smoke in a closed box, simulated as it is read. Its values run from 0 to 1.
pub struct Plume {
    info: VolumeInfo,
    fluid: Reusable<Option<Fluid>>,
}

impl Plume {
    /// A plume of `steps` steps on a grid about `width` voxels wide and deep, and half as tall again.
    pub fn new(width: usize, steps: usize) -> Self {
        let fluid = Fluid::new(width.max(8).div_ceil(4) * 2);
        let mut info = VolumeInfo::new(steps, fluid.smoke().dim().into(), SampleType::F32);
        info.channels[0].name = "smoke".into();
        info.axes.iter_mut().for_each(|axis| axis.coordinates = Coordinates::Even { origin: 0.0, step: 1.0 });
        Self { info, fluid: Reusable::default() }
    }

    /// A scene that shows the plume as glowing gas.
    pub fn scene(&self) -> Scene {
        let width = self.info.shape[2] as f64;
        let points = [
            (0.015, [0.05, 0.10, 0.45], 0.0),
            (0.08, [0.15, 0.35, 0.90], 0.06),
            (0.22, [0.75, 0.20, 0.65], 0.20),
            (0.45, [1.00, 0.45, 0.12], 0.45),
            (0.80, [1.00, 0.95, 0.70], 0.80),
        ];
        let transfer = points.map(|(value, rgb, opacity)| TransferPoint { value, rgb, opacity }).into();
        let mut scene =
            Scene { opacity_length: Some(width / 100.0), shading: Some(true), ..Scene::default() };
        scene.shadows = true;
        scene.channels.push(spt_render::ChannelStyle { transfer: Some(transfer), ..Default::default() });
        // The colours change within a voxel at the smoke's edge, where longer steps would show as rings.
        scene.step = Some(0.125);
        scene.background = Some([0.02, 0.02, 0.05]);
        scene.camera.target = Some([0.5, 0.5, 0.75].map(|share| share * width));
        scene.camera.eye = Some([3.2, 2.1, 1.1].map(|share| share * width));
        scene
    }
}

impl Source for Plume {
    fn info(&self) -> &VolumeInfo {
        &self.info
    }

    fn hints(&self) -> Hints<'_> {
        let hash = xxhash_rust::xxh3::xxh3_128(concat!("plume ", env!("CARGO_PKG_VERSION")).as_bytes());
        Hints::default()
            .with_access(Access::InOrder)
            .holding(6 * self.info.step_bytes())
            .with_fingerprint(move || Some(hash))
    }

    fn read(&self, step: usize, _: usize, region: Region, out: VoxelsMut<'_>) -> Result<(), ReadError> {
        self.fluid.with(|kept| {
            kept.take_if(|fluid| fluid.steps() > WARM_UP + step);
            let fluid = kept.get_or_insert_with(|| Fluid::new(self.info.shape[2] / 2));
            (fluid.steps()..WARM_UP + step).for_each(|_| fluid.advance());
            out.into_view().assign(&fluid.smoke().slice(region.slice()));
        });
        Ok(())
    }
}
