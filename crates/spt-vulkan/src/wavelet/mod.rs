//! Casting rays through the compressed pages of a wavelet tree.
//!
//! No voxel is decoded on the host. Shaders keep the way down to the last voxel on a stack, cross transparent nodes
//! of any size in one stride, take each sample from the level that suits its pixel, and ask for the pages they lack.

mod frame;
mod programs;
mod residence;
mod rounds;
#[cfg(feature = "shader-paths")]
#[path = "../spirv.rs"]
mod spirv;
#[cfg(feature = "shader-paths")]
mod user_path;

use crate::compute::Interface;
use crate::device::{Device, Owned};
use crate::{VulkanBackend, VulkanError, VulkanOptions};
use ash::vk::{self, DescriptorType};
use frame::{Frame, xyz};
use ndarray::{Array3, Axis};
use programs::Task;
use rayon::prelude::*;
use rounds::{Part, Rounds, STATE_BYTES};
use spt_render::backend::{Caster, Job, Picture, PixelFormat, TABLE_LEN, View};
use spt_render::casting::Optics;
use spt_render::{FrameStats, Mode, RayPath, RenderError};
use std::sync::Arc;
#[cfg(feature = "shader-paths")]
pub(crate) use user_path::compile as compile_path;
use wavetree::{Coding, Colour, Node, WaveTree};

/// SPIR-V for each of [`Task::all`].
static MODULES: &[&[u32]] = include!(concat!(env!("OUT_DIR"), "/wavelet.rs"));

/// Draws a [`WaveTree`] on a Vulkan device, from pages that stay there, compressed, from frame to frame.
///
/// It composites colours and draws slices. It declines shading, the other modes, uneven axes, and a path that is
/// a closure.
pub struct WaveletCaster {
    /// With the rays and the host memory that it was made for. Dropped before the pipelines, which it uses.
    rounds: Option<(Rounds, [u64; 2])>,
    /// Each is compiled when it is first needed. The text is that of a path.
    pipelines: Vec<(Task, Option<String>, Owned<vk::Pipeline>)>,
    interface: Interface,
    device: Arc<Device>,
    tree: WaveTree,
    budget: u64,
}

#[cfg(not(feature = "shader-paths"))]
fn compile_path(_: &str, _: bool) -> Result<Vec<u32>, String> {
    Err("this program was built without the `shader-paths` feature".into())
}

/// Whether a slice of `view` is the sum of a plain table for each of the volume's first channels.
fn is_plain_slice(view: &View) -> bool {
    view.mode == Mode::Slice
        && view
            .channels
            .iter()
            .enumerate()
            .all(|(place, drawn)| drawn.channel == place && drawn.table.entry_map.is_none())
}

impl WaveletCaster {
    /// Opens the best device that `options` allow. Returns a caster of `tree`, and a back end on the same device for
    /// the pictures that it declines. Each has half of the memory.
    ///
    /// # Errors
    /// [`VulkanError::Unavailable`] if there is no device.
    pub fn new(tree: WaveTree, options: VulkanOptions) -> Result<(Self, VulkanBackend), VulkanError> {
        let allowed = options.memory;
        let device = Device::open(options)?;
        let budget = device.budget(allowed) / 2;
        let mut bindings = [DescriptorType::STORAGE_BUFFER; 8];
        bindings[..2].fill(DescriptorType::UNIFORM_BUFFER);
        let (interface, backend) = (
            Interface::new(&device, &bindings, size_of::<Part>())?,
            VulkanBackend::on(device.clone(), Some(budget), None)?,
        );
        Ok((Self { rounds: None, pipelines: Vec::new(), interface, device, tree, budget }, backend))
    }

    fn pipeline(&mut self, task: Task, path: Option<&str>) -> Result<vk::Pipeline, RenderError> {
        if let Some((.., pipeline)) =
            self.pipelines.iter().find(|known| (known.0, known.1.as_deref()) == (task, path))
        {
            return Ok(**pipeline);
        }
        let is_paper = self.tree.recipe().coding != Coding::Adaptive;
        let pipeline = match path {
            None => self.interface.pipeline(
                MODULES[Task::all().position(|known| known == (task, is_paper)).expect("it is one of all")],
            ),
            Some(path) => {
                let code = compile_path(path, is_paper).map_err(|why| {
                    RenderError::Scene(format!("the shader of `path` cannot be used: {why}"))
                })?;
                // Every dispatch has finished, and only the latest path is likely to come again.
                self.pipelines.retain(|(_, path, _)| path.is_none());
                self.interface.pipeline(&code)
            }
        }?;
        Ok(*self.pipelines.push_mut((task, path.map(Into::into), pipeline)).2)
    }

    /// Lends `work` room for dispatches of `rays[0]` to `rays[1]`. After a failure nothing is known of the pages.
    fn with_rounds<R>(
        &mut self,
        rays: [u64; 2],
        memory: u64,
        work: impl FnOnce(&mut Rounds, &Interface, &WaveTree) -> Result<R, RenderError>,
    ) -> Result<R, RenderError> {
        let serves = |(rounds, [wanted, held]): &(Rounds, [u64; 2])| {
            rounds.rays() as u64 >= rays[0] && 2 * wanted > rays[1] && *held <= memory
        };
        let (mut rounds, made_for) = match self.rounds.take().filter(serves) {
            Some(kept) => kept,
            None => (
                Rounds::new((&self.device, &self.interface), &self.tree, [self.budget, memory], rays)?,
                [rays[1], memory],
            ),
        };
        let result = work(&mut rounds, &self.interface, &self.tree)?;
        self.rounds = Some((rounds, made_for));
        Ok(result)
    }

