//! Generated volumes, and the means to build them.

use ndarray::{Array4, Axis};
use ooc_build::{BuildOptions, build};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use spt_core::{
    Access, AnySample, ArraySource, BrickSource, Coordinates, Hints, ReadError, Region, Sample, Source,
    SourceExt, Tolerance, VolumeInfo, VoxelsMut, no_progress,
};
use spt_store::Store;
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard};

pub fn config(cases: u32) -> ProptestConfig {
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        max_shrink_iters: 50,
        ..Default::default()
    }
}

/// A number from 0 to 1 that looks random.
pub fn noise(seed: u64, place: [usize; 4]) -> f64 {
    let mix = |state: u64, index: &usize| {
        let stirred = (state ^ *index as u64).wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        (stirred ^ (stirred >> 31)).wrapping_mul(0xbf58_476d_1ce4_e5b9).rotate_left(27)
    };
    (place.iter().fold(seed, mix) >> 11) as f64 / 2f64.powi(53)
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mask {
    None,
    /// Missing land that stays put.
    Fixed,
    /// Missing and infinite voxels that come and go.
    Moving,
}

/// A signed wave that drifts, faster towards one side, so that every kind of node is of use somewhere.
#[derive(Clone, Copy, Debug)]
pub struct Field {
    pub steps: usize,
    pub shape: [usize; 3],
    pub centre: f64,
    pub amplitude: f64,
    pub noise: f64,
    pub speed: f64,
    /// Whether the troughs are flattened into an empty background.
    pub sparse: bool,
    pub mask: Mask,
    pub z_spacing: f64,
    pub brick_cells: usize,
    pub seed: u64,
}

pub const PLAIN: Field = Field {
    steps: 6,
    shape: [11, 14, 19],
    centre: 0.0,
    amplitude: 1.0,
    noise: 0.01,
    speed: 0.05,
    sparse: false,
    mask: Mask::None,
    z_spacing: 1.0,
    brick_cells: 4,
    seed: 1,
};

pub fn fields() -> impl Strategy<Value = Field> {
    let grid =
        (1..=9usize, [1..14usize, 1..20, 1..28], select(vec![2, 4, 4, 8]), select(vec![1.0, 1.0, 4.0, 0.3]));
    let motion = (select(vec![0.0, 0.0, 0.02, 0.5]), select(vec![0.0, 0.01, 0.1]));
    let masks = select(vec![Mask::None, Mask::None, Mask::Fixed, Mask::Moving]);
    (grid, motion, any::<bool>(), masks, any::<u64>()).prop_map(
        |((steps, shape, brick_cells, z_spacing), (noise, speed), sparse, mask, seed)| Field {
            steps,
            shape,
            brick_cells,
            z_spacing,
            noise,
            speed,
            sparse,
            mask,
            seed,
            ..PLAIN
        },
    )
}

impl Field {
    /// Integers have no NaN, so they get a fill value: one in the middle of their range.
    pub fn fill<T: Sample>(self) -> Option<T> {
        (self.mask != Mask::None && !T::TYPE.is_float()).then(|| T::from_f64(self.centre + 3.0))
    }

    pub fn samples<T: Sample>(self) -> Array4<T> {
        let [nz, ny, nx] = self.shape;
        Array4::from_shape_fn((self.steps, nz, ny, nx), |(t, z, y, x)| {
            let random = noise(self.seed, [t, z, y, x]);
            let is_missing = match self.mask {
                Mask::None => false,
                Mask::Fixed => x + y + z < 12,
                Mask::Moving => x + y + 2 * t < 9 || random < 0.002,
            };
            let phase = 6.0 * noise(self.seed, [0; 4]) + self.speed * (t * x) as f64 / 10.0;
            let wave = (0.16 * x as f64 + 0.11 * y as f64 + phase).sin() * (0.09 * z as f64).cos()
                + self.noise * (random - 0.5);
            match (is_missing, self.mask == Mask::Moving && random > 0.998) {
                (true, _) => self.fill().unwrap_or(T::from_f64(f64::NAN)),
                (_, true) => T::from_f64(if x % 2 == 0 { f64::INFINITY } else { f64::NEG_INFINITY }),
                _ => {
                    T::from_f64(self.centre + self.amplitude * if self.sparse { wave.max(0.0) } else { wave })
                }
            }
        })
    }

    pub fn source<T: Sample>(self) -> ArraySource<'static, T> {
        let describe = |info: &mut VolumeInfo| {
            info.channels[0].fill = self.fill::<T>().map(AnySample::new);
            for (axis, step) in info.axes.iter_mut().zip([self.z_spacing, 1.0, 1.0]) {
                axis.coordinates = Coordinates::Even { origin: 0.0, step };
            }
        };
        ArraySource::series(self.samples::<T>()).unwrap().describe(describe).unwrap()
    }

    pub fn options(self) -> BuildOptions {
        let mut options = BuildOptions::default();
        options.brick_cells = Some(self.brick_cells);
        options
    }

    pub fn build<T: Sample>(self, edit: impl FnOnce(&mut BuildOptions)) -> Store {
        let mut options = self.options();
        edit(&mut options);
        open(built_bytes(&self.source::<T>(), &options))
    }
}

