//! Reading a store for analysis: boxes of voxels, and points over time.

use crate::Store;
use crate::layout::LeafSlices;
use crate::slabs::Request;
use crate::store::Workspace;
use ndarray::{Array1, ArrayView3};
use spt_core::{
    Access, BrickKey, BrickSource, CutFinder, CutOrder, Hints, Layer, NodeId, NodeInfo, ReadError, Region,
    Sample, Source, TimeSpan, Tolerance, Verdict, VolumeInfo, VoxelsMut, paste_rows, with_sample_type,
};
use std::ops::Range;
use std::sync::{Mutex, PoisonError};

/// A [`Store`] as a [`Source`] of full-size voxels in the stored type, to within a tolerance.
///
/// A voxel has the same value in whichever box it is read.
#[derive(Clone)]
pub struct StoreReader {
    store: Store,
    tolerances: Vec<Tolerance>,
    info: VolumeInfo,
}

impl StoreReader {
    pub(crate) fn new(store: Store, mut tolerances: Vec<Tolerance>) -> Self {
        let mut info = store.info().clone();
        for (channel, tolerance) in info.channels.iter_mut().zip(&mut tolerances) {
            if channel.is_segments() {
                *tolerance = Tolerance::EXACT;
            }
            channel.max_error = channel.max_error.max(tolerance.total).min(f64::MAX);
        }
        Self { store, tolerances, info }
    }

    /// Whether what a node's base gives is still within the tolerance once it is rounded to samples.
    fn accepts(&self, channel: usize, info: &NodeInfo) -> bool {
        let mut tolerance = self.tolerances[channel];
        let sample_type = self.info.sample_type_of(channel);
        let channel = &self.info.channels[channel];
        let magnitude = info.range.magnitude();
        let scale = channel.scale.abs();
        let stored_magnitude = ((magnitude + channel.offset.abs()) / scale)
            .min(with_sample_type!(sample_type, T => Sample::to_f64(T::MAX)));
        let stored = (tolerance.total - channel.unpacking_error(sample_type, info.range)) / scale;
        let rounding = sample_type.rounding_error(stored_magnitude);
        if tolerance.total.is_finite() {
            // An integer that is off by under n + 1/2 rounds to one that is off by at most n.
            let room =
                if sample_type.is_float() { stored - rounding } else { stored.floor() + 0.999 - rounding };
            tolerance.total = (room * scale).max(0.0);
        }
        let fill = channel.fill.map(|fill| channel.physical(fill.to_f64()));
        let may_become_fill = fill.is_some_and(|fill| (info.range.min..=info.range.max).contains(&fill));
        tolerance.accepts(info) && !may_become_fill
    }

    /// The bricks that own the voxels of `region`.
    fn cut(&self, step: usize, channel: usize, region: Region) -> Result<Vec<BrickKey>, ReadError> {
        if self.tolerances[channel].total == 0.0 {
            let span = TimeSpan::step(step);
            let layer = Layer::Refined;
            let leaves =
                self.store.octree().leaves_owning(region).indices().map(|index| NodeId::new(0, index));
            return Ok(leaves.map(|node| BrickKey { channel, span, node, layer }).collect());
        }
        let test = |node: NodeId, info: &NodeInfo| {
            if self.store.octree().owned_voxels(node).intersection(&region).is_empty() {
                Verdict::Hide
            } else if self.accepts(channel, info) {
                Verdict::Accept
            } else {
                Verdict::Reject
            }
        };
        // Of the three orders, only this one chooses for a voxel without regard to what else is read.
        let cut = CutFinder::new(CutOrder::SpaceFirst, test).find(&self.store, channel, step)?;
        Ok(cut.bricks.iter().map(|brick| brick.key).collect())
    }

