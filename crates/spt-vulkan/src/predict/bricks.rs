//! Cutting the current frame into the brick pool.

use super::frames::{Frames, read_back};
use super::shaders::{Constants, Shader};
use crate::VulkanError;
use crate::atlas::Atlas;
use crate::device::Device;
use crate::memory::Buffer;
use crate::stream::Stream;
use bytemuck::{Pod, Zeroable};
use gpu_allocator::MemoryLocation;
use spt_core::{NodeId, Octree};
use spt_render::backend::{BLOCKS, Filling, SurveyedBrick};
use std::sync::Arc;

/// The jobs that are uploaded together. A survey of them is one wait for the device.
const JOBS: usize = 4096;
/// The slots that are filled between two barriers.
const SLOTS: usize = 128;
const SURVEY_BYTES: usize = BLOCKS.pow(3) * 8;
/// As in the shaders.
const FILL_THREADS: usize = 128;
const INFINITE: i32 = 0x10000;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Job {
    start: [u32; 3],
    /// 0 for narrow samples, and 1 and 2 for the high and the low halves of wide ones.
    part: u32,
    shape: [u32; 3],
    low: i16,
    shift: u16,
}

pub(super) struct Cutter {
    octree: Octree,
    jobs: Buffer,
    results: Buffer,
    readback: Buffer,
}

fn slot_words(octree: &Octree) -> usize {
    octree.samples(NodeId::new(0, [0; 3])).len().div_ceil(2)
}

/// The bytes of the jobs, their results, and what is read back of those.
fn buffer_bytes(octree: &Octree) -> [u64; 3] {
    let leaves = octree.ordinals(0).len();
    let surveys = leaves.min(JOBS) * SURVEY_BYTES;
    [JOBS * size_of::<Job>(), surveys.max((2 * leaves).min(SLOTS) * 4 * slot_words(octree)), surveys]
        .map(|bytes| bytes as u64)
}

impl Cutter {
    /// The device memory that one takes.
    pub fn memory(octree: &Octree) -> u64 {
        buffer_bytes(octree).iter().sum()
    }

    pub fn new(device: &Arc<Device>, octree: &Octree) -> Result<Self, VulkanError> {
        let ([jobs, results, readback], own) =
            (buffer_bytes(octree), |len| Buffer::new(device, len, MemoryLocation::GpuOnly));
        let readback = Buffer::new(device, readback, MemoryLocation::GpuToCpu)?;
        Ok(Self { octree: octree.clone(), jobs: own(jobs)?, results: own(results)?, readback })
    }

    fn job(&self, node: NodeId) -> Job {
        assert!(node.level == 0 && self.octree.contains(node), "a stream has only leaves");
        let (voxels, xyz) =
            (self.octree.voxels(node), |[z, y, x]: [usize; 3]| [x as u32, y as u32, z as u32]);
        Job { start: xyz(voxels.start), shape: xyz(voxels.shape()), ..Job::zeroed() }
    }

    /// The codes that the bricks of `nodes`, which are distinct, hold. It waits for the device.
    pub fn survey(
        &mut self,
        commands: &mut Stream,
        frames: &mut Frames,
        nodes: &[NodeId],
    ) -> Result<Vec<SurveyedBrick>, VulkanError> {
        let ((common, channel), mut bricks) = (frames.current(), Vec::with_capacity(nodes.len()));
        let constants = Constants {
            block_cells: self.octree.brick_cells().div_ceil(BLOCKS) as u32,
            ..common.constants(channel)
        };
        let value = |code: i32| if code.abs() < INFINITE { code as f32 } else { code as f32 * f32::INFINITY };
        for nodes in nodes.chunks(self.readback.len as usize / SURVEY_BYTES) {
            let jobs: Vec<Job> = nodes.iter().map(|&node| self.job(node)).collect();
            commands.barrier()?;
            commands.upload(bytemuck::cast_slice(&jobs), &self.jobs)?;
            common.run(
                commands,
                Shader::Survey,
                (channel, Some([&self.jobs, &self.results])),
                constants,
                [BLOCKS * BLOCKS, jobs.len()],
            )?;
            let results = read_back(commands, &self.results, &mut self.readback, jobs.len() * SURVEY_BYTES)?;
            bricks.extend(results.chunks_exact(SURVEY_BYTES).map(|bytes| {
                let blocks: [[i32; 2]; BLOCKS.pow(3)] = bytemuck::pod_read_unaligned(bytes);
                let has_missing = blocks.iter().any(|[low, _]| low & 1 == 1);
                SurveyedBrick {
                    blocks: blocks.map(|[low, high]| [value(low >> 1), value(high)]),
                    has_missing,
                }
            }));
        }
        Ok(bricks)
    }

    /// Records what puts bricks into their slots.
    pub fn fill(
        &mut self,
        commands: &mut Stream,
        frames: &mut Frames,
        atlas: &mut Atlas,
        bricks: &[(NodeId, Filling)],
    ) -> Result<(), VulkanError> {
        let mut slots = Vec::new();
        for &(node, filling) in bricks {
            match (self.job(node), filling) {
                (job, Filling::Narrow { slot, low, shift }) => {
                    slots.push((slot, Job { low, shift: shift.into(), ..job }))
                }
                (job, Filling::Wide { slots: both }) => {
                    slots.extend(both.into_iter().zip([1, 2].map(|part| Job { part, ..job })))
                }
            }
        }
        let ((common, channel), words) = (frames.current(), slot_words(&self.octree));
        let batch = (self.results.len as usize / (4 * words)).min(SLOTS);
        for slots in slots.chunks(JOBS) {
            commands.barrier()?;
            commands.upload(
                bytemuck::cast_slice(&slots.iter().map(|&(_, job)| job).collect::<Vec<_>>()),
                &self.jobs,
            )?;
            for (first, slots) in (0..).step_by(batch).zip(slots.chunks(batch)) {
                let constants = Constants { first, slot_words: words as u32, ..common.constants(channel) };
                let groups = [words.div_ceil(FILL_THREADS), slots.len()];
                common.run(
                    commands,
                    Shader::Fill,
                    (channel, Some([&self.jobs, &self.results])),
                    constants,
                    groups,
                )?;
                let copies = (0..)
                    .step_by(4 * words)
                    .zip(slots)
                    .map(|(offset, (slot, job))| (*slot, job.shape.map(|len| len as usize), offset));
                atlas.copy(commands, &self.results, &copies.collect::<Vec<_>>())?;
            }
        }
        commands.barrier()
    }
}
