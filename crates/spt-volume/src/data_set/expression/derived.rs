//! A computed field as a [`Source`] of one channel.

use super::graph::{Graph, Id};
use super::kernels::{Float, Stencil};
use super::program::{Inputs, Loaded, Program};
use crate::Physical;
use crate::data_set::alignment::Operand;
use crate::data_set::reading::{Windowed, joined_access, split};
use ndarray::{ArrayViewMut3, Axis};
use spt_core::{
    Access, Channel, ChannelKind, Hints, ReadError, Region, SampleType, Source, SourceExt, VolumeInfo,
    Voxels, VoxelsMut, lock, parallel,
};
use spt_io::Scratch;
use std::array::from_fn;
use std::sync::{Arc, Mutex};

/// The most for one thread's registers, so that they stay in its cache.
const REGISTER_BYTES: usize = 128 << 10;
/// Rows are not cut shorter than this for the sake of that.
const LEAST_COLUMNS: usize = 32;
/// Larger boxes of operands are no faster.
const MOST_BOX_BYTES: u64 = 24 << 20;
/// A thread takes about so many voxels at a time.
const TASK_VOXELS: usize = 1 << 15;
/// The slices and rows of a tile, which one thread reads and computes while it is in its cache.
const TILE: [usize; 2] = [16, 32];

/// What to compute.
pub(in crate::data_set) struct Formula {
    graph: Graph,
    root: Id,
}

impl Formula {
    pub(super) fn new(graph: Graph, root: Id) -> Self {
        Self { graph, root }
    }

    /// Its units, or none if they do not follow from its operands'.
    pub fn units(&self) -> &str {
        &self.graph.facts[self.root].units
    }

    /// The narrower of `f32` and `f64` that holds all its variables.
    pub fn sample_type(&self) -> SampleType {
        if self.graph.operands.iter().all(Operand::fits_f32) { SampleType::F32 } else { SampleType::F64 }
    }
}

/// An operand that the program reads, in the type that it computes in.
struct Reader {
    operand: Operand,
    values: Windowed,
}

pub(in crate::data_set) struct Derived {
    info: VolumeInfo,
    program: Program,
    /// One for each operand of the graph that is used.
    readers: Vec<Option<Reader>>,
    stencils: Stencils,
    access: Access,
    /// The most for the boxes of all operands.
    box_bytes: u64,
    /// All that it holds.
    memory: u64,
    /// The longest row whose registers stay in a thread's cache.
    most_columns: usize,
    /// The operands' boxes of finished pieces, for the next.
    idle_boxes: Mutex<Vec<Vec<Voxels>>>,
}

enum Stencils {
    F32([Stencil<f32>; 3]),
    F64([Stencil<f64>; 3]),
}

fn stencils<F: Float>(grid: &VolumeInfo, halo: [usize; 3]) -> [Stencil<F>; 3] {
    from_fn(|a| Stencil::new(if halo[a] > 0 { grid.shape[a] } else { 0 }, |i| grid.axes[a].coordinates.at(i)))
}

