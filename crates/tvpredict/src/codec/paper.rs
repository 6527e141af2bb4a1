//! Paper mode: each cube is extrapolated linearly if that is similar enough, and otherwise sent whole.
//!
//! Both ends extrapolate codes, so that they agree on any device. A cube that is sent has the samples themselves.

use super::grid::{Grid, LANES, Piece, Row};
use super::header::Header;
use super::unpacked::Unpacked;
use crate::{BlockSize, Comparison, Histogram, Paper};
use ndarray::{ArrayView3, ArrayViewMut3};
use spt_codec::stages::missing;
use spt_core::{Channel, Region, Sample, copy_box, copy_view, parallel, vectorized};
use std::array::from_fn;
use std::ops::Range;
use std::sync::OnceLock;

/// The paper's blocks. Like those of bounded mode, they are counted with y fastest, and then x.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Cubes {
    grid: Grid,
    edge: usize,
    counts: [usize; 3],
}

impl Cubes {
    pub fn new(grid: Grid, size: BlockSize) -> Self {
        Self { grid, edge: size.edge(), counts: grid.shape.map(|len| len.div_ceil(size.edge())) }
    }

    pub fn count(self) -> usize {
        self.counts.iter().product()
    }

    pub fn index_at(self, voxel: [usize; 3]) -> usize {
        let [z, y, x] = voxel.map(|i| i / self.edge);
        (z * self.counts[2] + x) * self.counts[1] + y
    }

    pub fn region(self, index: usize) -> Region {
        let [_, ny, nx] = self.counts;
        let start = [index / (ny * nx), index % ny, index / ny % nx].map(|i| i * self.edge);
        Region { start, end: from_fn(|a| (start[a] + self.edge).min(self.grid.shape[a])) }
    }

    /// Extrapolates all of `frame`, and lets `mend` go through the cubes of each slab.
    fn extrapolate<R: Send>(
        self,
        header: &Header,
        past: [&[Row]; 2],
        frame: &mut [Row],
        mend: &(dyn Fn(Range<usize>, &mut Slab<'_>) -> R + Sync),
    ) -> Vec<R> {
        let [low, high] = header.limits.map(i32::from);
        let slab = |(piece, rows): (Piece, &mut [Row])| {
            let [last, older]: [&[i16]; 2] =
                past.map(|frame| bytemuck::cast_slice(&frame[self.grid.rows_of(&piece)]));
            let voxels = bytemuck::cast_slice_mut::<_, i16>(rows).iter_mut().zip(last.iter().zip(older));
            vectorized(
                #[inline(always)]
                move || {
                    voxels.for_each(|(out, (&a, &b))| {
                        *out = (2 * i32::from(a) - i32::from(b)).max(low).min(high) as i16
                    })
                },
            );
            let end = piece.z.end.div_ceil(self.edge) * self.counts[1] * self.counts[2];
            let mut slab = Slab { grid: self.grid, first: self.grid.rows_of(&piece).start, rows };
            mend(self.index_at([piece.z.start, 0, 0])..end, &mut slab)
        };
        parallel::map(self.grid.pieces(frame, self.grid.strips), slab)
    }
}

/// The rows of one slab. Lanes beyond the volume mean nothing in paper mode.
struct Slab<'a> {
    grid: Grid,
    first: usize,
    rows: &'a mut [Row],
}

impl Slab<'_> {
    /// Calls `visit` with each line of `cube`, and where that lies among the cube's own voxels.
    #[inline(always)]
    fn for_lines(&mut self, cube: Region, mut visit: impl FnMut(&mut [i16], Range<usize>)) {
        let [_, height, width] = cube.shape();
        let lane = cube.start[2] % LANES;
        for (slice, z) in cube.range(0).enumerate() {
            let start = self.grid.line(z, cube.start[2] / LANES) + cube.start[1] - self.first;
            for (line, row) in (slice * height..).zip(&mut self.rows[start..start + height]) {
                // With a length that is known, a copy is a move and not a call.
                match width {
                    8 => visit(&mut row.0[lane..lane + 8], line * 8..line * 8 + 8),
                    _ => visit(&mut row.0[lane..lane + width], line * width..(line + 1) * width),
                }
            }
        }
    }