/// A path in a folder of its own, which goes when this does.
pub struct Output {
    pub folder: tempfile::TempDir,
    pub path: PathBuf,
}

impl Output {
    pub fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        Self { path: folder.path().join("out.spt"), folder }
    }

    pub fn bytes(&self) -> Vec<u8> {
        std::fs::read(&self.path).unwrap()
    }

    pub fn store(&self) -> Store {
        Store::open(&self.path, 16 << 20).unwrap()
    }

    pub fn files(&self) -> Vec<String> {
        let entries = std::fs::read_dir(self.folder.path()).unwrap();
        let mut names: Vec<_> =
            entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }
}

pub fn built_bytes(source: &dyn Source, options: &BuildOptions) -> Vec<u8> {
    let output = Output::new();
    build(source, &output.path, options, &no_progress).unwrap();
    output.bytes()
}

pub fn open(bytes: Vec<u8>) -> Store {
    Store::from_bytes(std::sync::Arc::new(bytes), 16 << 20).unwrap()
}

pub fn try_export<T: Sample>(store: &Store, tolerance: Tolerance) -> Result<Array4<T>, ReadError> {
    let (reader, info) = (store.reader(tolerance), store.info());
    let steps = (0..info.steps)
        .map(|step| reader.read_array::<T>(step, 0, info.region()))
        .collect::<Result<Vec<_>, _>>()?;
    Ok(ndarray::stack(Axis(0), &steps.iter().map(|step| step.view()).collect::<Vec<_>>()).unwrap())
}

pub fn export<T: Sample>(store: &Store, tolerance: Tolerance) -> Array4<T> {
    try_export(store, tolerance).unwrap()
}

pub fn bits<T: Sample>(samples: &Array4<T>) -> Array4<u64> {
    samples.mapv(T::to_bits)
}

/// A source that acts like a file: it has a fingerprint and a way to be read, notes its reads, and can fail.
pub struct Recorded<S> {
    pub source: S,
    pub access: Access,
    pub fingerprint: u128,
    pub fails_at_step: Option<usize>,
    pub reads: Mutex<Vec<(usize, Region)>>,
}

impl<S: Source> Recorded<S> {
    pub fn new(source: S) -> Self {
        Self { source, access: Access::Random, fingerprint: 1, fails_at_step: None, reads: Mutex::default() }
    }

    pub fn reads(&self) -> MutexGuard<'_, Vec<(usize, Region)>> {
        self.reads.lock().unwrap()
    }
}

impl<S: Source> Source for Recorded<S> {
    fn info(&self) -> &VolumeInfo {
        self.source.info()
    }

    fn hints(&self) -> Hints<'_> {
        Hints::default().with_access(self.access).with_fingerprint(|| Some(self.fingerprint))
    }

    fn read(&self, step: usize, channel: usize, region: Region, out: VoxelsMut<'_>) -> Result<(), ReadError> {
        if self.fails_at_step == Some(step) {
            return Err(ReadError::invalid("input", "the file is truncated"));
        }
        self.reads().push((step, region));
        self.source.read(step, channel, region, out)
    }
}
