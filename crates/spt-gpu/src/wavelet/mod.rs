//! Casting rays through the compressed pages of a wavelet tree.
//!
//! No voxel is decoded on the host. Shaders keep the way down to the last voxel on a stack, cross transparent nodes
//! of any size in one stride, take each sample from the level that suits its pixel, and ask for the pages they lack.

mod frame;
pub(crate) mod programs;
mod residence;
mod rounds;
#[cfg(feature = "shader-paths")]
pub(crate) mod user_path;

use crate::march::output::opaque_rgb;
use crate::shader::Programs;
use crate::{DeviceKind, Gpu, GpuBackend, GpuError, Program};
use frame::{Frame, xyz};
use ndarray::Array3;
use programs::Task;
use rounds::{Demand, Rounds, Run, STATE_BYTES};
use spt_render::backend::{Caster, Job, Picture, PixelFormat, View};
use spt_render::casting::Optics;
use spt_render::{FrameStats, Mode, RayPath, RenderError};
#[cfg(feature = "shader-paths")]
use user_path::compile as compile_path;
use wavetree::{Coding, Colour, Node, WaveTree};

/// Draws a [`WaveTree`] on a GPU, from pages that stay there, compressed, from frame to frame.
///
/// It composites colours and draws slices. It declines shading, the other modes, uneven axes, float pictures, and a path that is
/// a closure.
pub struct WaveletCaster {
    rounds: Option<Rounds>,
    programs: Programs<Task>,
    /// The latest of a scene's own paths, and its program.
    path: Option<(String, Program)>,
    gpu: Gpu,
    tree: WaveTree,
}

#[cfg(not(feature = "shader-paths"))]
fn compile_path(_: &str, _: bool) -> Result<crate::Shader, String> {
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
    /// A caster of `tree`, and a back end on the same device for the pictures that it declines. Each has half of the
    /// budget.
    pub fn new(tree: WaveTree, gpu: &Gpu) -> (Self, GpuBackend) {
        let gpu = gpu.with_budget(gpu.budget / 2);
        let backend = GpuBackend::on(gpu.clone());
        (Self { rounds: None, programs: Programs::default(), path: None, gpu, tree }, backend)
    }

    /// About the bytes of bricks that its back end can hold, if the host has so much `memory` to spare.
    pub fn room_for_bricks(&self, memory: u64) -> u64 {
        match self.gpu.device.facts().kind {
            DeviceKind::Integrated => self.gpu.budget.min(memory),
            _ => self.gpu.budget,
        }
    }

    /// Frees the pages on the device, and the host's memory for them.
    pub fn forget_pages(&mut self) {
        self.rounds = None;
    }

    fn is_paper(&self) -> bool {
        self.tree.recipe().coding != Coding::Adaptive
    }

    fn program(&mut self, task: Task) -> Result<Program, RenderError> {
        let is_paper = self.is_paper();
        Ok(self.programs.get(&*self.gpu.device, task, |task| task.source(is_paper, None))?)
    }

    fn program_of_path(&mut self, path: &str) -> Result<Program, RenderError> {
        if let Some((_, program)) = self.path.as_ref().filter(|(known, _)| known == path) {
            return Ok(program.clone());
        }
        let shader = compile_path(path, self.is_paper())
            .map_err(|why| RenderError::Scene(format!("the shader of `path` cannot be used: {why}")))?;
        let program = self.gpu.device.program(&shader)?;
        self.path = Some((path.into(), program.clone()));
        Ok(program)
    }

    /// Lends `work` the room that `demand` asks for. After a failure nothing is known of the pages, so none are kept.
    fn with_rounds<R>(
        &mut self,
        demand: Demand,
        work: impl FnOnce(&mut Rounds, &WaveTree) -> Result<R, RenderError>,
    ) -> Result<R, RenderError> {
        let serves = |rounds: &Rounds| {
            rounds.rays() as u64 >= demand.least_rays
                && 2 * rounds.demand.most_rays > demand.most_rays
                && rounds.demand.memory <= demand.memory
        };
        let mut rounds = match self.rounds.take().filter(serves) {
            Some(kept) => kept,
            None => Rounds::new(&self.gpu, &self.tree, demand)?,
        };
        let result = work(&mut rounds, &self.tree)?;
        self.rounds = Some(rounds);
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
        let program = self.program(Task::Lookup)?;
        let rays = (16 * AT_ONCE as u64).div_ceil(STATE_BYTES);
        let memory = self.rounds.as_ref().map_or(64 << 20, |rounds| rounds.demand.memory);
        self.with_rounds(Demand { least_rays: rays, most_rays: rays, memory }, |rounds, tree| {
            let mut colours = Vec::with_capacity(indices.len());
            let mut tally = rounds.begin();
            for batch in indices.chunks(AT_ONCE) {
                let mut places: Vec<[u32; 4]> =
                    batch.iter().map(|&index| xyz(index)).map(|[x, y, z]| [x, y, z, level as u32]).collect();
                places.resize(batch.len().next_multiple_of(8 * RUN), [ANSWERED; 4]);
                rounds.queue.upload(bytemuck::cast_slice(&places), &rounds.states, 0)?;
                let size = [8, places.len() / (8 * RUN)];
                rounds.run(
                    tree,
                    &Run { program: &program, size, first_row: 0, is_clear: &|_| false },
                    &mut tally,
                )?;
                rounds.queue.read(&rounds.states, &rounds.readback, 16 * batch.len(), &mut |bytes| {
                    let answers = bytes.chunks_exact(16).map(bytemuck::pod_read_unaligned::<[u32; 4]>);
                    colours.extend(answers.map(|words| words.map(|word| word as u16)));
                })?;
            }
            Ok(colours)
        })
    }
}

