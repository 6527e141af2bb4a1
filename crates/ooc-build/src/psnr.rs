//! Trying bounds on all the leaves of a volume, to find those that give a PSNR.

use crate::leaves::leaf_bound;
use crate::plan::{self, Plan};
use crate::workspace::{Workspace, map_in_order};
use spt_codec::{Decoder, Leaf};
use spt_core::{
    Channel, NodeId, Octree, Progress, ReadError, Region, Sample, Source, SourceExt, ValueRange, Voxels,
    with_sample_type,
};
use spt_io::building::SquaredError;
use spt_io::{Retiled, Scratch};

/// What stays the same from one trial to the next.
pub(crate) struct Trials<'a> {
    source: Retiled<&'a dyn Source>,
    octree: &'a Octree,
    workspaces: Vec<Workspace>,
    /// So many leaves of one row are read at a time.
    batch: usize,
}

/// One channel in one trial.
#[derive(Clone, Copy)]
struct Setting<'a> {
    channel: &'a Channel,
    /// Both are in stored units.
    max_error: f64,
    peak: f64,
}

impl<'a> Trials<'a> {
    pub(crate) fn new(
        source: &'a dyn Source,
        octree: &'a Octree,
        scratch: &Scratch,
    ) -> Result<Self, ReadError> {
        let plan = Plan::new(octree, source.info(), scratch, source.working_memory())?;
        Ok(Self {
            source: Retiled::new(source, plan::footprint_edge(octree), plan.window.clone()),
            octree,
            workspaces: std::iter::repeat_with(Workspace::default).take(plan.workers).collect(),
            batch: 8 * plan.batch_parents(source.info().sample_type, 1),
        })
    }

    /// Each channel's squared errors under its bound, as shares of its peak. Both are physical. Progress is in bytes.
    pub(crate) fn errors(
        &mut self,
        bounds: &[f64],
        peaks: &[f64],
        progress: Progress<'_>,
    ) -> Result<Vec<SquaredError>, ReadError> {
        let Self { source, octree, workspaces, batch } = self;
        let info = source.info();
        let [layers, rows, columns] = octree.level_nodes(0);
        let mut errors = vec![SquaredError::default(); bounds.len()];
        let mut voxels = Voxels::default();
        let mut done = 0;
        for (step, index) in
            (0..info.steps).flat_map(|step| (0..bounds.len()).map(move |index| (step, index)))
        {
            let channel = &info.channels[index];
            let scale = channel.scale.abs();
            let setting = Setting { channel, max_error: bounds[index] / scale, peak: peaks[index] / scale };
            for nodes in Region::whole([layers, rows, columns]).tiles([1, 1, *batch]) {
                let [z, y, _] = nodes.start;
                let leaves: Vec<_> = nodes.range(2).map(|x| NodeId::new(0, [z, y, x])).collect();
                let region =
                    Region { end: octree.voxels(leaves[leaves.len() - 1]).end, ..octree.voxels(leaves[0]) };
                source.read_into(step, index, region, &mut voxels)?;
                let measure = |&leaf: &NodeId, workspace: &mut Workspace| {
                    let place = Place {
                        own: octree.voxels(leaf).relative_to(&region),
                        owned: octree.owned_voxels(leaf).shape(),
                    };
                    Ok(
                        with_sample_type!(voxels.sample_type(), T => error_of::<T>(setting, &voxels, place, workspace)),
                    )
                };
                // They are added in order, so that the sum does not depend on the threads.
                errors[index] = map_in_order(workspaces, &leaves, &measure)?
                    .into_iter()
                    .fold(errors[index], SquaredError::plus);
                done += leaves.iter().map(|&leaf| octree.owned_voxels(leaf).len()).sum::<usize>()
                    * voxels.sample_type().size();
                if progress(done as u64, info.total_bytes()).is_break() {
                    return Err(ReadError::Cancelled);
                }
            }
        }
        Ok(errors)
    }
}

/// Where a leaf is among the voxels that were read.
#[derive(Clone, Copy)]
struct Place {
    own: Region,
    /// The corner of it that exports take from this leaf.
    owned: [usize; 3],
}

fn error_of<T: Sample>(
    setting: Setting<'_>,
    voxels: &Voxels,
    place: Place,
    workspace: &mut Workspace,
) -> SquaredError {
    let Setting { channel, max_error, peak } = setting;
    let fill = channel.fill_as::<T>();
    let samples = voxels.view::<T>().slice_move(place.own.slice());
    let samples = samples.as_standard_layout();
    let range = ValueRange::of(samples.as_slice().expect("standard layout"), fill);
    let bound = leaf_bound::<T>(channel, range, max_error);
    let Leaf { base, refinement, .. } = workspace.encoder.leaf(samples.view(), fill, range, bound);
    let [brick, ..] = &mut workspace.bricks;
    let mut decoder = Decoder::new();
    decoder.base(base.as_ref(), place.own.shape(), brick).expect("a base that was just encoded");
    let refinement = refinement.as_ref().map(|layer| &layer.bytes[..]);
    let decoded = decoder.samples(brick, refinement, fill).expect("a refinement that was just encoded");
    let owned = Region::whole(place.owned).slice();
    SquaredError::of(samples.slice(owned).iter().zip(decoded.slice(owned)), fill, peak)
}
