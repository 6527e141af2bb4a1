//! Cutting the current frame into the brick pool.

use super::frames::Frames;
use super::shaders::{Constants, INFINITE, Stage};
use crate::pool::{Filler, Job, Pool};
use crate::queue::Queue;
use crate::{Binding, Buffer, Device, GpuError, Memory};
use bytemuck::Zeroable;
use spt_core::{NodeId, Octree};
use spt_render::backend::{BLOCKS, Filling, SurveyedBrick};

/// The bricks that are surveyed in one wait for the device.
const SURVEYED_AT_ONCE: usize = 8192;
/// A brick's first voxel and its shape, each padded.
type Extent = [[u32; 4]; 2];
/// For each block, twice its lowest code plus 1 if a sample is missing, and then its highest code.
type Extremes = [[i32; 2]; BLOCKS.pow(3)];

pub(super) struct Cutter {
    octree: Octree,
    extents: Buffer,
    results: Buffer,
    readback: Buffer,
}

fn surveyed_at_once(octree: &Octree) -> usize {
    octree.ordinals(0).len().min(SURVEYED_AT_ONCE)
}

impl Cutter {
    /// The device memory that one takes.
    pub fn memory(octree: &Octree) -> u64 {
        (surveyed_at_once(octree) * (size_of::<Extent>() + 2 * size_of::<Extremes>())) as u64
    }

    pub fn new(device: &dyn Device, octree: &Octree) -> Result<Self, GpuError> {
        let buffer = |bytes: usize, memory| device.buffer((surveyed_at_once(octree) * bytes) as u64, memory);
        Ok(Self {
            octree: octree.clone(),
            extents: buffer(size_of::<Extent>(), Memory::Device)?,
            results: buffer(size_of::<Extremes>(), Memory::Device)?,
            readback: buffer(size_of::<Extremes>(), Memory::Readback)?,
        })
    }

    fn job(&self, node: NodeId) -> Job {
        assert!(node.level == 0 && self.octree.contains(node), "a stream has only leaves");
        let voxels = self.octree.voxels(node);
        let xyz = |[z, y, x]: [usize; 3]| [x as u32, y as u32, z as u32];
        Job { source: xyz(voxels.start), shape: xyz(voxels.shape()), ..Job::zeroed() }
    }

    /// The codes that the bricks of `nodes`, which are distinct, hold. It waits for the device.
    pub fn survey(
        &self,
        queue: &mut Queue,
        frames: &mut Frames,
        nodes: &[NodeId],
    ) -> Result<Vec<SurveyedBrick>, GpuError> {
        let (common, channel) = frames.current();
        let program = common.program(&*queue.device, Stage::Survey)?;
        let block_cells = self.octree.brick_cells().div_ceil(BLOCKS) as u32;
        let constants = Constants { block_cells, ..common.constants(channel) };
        let extent = |&node: &NodeId| {
            let job = self.job(node);
            [job.source, job.shape].map(|[x, y, z]| [x, y, z, 0])
        };
        let mut bricks = Vec::with_capacity(nodes.len());
        for nodes in nodes.chunks(surveyed_at_once(&self.octree)) {
            let extents: Vec<Extent> = nodes.iter().map(extent).collect();
            queue.upload(bytemuck::cast_slice(&extents), &self.extents, 0)?;
            let mut bindings = common.bindings(channel);
            bindings.extend([&self.extents, &self.results].map(Binding::from));
            queue.dispatch(
                &program,
                bytemuck::bytes_of(&constants),
                bindings,
                [BLOCKS * BLOCKS, nodes.len()],
            )?;
            queue.read(&self.results, &self.readback, nodes.len() * size_of::<Extremes>(), &mut |bytes| {
                bricks.extend(bytes.chunks_exact(size_of::<Extremes>()).map(surveyed));
            })?;
        }
        Ok(bricks)
    }

    /// Records what puts bricks into their slots.
    pub fn fill(
        &self,
        queue: &mut Queue,
        frames: &mut Frames,
        pool: &mut Pool,
        bricks: &[(NodeId, Filling)],
    ) -> Result<(), GpuError> {
        let mut jobs = Vec::with_capacity(bricks.len());
        for &(node, filling) in bricks {
            let job = self.job(node);
            match filling {
                Filling::Narrow { slot, low, shift } => {
                    jobs.push((slot, Job { low: low.into(), shift: shift.into(), ..job }));
                }
                Filling::Wide { slots: [high, low] } => {
                    jobs.extend([(high, Job { part: 1, ..job }), (low, Job { part: 2, ..job })]);
                }
            }
        }
        let (common, channel) = frames.current();
        let constants = common.constants(channel);
        let filler = Filler {
            program: common.program(&*queue.device, Stage::Fill(pool.format()))?,
            constants: bytemuck::bytes_of(&constants),
            bindings: common.bindings(channel),
        };
        pool.fill(queue, &filler, &jobs)
    }
}

fn surveyed(bytes: &[u8]) -> SurveyedBrick {
    let value = |code: i32| if code.abs() < INFINITE { code as f32 } else { code as f32 * f32::INFINITY };
    let blocks: Extremes = bytemuck::pod_read_unaligned(bytes);
    SurveyedBrick {
        has_missing: blocks.iter().any(|[low, _]| low & 1 == 1),
        blocks: blocks.map(|[low, high]| [value(low >> 1), value(high)]),
    }
}
