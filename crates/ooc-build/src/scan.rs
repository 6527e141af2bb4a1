//! One pass over a whole source, for its statistics.

use rayon::prelude::*;
use spt_core::{Progress, ReadError, Source, SourceExt, Statistics, Voxels, with_sample_type};
use spt_io::Scratch;

/// Reads all of `source` once, and returns the statistics of each channel. Progress is in bytes.
///
/// # Errors
/// If the source cannot be read, or `progress` breaks.
pub fn scan(
    source: &dyn Source,
    scratch: &Scratch,
    progress: Progress<'_>,
) -> Result<Vec<Statistics>, ReadError> {
    let info = source.info().clone();
    let memory = scratch.memory.saturating_sub(source.working_memory());
    let size = source.access().box_shape(
        info.shape,
        [1; 3],
        info.sample_type.size() * info.channels.len(),
        memory / 2,
    );
    let mut all: Vec<_> =
        info.channels.iter().map(|channel| Statistics::new(channel, info.sample_type)).collect();
    let (mut buffer, mut done) = (Voxels::zeros(info.sample_type, [0; 3]), 0);
    // All channels of a box in turn, since a chunk may hold them all.
    for (step, run) in (0..info.steps).flat_map(|step| info.region().tiles(size).map(move |run| (step, run)))
    {
        for (channel, total) in all.iter_mut().enumerate() {
            source.read_into(step, channel, run, &mut buffer)?;
            let empty = || Statistics::new(&info.channels[channel], info.sample_type);
            let parts: Vec<_> = with_sample_type!(info.sample_type, T => {
                let count = |part: &[T]| {
                    let mut statistics = empty();
                    let part = ndarray::ArrayView3::from_shape([1, 1, part.len()], part).expect("shape fits");
                    statistics.add(part, info.channels[channel].fill_as());
                    statistics
                };
                bytemuck::cast_slice(buffer.bytes()).par_chunks(1 << 18).map(count).collect()
            });
            parts.iter().for_each(|part| total.merge(part));
            done += buffer.bytes().len() as u64;
            if progress(done, info.total_bytes()).is_break() {
                return Err(ReadError::Cancelled);
            }
        }
    }
    Ok(all)
}