    fn put(&mut self, cube: Region, codes: &[i16]) {
        self.for_lines(cube, |line, place| line.copy_from_slice(&codes[place]));
    }
}

/// The codes of the `samples` of a cube that is sent.
pub(crate) fn code_sent<T: Sample>(header: &Header, samples: &[u8], codes: &mut [i16]) {
    let lattice = header.lattice;
    let [low, high] = header.limits.map(|end| header.lattice.map.apply(end.into()));
    let pairs = codes.iter_mut().zip(samples.chunks_exact(size_of::<T>()));
    vectorized(
        #[inline(always)]
        move || {
            for (code, sample) in pairs {
                // Unlike `clamp`, this turns NaN into a number.
                let value = bytemuck::pod_read_unaligned::<T>(sample).to_f64();
                *code = lattice.code(value.max(low).min(high));
            }
        },
    );
}

/// Decodes a frame from the `past` two.
pub(crate) fn decode(cubes: Cubes, header: &Header, past: [&[Row]; 2], packet: &Unpacked, frame: &mut [Row]) {
    let words = packet.words();
    cubes.extrapolate(header, past, frame, &|indices, slab| {
        for index in indices.filter(|&index| words[index] != 0) {
            slab.put(cubes.region(index), bytemuck::cast_slice(&words[words[index] as usize..]));
        }
    });
}

/// Writes the samples of the cubes that were sent, with which `payload` ends, over `region` in `out`.
pub(crate) fn read_sent<T: Sample>(
    cubes: Cubes,
    is_sent: &[u8],
    payload: &[u8],
    region: Region,
    mut out: ArrayViewMut3<'_, T>,
) {
    let mut end = payload.len();
    let mut samples = Vec::<T>::new();
    for cube in (0..cubes.count()).rev().filter(|&index| is_sent[index] != 0).map(|index| cubes.region(index))
    {
        let bytes = &payload[end - cube.len() * size_of::<T>()..end];
        let part = cube.intersection(&region);
        end -= bytes.len();
        if !part.is_empty() {
            samples.resize(cube.len(), T::default());
            bytemuck::cast_slice_mut(&mut samples).copy_from_slice(bytes);
            let samples = ArrayView3::from_shape(cube.shape(), &samples).expect("shape fits");
            copy_view(
                samples.slice(part.relative_to(&cube).slice()),
                out.slice_mut(part.relative_to(&region).slice()),
            );
        }
    }
}

/// The cubes of one slab.
#[derive(Default)]
pub(crate) struct Coded {
    pub is_sent: Vec<u8>,
    pub samples: Vec<u8>,
    /// The most that a valid voxel is off, in stored units.
    pub worst: f64,
}

/// What decides whether a cube of one frame is sent.
pub(crate) struct Judge<'a, T> {
    pub paper: &'a Paper,
    pub frame: ArrayView3<'a, T>,
    pub channel: &'a Channel,
    /// In physical units.
    pub epsilon: f64,
    /// In stored units, if it must hold.
    pub max_error: Option<f64>,
    pub count: &'a (dyn Fn() -> Histogram + Sync),
    pub histogram: OnceLock<Histogram>,
}

/// A cube as it is and as it is extrapolated, in each form that it is looked at.
#[derive(Default)]
struct Pair<T> {
    codes: Vec<i16>,
    samples: [Vec<T>; 2],
    values: [Vec<f64>; 2],
    /// What the sampling mask picks in a cube of this shape.
    picked: ([usize; 3], Vec<usize>),
}