impl Derived {
    /// `formula` on `grid`, computed in `f32` or `f64`, with `scratch` for its boxes.
    pub fn new(
        formula: Formula,
        grid: &VolumeInfo,
        sample_type: SampleType,
        scratch: &Scratch,
    ) -> Result<Self, String> {
        let Formula { graph, root } = formula;
        let program = Program::new(&graph, root)?;
        let facts = &graph.facts[root];
        let mut channel = Channel::default();
        channel.units = facts.units.clone();
        channel.max_error = if facts.is_lossy { facts.size.error.min(Channel::UNBOUNDED) } else { 0.0 };
        let mut info = grid.clone();
        info.channel_kind = ChannelKind::Fields;
        info.set_channels([(channel, sample_type)]);

        // A store keeps no bricks, so a halo would decode a layer of them on each side again.
        let wants_window = |operand: &Operand| match operand.source.access() {
            Access::Random => false,
            Access::Chunks(_) => program.halo[0] > 0,
            Access::InOrder => true,
        };
        let windows = graph.operands.iter().filter(|operand| wants_window(operand)).count() as u64;
        let box_bytes = (scratch.memory / if windows > 0 { 2 } else { 1 }).min(MOST_BOX_BYTES);
        let window = scratch.with_memory((scratch.memory - box_bytes) / windows.max(1));
        let slice_bytes = info.step_bytes() / info.shape[0] as u64;
        let slices = ((box_bytes / slice_bytes) as usize).max(Self::LEAST_SLAB) + 2 * program.halo[0] + 1;
        let reader = |operand: &Operand| {
            let values = Arc::new(Physical::of_type(operand.source.clone(), sample_type));
            let window = wants_window(operand).then(|| window.clone());
            Reader { operand: operand.clone(), values: Windowed::new(values, slices, window) }
        };
        let operands = graph.operands.iter().enumerate();
        let readers = operands.map(|(index, operand)| program.uses(index).then(|| reader(operand))).collect();
        let registers = REGISTER_BYTES.max(program.registers() * 2 * LEAST_COLUMNS * sample_type.size());
        Ok(Self {
            readers,
            stencils: match sample_type {
                SampleType::F32 => Stencils::F32(stencils(grid, program.halo)),
                _ => Stencils::F64(stencils(grid, program.halo)),
            },
            access: joined_access(graph.operands.iter().map(|operand| &*operand.source)).access,
            box_bytes,
            memory: box_bytes + windows * window.memory + (registers * rayon::current_num_threads()) as u64,
            most_columns: (REGISTER_BYTES / sample_type.size() / program.registers()).max(LEAST_COLUMNS),
            idle_boxes: Mutex::default(),
            program,
            info,
        })
    }

    /// Boxes are cut no thinner than this while they can be cut otherwise, since each has its halo.
    const LEAST_SLAB: usize = 16;

    fn with_halo(&self, region: Region) -> Region {
        let halo = self.program.halo;
        let grown = Region {
            start: from_fn(|a| region.start[a].saturating_sub(halo[a])),
            end: from_fn(|a| region.end[a] + halo[a]),
        };
        grown.intersection(&self.info.region())
    }

    /// The bytes of all operands' boxes for `piece`.
    fn bytes_for(&self, piece: Region) -> u64 {
        let size = self.info.sample_type.size();
        let bytes_of = |Reader { operand, .. }: &Reader| {
            let stored = operand.source.info().sample_type_of(operand.channel);
            // Samples of another type are held as they are stored too.
            let converted = if stored == self.info.sample_type { 0 } else { stored.size() };
            (operand.box_for(0, self.with_halo(piece)).1.len() * (size + converted)) as u64
        };
        self.readers.iter().flatten().map(bytes_of).sum()
    }

    /// Reads one operand's box for `piece`, and returns where it lies.
    fn load(
        &self,
        reader: &Option<Reader>,
        step: usize,
        piece: Region,
        voxels: &mut Voxels,
    ) -> Result<Region, ReadError> {
        let Some(Reader { operand, values }) = reader else { return Ok(Region::default()) };
        let has_whole_slices = piece.shape()[1..] == self.info.shape[1..];
        let (step, region) = operand.box_for(step, self.with_halo(piece));
        values.source(has_whole_slices).read_into(step, operand.channel, region, voxels).map(|()| region)
    }

    /// The shape of a tile, if small reads of the operands are cheap and the memory holds one for each thread.
    fn tile_shape(&self) -> Option<[usize; 3]> {
        let shape = [TILE[0], TILE[1], self.most_columns];
        let start = self.program.halo;
        let with_whole_halo = Region { start, end: from_fn(|a| start[a] + shape[a]) };
        let is_local = self.readers.iter().flatten().all(|reader| !reader.operand.source.hints().is_remote);
        let fits = self.bytes_for(with_whole_halo) <= self.box_bytes / rayon::current_num_threads() as u64;
        (self.access == Access::Random && is_local && fits).then_some(shape)
    }

