//! Reading ahead for a caller who goes through a volume a slice at a time.
//!
//! A slice takes a good part of the time of the whole bricks that it crosses. So once a read is one voxel on from the
//! last, the rest of those bricks is decoded with it and kept.

use spt_core::{ReadError, Region, Tolerance, Voxels, VoxelsMut, paste_rows, with_sample_type};

/// What is read of one channel.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Request {
    pub step: usize,
    pub tolerance: Tolerance,
    pub region: Region,
}

/// How much may be read ahead.
#[derive(Clone, Copy)]
pub(crate) struct Reach {
    /// The voxels of the volume.
    pub whole: Region,
    pub brick_cells: usize,
    pub most_voxels: usize,
}

/// The latest reads of one channel.
#[derive(Default)]
pub(crate) struct Slab {
    last: Option<Request>,
    /// What `voxels` are.
    held: Option<Request>,
    voxels: Voxels,
}

impl Request {
    fn is_of_same_field(&self, other: &Self) -> bool {
        self.step == other.step && self.tolerance == other.tolerance
    }

    /// If this is the slice beside `last`, the slices from it on to where its bricks end.
    fn ahead_of(&self, last: &Self, reach: Reach) -> Option<Region> {
        let region = self.region;
        let axis = (0..3).find(|&axis| region.range(axis) != last.region.range(axis))?;
        let at = region.start[axis];
        let before = last.region.start[axis];
        let is_beside = region.shape()[axis] == 1
            && at.abs_diff(before) == 1
            && last.region == region.with_range(axis, before..before + 1);
        let most = reach.most_voxels / region.len().max(1);
        if !is_beside || !self.is_of_same_field(last) || most < 2 {
            return None;
        }
        let brick = at / reach.brick_cells * reach.brick_cells;
        let slices = match at > before {
            true => at..(brick + reach.brick_cells).min(at + most),
            false => brick.max((at + 1).saturating_sub(most))..at + 1,
        };
        Some(region.with_range(axis, slices).intersection(&reach.whole))
    }
}

impl Slab {
    /// Fills `out` with what `request` asks for. `decode` gives any box of that step, at that tolerance.
    pub fn read(
        &mut self,
        request: Request,
        reach: Reach,
        out: VoxelsMut<'_>,
        decode: impl Fn(Region, VoxelsMut<'_>) -> Result<(), ReadError>,
    ) -> Result<(), ReadError> {
        let wanted = request.region;
        let last = self.last.replace(request);
        let serves =
            |held: &Request| request.is_of_same_field(held) && held.region.intersection(&wanted) == wanted;
        let held = match self.held.filter(serves) {
            Some(held) => held.region,
            None => {
                let Some(region) = last.and_then(|last| request.ahead_of(&last, reach)) else {
                    return decode(wanted, out);
                };
                self.held = None;
                self.voxels.reshape(out.sample_type(), region.shape());
                decode(region, self.voxels.as_mut())?;
                self.held = Some(Request { region, ..request });
                region
            }
        };
        with_sample_type!(out.sample_type(), T => {
            let kept = self.voxels.view::<T>().slice_move(wanted.relative_to(&held).slice());
            let [_, rows, columns] = wanted.shape();
            let out = out.into_view::<T>().into_slice().expect("voxels are in standard layout");
            for (slice, from) in out.chunks_exact_mut(rows * columns).zip(kept.outer_iter()) {
                paste_rows(from, slice, [rows, columns]);
            }
        });
        Ok(())
    }
}
