//! A simulation that appends each step to a store as it goes. `spt view` can follow that store meanwhile.

use ndarray::{Array3, s};
use ooc_build::{Appender, Bound, BuildOptions};
use spt_core::{BrickSource, SampleType, Tolerance, VolumeInfo};
use spt_volume::store::Store;

const SIDE: usize = 48;

/// One explicit step of the heat equation, with cold walls.
fn diffuse(heat: &mut Array3<f32>) {
    let old = heat.clone();
    for (voxel, around) in
        heat.slice_mut(s![1..SIDE - 1, 1..SIDE - 1, 1..SIDE - 1]).iter_mut().zip(old.windows([3; 3]))
    {
        let faces = [[0, 1, 1], [2, 1, 1], [1, 0, 1], [1, 2, 1], [1, 1, 0], [1, 1, 2]];
        *voxel += 0.15 * faces.map(|face| around[face] - around[[1; 3]]).iter().sum::<f32>();
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("heat.spt");
    let (mut info, mut options) = (VolumeInfo::new(0, [SIDE; 3], SampleType::F32), BuildOptions::default());
    (info.channels[0].name, info.channels[0].units, info.time.units) =
        ("warming".into(), "K".into(), "s".into());
    options.max_error = Some(Bound::Absolute(0.01));
    let mut appender = Appender::create(&path, &info, &options)?;

    let mut heat = Array3::zeros([SIDE; 3]);
    heat.slice_mut(s![20..28, 20..28, 20..28]).fill(100f32);
    for step in 0..16 {
        // Once this returns, the step survives a crash, and readers see it.
        appender.push(heat.view(), Some(0.5 * f64::from(step)))?;
        diffuse(&mut heat);
    }

    let store = Store::open(&path, 64 << 20)?;
    let centre = store.reader(Tolerance::EXACT).history(0, [24; 3], 0..store.info().steps)?;
    println!("the centre cooled as {centre:.1}");
    Ok(())
}