    /// Hands the voxels of `region` that the brick of `key` owns to `sink`, in boxes.
    fn reconstruct<T: Sample>(
        &self,
        key: BrickKey,
        region: Region,
        Workspace { reader, resampler, brick, other }: &mut Workspace,
        mut sink: impl FnMut(Region, ArrayView3<'_, T>),
    ) -> Result<(), ReadError> {
        let records = self.store.records();
        let octree = self.store.octree();
        let node = self.store.stored_node(key)?;
        let samples = octree.samples(key.node);
        let fill = self.info.channels[key.channel].fill_as();
        let wanted = octree.owned_voxels(key.node).intersection(&region);
        if key.node.level == 0 {
            let inside = wanted.relative_to(&samples);
            let part =
                LeafSlices { node: &node, shape: samples.shape(), layer: key.layer, slices: inside.range(0) };
            let slices = reader.slices(records, part, fill, brick)?;
            sink(wanted, slices.slice(inside.with_range(0, 0..inside.shape()[0]).slice()));
            return Ok(());
        }
        reader.base(records, node.base, samples.shape(), brick)?;
        wanted.tiles([octree.brick_cells(); 3]).try_for_each(|tile| {
            let masked = node.classes != crate::layout::Classes::FINITE;
            resampler.interpolate(octree, (key.node, brick), masked, (0, tile), other);
            sink(tile, reader.samples(records, other, None, fill)?);
            Ok(())
        })
    }

    fn decode(
        &self,
        step: usize,
        channel: usize,
        region: Region,
        out: VoxelsMut<'_>,
    ) -> Result<(), ReadError> {
        self.store.prefetch_nodes(&[channel], step..step + self.store.lookahead());
        let mut keys = self.cut(step, channel, region)?;
        keys.sort_by_cached_key(|&key| self.store.place_of(key));
        self.store.prefetch(&keys);
        let [_, rows, columns] = region.shape();
        with_sample_type!(out.sample_type(), T => {
            // Copying into fresh memory can take as long as decoding, so each slice has a lock of its own.
            let out = out.into_view::<T>().into_slice().expect("voxels are in standard layout");
            let slices: Vec<_> = out.chunks_exact_mut(rows * columns).map(Mutex::new).collect();
            self.store.for_each(&keys, |&key, workspace| {
                self.reconstruct(key, region, workspace, |part, voxels| {
                    let part = part.relative_to(&region);
                    for (slice, from) in slices[part.range(0)].iter().zip(voxels.outer_iter()) {
                        let mut slice = slice.lock().unwrap_or_else(PoisonError::into_inner);
                        let first = part.start[1] * columns + part.start[2];
                        paste_rows(from, &mut slice[first..], [rows, columns]);
                    }
                })
            })
        })
    }

    /// The physical values of the voxel at `index` (z, y, x) over `steps`, with NaN where it is missing.
    ///
    /// # Errors
    /// If the request is outside the volume, or the store cannot be read.
    pub fn history(
        &self,
        channel: usize,
        index: [usize; 3],
        steps: Range<usize>,
    ) -> Result<Array1<f64>, ReadError> {
        let point = Region { start: index, end: index.map(|i| i.saturating_add(1)) };
        self.info.check_request(steps.end.saturating_sub(1), channel, point)?;
        self.store.prefetch_nodes(&[channel], steps.clone());
        let keys = steps.map(|step| self.cut(step, channel, point)).collect::<Result<Vec<_>, _>>()?.concat();
        self.store.prefetch(&keys);
        // A time node is decoded once for all of its steps.
        let runs: Vec<_> = keys.chunk_by(PartialEq::eq).map(|run| (run, Mutex::new(f64::NAN))).collect();
        let sample_type = self.info.sample_type_of(channel);
        let channel = &self.info.channels[channel];
        self.store.for_each(&runs, |(run, value), workspace| {
            with_sample_type!(sample_type, T => self.reconstruct::<T>(run[0], point, workspace, |_, voxel| {
                *value.lock().unwrap_or_else(PoisonError::into_inner) = voxel[[0; 3]].unmasked(channel.fill_as());
            }))
        })?;
        let repeated = |(run, value): (&[BrickKey], Mutex<f64>)| {
            std::iter::repeat_n(
                channel.physical(value.into_inner().unwrap_or_else(PoisonError::into_inner)),
                run.len(),
            )
        };
        Ok(runs.into_iter().flat_map(repeated).collect())
    }
}

impl Source for StoreReader {
    fn info(&self) -> &VolumeInfo {
        &self.info
    }

    fn hints(&self) -> Hints<'_> {
        let is_exact = self.tolerances.iter().all(|tolerance| tolerance.total == 0.0);
        let identity = self.store.identity().filter(|_| is_exact);
        Hints::default()
            .with_access(Access::Chunks([self.store.octree().brick_cells(); 3]))
            .holding(self.store.memory())
            .with_fingerprint(move || Some(identity? ^ u128::from(self.store.records().size())))
            // A step stays the same when others are appended.
            .with_step_fingerprints(move |step| Some(identity? ^ ((step as u128) << 64)))
    }

    fn read(&self, step: usize, channel: usize, region: Region, out: VoxelsMut<'_>) -> Result<(), ReadError> {
        let decode = |region, out: VoxelsMut<'_>| self.decode(step, channel, region, out);
        if !region.shape().contains(&1) {
            return decode(region, out);
        }
        let request = Request { step, tolerance: self.tolerances[channel], region };
        self.store.slab(channel).try_with(|slab| match slab {
            Some(slab) => slab.read(request, self.store.reach(), out, decode),
            None => decode(region, out),
        })
    }
}
