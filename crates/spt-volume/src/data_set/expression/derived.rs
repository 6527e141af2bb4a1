//! A computed field as a [`Source`] of one channel.

use super::graph::{Graph, Id};
use super::kernels::{Float, Stencil};
use super::program::{Inputs, Loaded, Program};
use crate::Physical;
use crate::data_set::alignment::Operand;
use crate::data_set::reading::{Windowed, joined_access, split};
use ndarray::ArrayViewMut3;
use spt_core::{
    Access, Channel, ChannelKind, Hints, ReadError, Region, Reusable, SampleType, Source, SourceExt,
    VolumeInfo, Voxels, VoxelsMut, lock, parallel,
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
    boxes: Reusable<Vec<Voxels>>,
    /// The boxes of finished tiles, for the next. They take the place of `boxes`.
    idle_tiles: Mutex<Vec<Vec<Voxels>>>,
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
            boxes: Reusable::default(),
            idle_tiles: Mutex::default(),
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
    fn load_one(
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

    /// The same for all operands.
    fn load(&self, step: usize, piece: Region, boxes: &mut [Voxels]) -> Result<Vec<Region>, ReadError> {
        let read = |(reader, voxels)| self.load_one(reader, step, piece, voxels);
        let reads = self.readers.iter().zip(boxes);
        match self.access {
            Access::Random if piece.len() >= TASK_VOXELS => parallel::map(reads, read).into_iter().collect(),
            // Other sources decode on all threads, or have to be read in turn.
            _ => reads.map(read).collect(),
        }
    }

    fn compute<F: Float>(
        &self,
        step: usize,
        region: Region,
        stencils: &[Stencil<F>; 3],
        out: VoxelsMut<'_>,
        boxes: &mut Vec<Voxels>,
    ) -> Result<(), ReadError> {
        let mut out = out.into_view::<F>();
        boxes.resize_with(self.readers.len(), Voxels::default);
        let most_columns = (REGISTER_BYTES / size_of::<F>() / self.program.registers()).max(LEAST_COLUMNS);
        if region.shape()[2] <= most_columns && self.suits_tiles(region) {
            boxes.clear();
            return self.compute_tiles(step, region, stencils, out);
        }
        lock(&self.idle_tiles).clear();
        for piece in split(region, [Self::LEAST_SLAB, Self::LEAST_SLAB, 1], &|piece| {
            self.bytes_for(piece) <= self.box_bytes
        }) {
            let regions = self.load(step, piece, boxes)?;
            for first in piece.range(2).step_by(most_columns) {
                let strip = piece.with_range(2, first..piece.end[2].min(first + most_columns));
                let inputs = self.inputs(strip, boxes, &regions, stencils);
                self.compute_strip(&inputs, strip, out.slice_mut(strip.relative_to(&region).slice()));
            }
        }
        Ok(())
    }

    /// Whether small reads of the operands are cheap, and the memory holds a tile for each thread.
    fn suits_tiles(&self, region: Region) -> bool {
        let is_local = self.readers.iter().flatten().all(|reader| !reader.operand.source.hints().is_remote);
        let mut tiles = region.tiles([TILE[0], TILE[1], region.shape()[2]]);
        let threads = rayon::current_num_threads();
        self.access == Access::Random
            && is_local
            && tiles.all(|tile| self.bytes_for(tile) <= self.box_bytes / threads as u64)
    }

    fn compute_tiles<F: Float>(
        &self,
        step: usize,
        region: Region,
        stencils: &[Stencil<F>; 3],
        mut out: ArrayViewMut3<'_, F>,
    ) -> Result<(), ReadError> {
        let mut slabs: Vec<_> = out.axis_chunks_iter_mut(ndarray::Axis(0), TILE[0]).collect();
        let tiles = parts(&mut slabs, region, TILE);
        let compute = |registers: &mut Vec<F>, part: Part<'_, F>| {
            let mut boxes = lock(&self.idle_tiles).pop().unwrap_or_default();
            boxes.resize_with(self.readers.len(), Voxels::default);
            let reads = self.readers.iter().zip(&mut boxes);
            let regions = reads.map(|(reader, voxels)| self.load_one(reader, step, part.region, voxels));
            let regions = regions.collect::<Result<Vec<_>, _>>()?;
            self.compute_part(&self.inputs(part.region, &boxes, &regions, stencils), part, registers);
            lock(&self.idle_tiles).push(boxes);
            Ok(())
        };
        parallel::map_with(tiles, compute).into_iter().collect()
    }

    /// What the program reads for `strip`, from `boxes` that lie in `regions`.
    fn inputs<'a, F: Float>(
        &'a self,
        strip: Region,
        boxes: &'a [Voxels],
        regions: &[Region],
        stencils: &'a [Stencil<F>; 3],
    ) -> Inputs<'a, F> {
        let loaded = |(voxels, &region)| Loaded { samples: samples_of(voxels), region };
        Inputs {
            operands: boxes.iter().zip(regions).map(loaded).collect(),
            stencils,
            grid: &self.info,
            columns: self.with_halo(strip).range(2),
        }
    }

    fn compute_strip<F: Float>(&self, inputs: &Inputs<'_, F>, strip: Region, mut out: ArrayViewMut3<'_, F>) {
        let [_, rows, columns] = strip.shape();
        let band = TASK_VOXELS.div_ceil(columns).min(rows);
        let slab = TASK_VOXELS.div_ceil(band * columns);
        let mut slabs: Vec<_> = out.axis_chunks_iter_mut(ndarray::Axis(0), slab).collect();
        let tasks = parts(&mut slabs, strip, [slab, band]);
        parallel::map_with(tasks, |registers, part| self.compute_part(inputs, part, registers));
    }

    fn compute_part<F: Float>(&self, inputs: &Inputs<'_, F>, mut part: Part<'_, F>, registers: &mut Vec<F>) {
        let skipped = part.region.start[2] - inputs.columns.start;
        let columns = part.region.shape()[2];
        self.program.prepare(inputs.columns.len(), registers);
        for (z, mut slice) in part.region.range(0).zip(part.voxels.outer_iter_mut()) {
            for (y, row) in part.region.range(1).zip(slice.outer_iter_mut()) {
                let result = self.program.run(inputs, [z, y], registers);
                row.into_slice().expect("rows are contiguous").copy_from_slice(&result[skipped..][..columns]);
            }
        }
    }
}

/// One thread's share of a result.
struct Part<'a, F> {
    region: Region,
    voxels: ArrayViewMut3<'a, F>,
}

/// Cuts `region`, whose voxels are in `slabs` of so many `slices`, into parts of so many `rows`.
fn parts<'a, F>(
    slabs: &'a mut [ArrayViewMut3<'_, F>],
    region: Region,
    [slices, rows]: [usize; 2],
) -> Vec<Part<'a, F>> {
    let mut parts = Vec::new();
    for (slab, z) in slabs.iter_mut().zip(region.range(0).step_by(slices)) {
        for (voxels, y) in
            slab.axis_chunks_iter_mut(ndarray::Axis(1), rows).zip(region.range(1).step_by(rows))
        {
            let (depth, height, _) = voxels.dim();
            parts.push(Part {
                region: region.with_range(0, z..z + depth).with_range(1, y..y + height),
                voxels,
            });
        }
    }
    parts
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
        self.boxes.with(|boxes| match &self.stencils {
            Stencils::F32(stencils) => self.compute(step, region, stencils, out, boxes),
            Stencils::F64(stencils) => self.compute(step, region, stencils, out, boxes),
        })
    }
}