impl Caster for WaveletCaster {
    fn name(&self) -> &str {
        &self.gpu.device.facts().name
    }

    fn cast(&mut self, job: &Job<'_>) -> Result<Option<(Picture, FrameStats)>, RenderError> {
        let view = job.view;
        let [width, height] = view.size;
        let read_before = self.tree.bytes_read();
        let is_drawn =
            (view.colour.is_some() || is_plain_slice(view)) && !matches!(job.path, Some(RayPath::Closure(_)));
        let Some(optics) = Optics::new(job)?.filter(|_| is_drawn && view.format == PixelFormat::Rgb8) else {
            // The back end is about to need the host's memory.
            self.rounds = None;
            return Ok(None);
        };
        let program = match job.path {
            Some(RayPath::Shader(path)) => self.program_of_path(path),
            Some(_) => self.program(Task::Curved),
            None => self.program(if view.colour.is_some() { Task::Straight } else { Task::Slice }),
        }?;
        let is_clear =
            |node: &Node| optics.is_clear(node.range().min.map(f32::from), node.range().max.map(f32::from));
        let mut image = Vec::new();
        let demand = Demand {
            least_rays: (width * height.min(8)) as u64,
            most_rays: (width * height) as u64,
            memory: job.memory,
        };
        let tally = self.with_rounds(demand, |rounds, tree| {
            let tables = &view.channels[..if view.colour.is_some() { 1 } else { view.channels.len() }];
            let entries: Vec<_> = tables.iter().map(|drawn| *drawn.table.entries).collect();
            rounds.queue.upload(bytemuck::cast_slice(&entries), &rounds.entries, 0)?;
            rounds.queue.upload(bytemuck::bytes_of(&Frame::new(&optics, tree)), &rounds.frame, 0)?;
            let rows = rounds.rays() / width;
            let mut tally = rounds.begin();
            for first_row in (0..height).step_by(rows) {
                let size = [width, rows.min(height - first_row)];
                rounds.run(
                    tree,
                    &Run { program: &program, size, first_row, is_clear: &is_clear },
                    &mut tally,
                )?;
                let mut band = None;
                let bytes = 4 * size[0] * size[1];
                rounds
                    .queue
                    .read(&rounds.pixels, &rounds.readback, bytes, &mut |pixels| band = opaque_rgb(pixels))?;
                image.append(&mut band.ok_or(GpuError::NeverRan)?);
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
        stats.cut = tally.reached;
        stats.loaded = tally.loaded;
        stats.reused = tally.reached.saturating_sub(tally.loaded);
        stats.passes = tally.rounds;
        stats.bytes_read = self.tree.bytes_read() - read_before;
        stats.error = Some(self.tree.max_error() + f64::from(tally.widest));
        let image = Array3::from_shape_vec((height, width, 3), image).expect("the bands fill it");
        Ok(Some((Picture::Rgb8(image), stats)))
    }
}
