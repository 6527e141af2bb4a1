//! A part of an array, in another shape.

use crate::array::{Array, Block, Layout, Selection};
use crate::fault::{Result, invalid};
use crate::text::joined;

/// The indices that are taken along one dimension.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Run {
    pub start: usize,
    pub stride: usize,
    pub count: usize,
}

/// A hyperslab: a run for each dimension.
#[derive(Clone, Debug)]
pub(crate) struct Slab(pub Vec<Run>);

impl Slab {
    /// A box of `shape` at the start of an array.
    pub fn corner(shape: &[usize]) -> Self {
        Self(shape.iter().map(|&count| Run { start: 0, stride: 1, count }).collect())
    }

    /// All that an array of `shape` has at `index` of its first dimension.
    pub fn layer(shape: &[usize], index: usize) -> Self {
        let mut slab = Self::corner(shape);
        if let Some(first) = slab.0.first_mut() {
            *first = Run { start: index, stride: 1, count: 1 };
        }
        slab
    }
}

/// How one dimension of a view runs through its source.
#[derive(Clone, Copy)]
struct AxisMapping {
    dimension: usize,
    stride: usize,
}

pub(crate) struct View {
    source: Box<dyn Array>,
    start: Vec<usize>,
    shape: Vec<usize>,
    /// None for a dimension of length 1.
    mappings: Vec<Option<AxisMapping>>,
}

impl View {
    /// The `slab` of a `source` that has the shape `whole`, as an array of `shape`.
    ///
    /// Dimensions of length 1 may come and go, and one of the slab may be several of `shape`, flattened.
    pub fn slab(source: Box<dyn Array>, whole: &[usize], slab: &Slab, shape: &[usize]) -> Result<Self> {
        let counts = joined(slab.0.iter().map(|run| run.count), " x ");
        let inside = |(run, &len): (&Run, &usize)| {
            let last = run
                .count
                .checked_sub(1)
                .and_then(|more| more.checked_mul(run.stride)?.checked_add(run.start));
            run.stride > 0 && last.is_some_and(|last| last < len)
        };
        if slab.0.len() != whole.len() || !slab.0.iter().zip(whole).all(inside) {
            return Err(invalid!(
                "a part of {counts} does not lie inside its array of {}",
                joined(whole, " x ")
            ));
        }
        let misfit = || invalid!("an array of {counts} does not fit a grid of {}", joined(shape, " x "));
        let mut mappings = vec![None; shape.len()];
        let mut own = (0..shape.len()).rev().filter(|&d| shape[d] != 1);
        for (dimension, run) in slab.0.iter().enumerate().rev() {
            let mut covered = 1;
            while covered != run.count {
                let d = own.next().ok_or_else(misfit)?;
                mappings[d] = Some(AxisMapping { dimension, stride: covered * run.stride });
                covered = covered
                    .checked_mul(shape[d])
                    .filter(|&covered| covered <= run.count)
                    .ok_or_else(misfit)?;
            }
        }
        if own.next().is_some() {
            return Err(misfit());
        }
        Ok(Self {
            source,
            start: slab.0.iter().map(|run| run.start).collect(),
            shape: shape.to_vec(),
            mappings,
        })
    }

    /// An array of `shape` whose last dimension is the first of `source`.
    pub fn first_last(source: Box<dyn Array>, shape: &[usize]) -> Self {
        let mapping = |d: usize| Some(AxisMapping { dimension: (d + 1) % shape.len(), stride: 1 });
        let mappings = (0..shape.len()).map(mapping).collect();
        Self { source, start: vec![0; shape.len()], shape: shape.to_vec(), mappings }
    }

    /// How the box runs through the source along z, y and x.
    fn courses_of(&self, selection: &Selection<'_>) -> [Option<AxisMapping>; 3] {
        std::array::from_fn(|a| self.mappings[selection.dimensions[a].filter(|_| selection.shape[a] > 1)?])
    }

    fn corner_of(&self, selection: &Selection<'_>) -> Vec<usize> {
        let mut corner = self.start.clone();
        for (index, mapping) in selection.corner.iter().zip(&self.mappings) {
            mapping.inspect(|mapping| corner[mapping.dimension] += index * mapping.stride);
        }
        corner
    }

    /// `selection` as a box of the source, if it is one.
    fn as_box<'a>(&self, selection: &Selection<'a>) -> Option<Selection<'a>> {
        let mappings = self.courses_of(selection);
        mappings.iter().flatten().all(|mapping| mapping.stride == 1).then(|| Selection {
            corner: self.corner_of(selection),
            dimensions: mappings.map(|mapping| Some(mapping?.dimension)),
            time: selection.time.and_then(|d| Some(self.mappings[d]?.dimension)),
            ..*selection
        })
    }

    fn read_by_rows(&self, selection: &Selection<'_>, out: Block<'_>) -> Result<()> {
        let [slices, rows, samples] = self.courses_of(selection);
        let size = out.size();
        let stride = samples.map_or(1, |mapping| mapping.stride);
        let shape = [1, 1, (selection.shape[2] - 1) * stride + 1];
        selection.resources.admit((shape[2] * size) as u64)?;
        let mut line = vec![0; shape[2] * size];
        for (z, slice) in out.cut(0, 1, 1).into_iter().enumerate() {
            for (y, mut row) in slice.cut(1, 1, 1).into_iter().enumerate() {
                let mut corner = self.corner_of(selection);
                slices.inspect(|mapping| corner[mapping.dimension] += z * mapping.stride);
                rows.inspect(|mapping| corner[mapping.dimension] += y * mapping.stride);
                let dimensions = [None, None, samples.map(|mapping| mapping.dimension)];
                let part = Selection { corner, shape, dimensions, time: None, ..*selection };
                self.source.read(&part, Block::new(&mut line, shape, size))?;
                row.gather(&line, [0, 0, (stride * size) as u64]);
            }
        }
        Ok(())
    }
}

impl Array for View {
    fn read(&self, selection: &Selection<'_>, out: Block<'_>) -> Result<()> {
        match self.as_box(selection) {
            Some(part) => self.source.read(&part, out),
            None => self.read_by_rows(selection, out),
        }
    }

    fn prefetch(&self, selection: &Selection<'_>) {
        self.as_box(selection).inspect(|part| self.source.prefetch(part));
    }

    fn layout(&self) -> Layout {
        let layout = self.source.layout();
        let Layout::Chunks(chunk) = &layout else { return layout };
        let along = |(mapping, &len): (&Option<AxisMapping>, &usize)| {
            mapping.map_or(1, |mapping| (chunk[mapping.dimension] / mapping.stride).clamp(1, len))
        };
        Layout::Chunks(self.mappings.iter().zip(&self.shape).map(along).collect())
    }

    fn task_memory(&self) -> u64 {
        self.source.task_memory()
    }
}
