//! Reads every voxel of an input through the library, and does nothing with them.
//!
//! Usage: `read PATH MEBIBYTES`.

use spt_volume::core::Voxels;
use spt_volume::{InputOptions, Source, SourceExt};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [path, mebibytes] = &arguments[..] else { return Err("usage: read PATH MEBIBYTES".into()) };
    let half = mebibytes.parse::<u64>()? << 19;
    let input =
        spt_volume::formats::open(&[path.into()], &InputOptions { memory: half, ..Default::default() })?;
    let info = input.info().clone();
    let size =
        input.access().box_shape(info.shape, [1; 3], info.sample_type.size() * info.channels.len(), half / 2);
    let mut buffer = Voxels::zeros(info.sample_type, [0; 3]);
    for (step, region) in
        (0..info.steps).flat_map(|step| info.region().tiles(size).map(move |region| (step, region)))
    {
        (0..info.channels.len())
            .try_for_each(|channel| input.read_into(step, channel, region, &mut buffer))?;
    }
    Ok(())
}
