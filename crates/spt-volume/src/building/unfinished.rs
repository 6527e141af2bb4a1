//! Noticing steps that a running simulation or microscope has made room for, but has not written to their end.
//!
//! Such a step ends in missing voxels or zeros, where the step before it has values. Once stored, it could not be
//! taken back.

use crate::{InputOptions, Volume};
use spt_core::{ReadError, Region, Sample, Source, SourceExt, VolumeInfo, Voxels, with_sample_type};
use spt_io::appending::check_layout;
use std::path::Path;

/// The most voxels in one read.
const READ_VOXELS: usize = 1 << 18;
/// Fewer zeros in a row may well be data.
const LEAST_ZEROS: usize = 16;

/// What one part of a step holds.
#[derive(Default)]
struct Counts {
    missing: usize,
    zeros: usize,
    others: usize,
}

/// Counts the voxels of `part`, or only until one has a value if it is merely asked `if_blank`.
fn count(source: &dyn Source, at: Position, part: Region, if_blank: bool) -> Result<Counts, ReadError> {
    let sample_type = source.info().sample_type_of(at.channel);
    let channel = source.info().channels[at.channel].clone();
    let mut buffer = Voxels::zeros(sample_type, [0; 3]);
    let mut counts = Counts::default();
    for run in part.runs(READ_VOXELS) {
        source.read_into(at.step, at.channel, run, &mut buffer)?;
        with_sample_type!(sample_type, T => for sample in buffer.view::<T>() {
            match sample.unmasked(channel.fill_as()) {
                0.0 => counts.zeros += 1,
                value if value.is_nan() => counts.missing += 1,
                _ => counts.others += 1,
            }
        });
        if if_blank && counts.others > 0 {
            break;
        }
    }
    Ok(counts)
}

#[derive(Clone, Copy)]
struct Position {
    step: usize,
    channel: usize,
}

/// Counts `part` of the last step of the store at `path`, if there is one of the same layout as `info`.
fn count_in_store(
    path: &Path,
    memory: u64,
    info: &VolumeInfo,
    channel: usize,
    part: Region,
) -> Option<Counts> {
    // Whatever is wrong with the store, the append will say.
    let store = Volume::open_with(&[path.into()], &InputOptions { memory, ..Default::default() }).ok()?;
    check_layout(store.info(), info).ok()?;
    let step = store.info().steps.checked_sub(1)?;
    count(&*store.source(&[]), Position { step, channel }, part, false).ok()
}

/// How many steps at the start of `source` are whole. The `store` that they are for may be read in `memory` bytes.
pub(crate) fn whole_steps(source: &dyn Source, store: &Path, memory: u64) -> Result<usize, ReadError> {
    let steps = source.info().steps;
    let whole = source.info().region();
    let [nz, ny, _] = whole.shape();
    let last_slice = whole.with_range(0, nz - 1..nz);
    let last_row = last_slice.with_range(1, ny - 1..ny);
    let mut found = steps;
    for channel in 0..source.info().channels.len() {
        for end in [last_row, last_slice, whole] {
            let mut first_blank = steps;
            let mut has_zeros = false;
            while let Some(step) = first_blank.checked_sub(1) {
                let counts = count(source, Position { step, channel }, end, true)?;
                // Room that was made in one go is blank in one way.
                let is_alike = first_blank == steps || has_zeros == (counts.zeros > 0);
                if counts.others > 0 || (counts.zeros > 0 && counts.missing > 0) || !is_alike {
                    break;
                }
                has_zeros = counts.zeros > 0;
                first_blank = step;
            }
            if first_blank == steps {
                break;
            }
            let before = match first_blank.checked_sub(1) {
                Some(step) => Some(count(source, Position { step, channel }, end, false)?),
                None => count_in_store(store, memory, source.info(), channel, end),
            };
            let is_unfinished = match before {
                Some(before) if has_zeros => end.len() >= LEAST_ZEROS && before.others > end.len() / 2,
                Some(before) if end == whole => before.missing < end.len(),
                Some(before) => before.missing < end.len().div_ceil(2),
                None => end == whole && !has_zeros,
            };
            if is_unfinished {
                found = found.min(first_blank);
            }
        }
    }
    Ok(found)
}