impl<T: Sample> Judge<'_, T> {
    /// The error of the extrapolated cube, if it will do.
    fn accept(&self, header: &Header, shape: [usize; 3], pair: &mut Pair<T>) -> Option<f64> {
        let Pair { codes, samples: [actual, predicted], values, picked } = pair;
        let fill = self.channel.fill_as();
        predicted.resize(codes.len(), T::default());
        let (worst, all_valid) = vectorized(
            #[inline(always)]
            || extrapolated(header, codes, actual, fill, predicted),
        );
        // Masked voxels come back in one form, and no code stands for -0.
        let comes_back = |(&actual, predicted): (&T, &T)| match actual.is_valid(fill) {
            true => actual.to_bits() == predicted.to_bits(),
            false => !actual.unmasked(fill).is_nan() || actual.to_bits() == missing(fill).to_bits(),
        };
        let is_exact = || actual.iter().zip(&*predicted).all(comes_back);
        if !worst.is_finite()
            || self.max_error.is_some_and(|limit| worst > limit || (limit == 0.0 && !is_exact()))
        {
            return None;
        }
        if let Some(sampling) = self.paper.sampling.as_ref().filter(|_| picked.0 != shape) {
            *picked = (shape, sampling.places(shape));
        }
        let offset = self.channel.offset;
        let scale = self.channel.scale;
        let physical = move |sample: &T| offset + scale * sample.to_f64();
        for (values, samples) in values.iter_mut().zip([&*actual, predicted]) {
            values.clear();
            let value = |place: usize| actual[place].is_valid(fill).then(|| physical(&samples[place]));
            match (&self.paper.sampling, all_valid) {
                (Some(_), _) => values.extend(picked.1.iter().copied().filter_map(value)),
                (None, false) => values.extend((0..samples.len()).filter_map(value)),
                (None, true) => values.extend(samples.iter().map(physical)),
            }
        }
        let histogram = &|| self.histogram.get_or_init(self.count);
        let block = Comparison { actual: values[0][..].into(), predicted: values[1][..].into(), histogram };
        (values[0].is_empty() || self.paper.similarity.distance(&block) <= self.epsilon).then_some(worst)
    }
}

/// Fills `predicted` with the samples that `codes` stand for. Returns the most that one is off a valid one of
/// `actual`, which is infinite if it is not valid itself, and whether all of `actual` are valid.
#[inline(always)]
fn extrapolated<T: Sample>(
    header: &Header,
    codes: &[i16],
    actual: &[T],
    fill: Option<T>,
    predicted: &mut [T],
) -> (f64, bool) {
    // As integers, these non-negative numbers have a maximum that vectorises.
    let lattice = header.lattice;
    let mut worst = 0;
    let mut invalid = 0u32;
    for ((predicted, &code), &actual) in predicted.iter_mut().zip(codes).zip(actual) {
        *predicted = lattice.sample(code);
        let error = if predicted.is_valid(fill) { actual.distance(*predicted) } else { f64::INFINITY };
        worst = worst.max(error.to_bits() as i64 & -i64::from(actual.is_valid(fill)));
        invalid |= u32::from(!actual.is_valid(fill));
    }
    (f64::from_bits(worst as u64), invalid == 0)
}

/// Codes the judge's frame, and leaves in `frame` what a decoder will get.
pub(crate) fn encode<T: Sample>(
    cubes: Cubes,
    header: &Header,
    past: [&[Row]; 2],
    judge: &Judge<'_, T>,
    frame: &mut [Row],
) -> Vec<Coded> {
    cubes.extrapolate(header, past, frame, &|indices, slab| {
        let mut coded = Coded::default();
        let mut pair = Pair::default();
        for cube in indices.map(|index| cubes.region(index)) {
            pair.codes.resize(cube.len(), 0);
            pair.samples[0].resize(cube.len(), T::default());
            copy_box(judge.frame, cube, &mut pair.samples[0]);
            slab.for_lines(cube, |line, place| pair.codes[place].copy_from_slice(line));
            let error = (header.age > 1).then(|| judge.accept(header, cube.shape(), &mut pair)).flatten();
            coded.is_sent.push(error.is_none().into());
            coded.worst = coded.worst.max(error.unwrap_or(0.0));
            if error.is_none() {
                let samples = bytemuck::cast_slice(&pair.samples[0]);
                coded.samples.extend(samples);
                code_sent::<T>(header, samples, &mut pair.codes);
                slab.put(cube, &pair.codes);
            }
        }
        coded
    })
}