    /// The voxels at `indices` of `level`, decoded on the device. They are those that the tree itself gives.
    ///
    /// # Errors
    /// If the level does not have one of them, a page cannot be read, or the device fails.
    pub fn voxels(&mut self, level: usize, indices: &[[usize; 3]]) -> Result<Vec<Colour>, RenderError> {
        /// As in `wavelet_lookup.wgsl`.
        const RUN: usize = 8;
        const ANSWERED: u32 = 1 << 31;
        const AT_ONCE: usize = 8192;
        let is_inside = |index: &[usize; 3]| {
            self.tree.levels().get(level).is_some_and(|grid| (0..3).all(|a| index[a] < grid.shape[a]))
        };
        if let Some(index) = indices.iter().find(|index| !is_inside(index)) {
            return Err(spt_core::ReadError::Request(format!("level {level} has no voxel {index:?}")).into());
        }
        let (pipeline, rays) =
            (self.pipeline(Task::Lookup, None)?, (16 * AT_ONCE as u64).div_ceil(STATE_BYTES));
        let memory = self.rounds.as_ref().map_or(64 << 20, |(_, made_for)| made_for[1]);
        self.with_rounds([rays; 2], memory, |rounds, interface, tree| {
            let (mut colours, mut tally) = (Vec::with_capacity(indices.len()), rounds.begin());
            for batch in indices.chunks(AT_ONCE) {
                let mut places: Vec<[u32; 4]> =
                    batch.iter().map(|&index| xyz(index)).map(|[x, y, z]| [x, y, z, level as u32]).collect();
                places.resize(batch.len().next_multiple_of(8 * RUN), [ANSWERED; 4]);
                rounds.stream.upload(bytemuck::cast_slice(&places), &rounds.states)?;
                rounds.run(
                    (interface, pipeline),
                    (tree, &|_| false),
                    ([8, places.len() / (8 * RUN)], 0),
                    &mut tally,
                )?;
                let answers = rounds.read(|rounds| &rounds.states, 16 * batch.len())?.chunks_exact(16);
                colours
                    .extend(answers.map(|words| {
                        bytemuck::pod_read_unaligned::<[u32; 4]>(words).map(|word| word as u16)
                    }));
            }
            Ok(colours)
        })
    }
}

impl Caster for WaveletCaster {
    fn name(&self) -> &str {
        &self.device.facts.name
    }

    fn cast(&mut self, job: &Job<'_>) -> Result<Option<(Picture, FrameStats)>, RenderError> {
        let (view @ View { size: [width, height], .. }, before) = (job.view, self.tree.bytes_read());
        let is_drawn =
            (view.colour.is_some() || is_plain_slice(view)) && !matches!(job.path, Some(RayPath::Closure(_)));
        let Some(optics) = Optics::new(job)?.filter(|_| is_drawn && view.format == PixelFormat::Rgb8) else {
            // The back end is about to need the host's memory.
            self.rounds = None;
            return Ok(None);
        };
        let pipeline = match job.path {
            Some(RayPath::Shader(path)) => self.pipeline(Task::Curved, Some(path)),
            Some(_) => self.pipeline(Task::Curved, None),
            None => self.pipeline(if view.colour.is_some() { Task::Straight } else { Task::Slice }, None),
        }?;
        let is_clear =
            |node: &Node| optics.is_clear(node.range().min.map(f32::from), node.range().max.map(f32::from));
        let mut image = Array3::zeros((*height, *width, 3));
        let rays = [width * height.min(&8), width * height].map(|count| count as u64);
        let tally = self.with_rounds(rays, job.memory, |rounds, interface, tree| {
            let tables = &view.channels[..if view.colour.is_some() { 1 } else { view.channels.len() }];
            let entries: Vec<[[f32; 4]; TABLE_LEN]> =
                tables.iter().map(|drawn| *drawn.table.entries).collect();
            rounds.stream.upload(bytemuck::cast_slice(&entries), &rounds.entries)?;
            rounds.stream.upload(bytemuck::bytes_of(&Frame::new(&optics, tree)), &rounds.frame)?;
            let (rows, mut tally) = (rounds.rays() / width, rounds.begin());
            for (first_row, band) in (0..).step_by(rows).zip(image.axis_chunks_iter_mut(Axis(0), rows)) {
                rounds.run(
                    (interface, pipeline),
                    (tree, &is_clear),
                    ([*width, band.dim().0], first_row),
                    &mut tally,
                )?;
                let rgb = band.into_slice().expect("standard layout");
                let pixels = rounds.read(|rounds| &rounds.pixels, rgb.len() / 3 * 4)?;
                rgb.par_chunks_mut(3 << 16).zip(pixels.par_chunks(4 << 16)).for_each(|(rgb, pixels)| {
                    rgb.as_chunks_mut()
                        .0
                        .iter_mut()
                        .zip(pixels.as_chunks().0)
                        .for_each(|(rgb, &[r, g, b, _])| *rgb = [r, g, b]);
                });
            }
            Ok(tally)
        })?;
        #[cfg(feature = "shader-paths")]
        if tally.widest == u32::MAX {
            let most = user_path::MOST_TURNS;
            let why = format!("the loops in the shader of `path` make more than {most} turns in one step");
            return Err(RenderError::Scene(why));
        }
        let mut stats = FrameStats::default();
        (stats.cut, stats.loaded, stats.reused) =
            (tally.reached, tally.loaded, tally.reached.saturating_sub(tally.loaded));
        (stats.passes, stats.bytes_read) = (tally.rounds, self.tree.bytes_read() - before);
        stats.error = Some(self.tree.max_error() + f64::from(tally.widest));
        Ok(Some((Picture::Rgb8(image), stats)))
    }
}