    fn compute<F: Float>(
        &self,
        step: usize,
        region: Region,
        stencils: &[Stencil<F>; 3],
        out: VoxelsMut<'_>,
    ) -> Result<(), ReadError> {
        let mut out = out.into_view::<F>();
        if let Some(tile) = self.tile_shape() {
            let tiles = Part { region, voxels: out }.cut(tile);
            let compute = |registers: &mut Vec<F>, tile: Part<'_, F>| {
                self.with_operands(step, tile.region, |operands| {
                    self.run(operands, stencils, tile, registers)
                })
            };
            return parallel::map_with(tiles, compute).into_iter().collect();
        }
        let fits = |piece| self.bytes_for(piece) <= self.box_bytes;
        split(region, [Self::LEAST_SLAB, Self::LEAST_SLAB, 1], &fits).try_for_each(|piece| {
            let columns = piece.shape()[2].min(self.most_columns);
            let rows = TASK_VOXELS.div_ceil(columns).min(piece.shape()[1]);
            let slices = TASK_VOXELS.div_ceil(rows * columns);
            let voxels = out.slice_mut(piece.relative_to(&region).slice());
            let tasks = Part { region: piece, voxels }.cut([slices, rows, columns]);
            self.with_operands(step, piece, |operands| {
                parallel::map_with(tasks, |registers, task| self.run(operands, stencils, task, registers));
            })
        })
    }

    /// Reads the operands of `piece`, and lends them to `work`.
    fn with_operands<F: Float>(
        &self,
        step: usize,
        piece: Region,
        work: impl FnOnce(&[Loaded<'_, F>]),
    ) -> Result<(), ReadError> {
        let mut boxes = lock(&self.idle_boxes).pop().unwrap_or_default();
        boxes.resize_with(self.readers.len(), Voxels::default);
        let read = |(reader, voxels)| self.load(reader, step, piece, voxels);
        let regions: Vec<Region> = self.readers.iter().zip(&mut boxes).map(read).collect::<Result<_, _>>()?;
        let loaded = |(voxels, region)| Loaded { samples: samples_of(voxels), region };
        work(&Vec::from_iter(boxes.iter().zip(regions).map(loaded)));
        lock(&self.idle_boxes).push(boxes);
        Ok(())
    }

    fn run<F: Float>(
        &self,
        operands: &[Loaded<'_, F>],
        stencils: &[Stencil<F>; 3],
        part: Part<'_, F>,
        registers: &mut Vec<F>,
    ) {
        let columns = self.with_halo(part.region).range(2);
        let inputs = Inputs { operands, stencils, grid: &self.info, columns };
        self.program.run(&inputs, part.region, part.voxels, registers);
    }
}

/// A box of a result.
struct Part<'a, F> {
    region: Region,
    voxels: ArrayViewMut3<'a, F>,
}

impl<F> Part<'_, F> {
    /// Cuts it into parts of at most `shape`, in the order in which a file keeps them.
    fn cut(self, shape: [usize; 3]) -> Vec<Self> {
        let mut parts = Vec::new();
        let mut waiting = vec![self];
        while let Some(Self { region, voxels }) = waiting.pop() {
            let Some(axis) = (0..3).find(|&axis| region.shape()[axis] > shape[axis]) else {
                parts.push(Self { region, voxels });
                continue;
            };
            let middle = region.start[axis] + shape[axis];
            let (near, far) = voxels.split_at(Axis(axis), shape[axis]);
            waiting.push(Self { region: region.with_range(axis, middle..region.end[axis]), voxels: far });
            waiting.push(Self { region: region.with_range(axis, region.start[axis]..middle), voxels: near });
        }
        parts
    }
}

fn samples_of<F: Float>(voxels: &Voxels) -> &[F] {
    bytemuck::cast_slice(voxels.bytes())
}

impl Source for Derived {
    fn info(&self) -> &VolumeInfo {
        &self.info
    }

    /// Only its own memory counts here, since operands are shared. Its data set has the fingerprints.
    fn hints(&self) -> Hints<'_> {
        Hints::default().with_access(self.access).holding(self.memory).with_prefetch(|step, _, region| {
            for Reader { operand, .. } in self.readers.iter().flatten() {
                let (step, region) = operand.box_for(step, self.with_halo(region));
                operand.source.prefetch(step, operand.channel, region);
            }
        })
    }

    fn read(&self, step: usize, _: usize, region: Region, out: VoxelsMut<'_>) -> Result<(), ReadError> {
        match &self.stencils {
            Stencils::F32(stencils) => self.compute(step, region, stencils, out),
            Stencils::F64(stencils) => self.compute(step, region, stencils, out),
        }
    }
}
