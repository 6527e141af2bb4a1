//! Generated volumes, and trees of them.

use ndarray::{Array4, Axis};
use proptest::prelude::*;
use spt_core::{
    Access, AnySample, ArraySource, Hints, ReadError, Region, SampleType, Source, VolumeInfo, VoxelsMut,
    no_progress,
};
use std::sync::Arc;
use std::sync::{Mutex, MutexGuard};
use wavetree::{BuildOptions, Coding, Colour, Recipe, WaveTree};

/// Smooth colours with noise, in balls that lie in two uniform colours.
#[derive(Clone, Copy, Debug)]
pub struct Specimen {
    pub shape: [usize; 3],
    pub channels: usize,
    pub is_wide: bool,
    /// How far the noise reaches, of 255.
    pub noise: u32,
    /// The radius of the balls, which are 48 apart, so that from 42 they fill all space.
    pub radius: usize,
}

impl Specimen {
    pub const DENSE: Self = Self { shape: [40, 45, 70], channels: 3, is_wide: false, noise: 12, radius: 42 };

    pub fn any() -> impl Strategy<Value = Self> {
        let side = || prop_oneof![1usize..4, 4usize..80, Just(33), Just(64)];
        let (noise, radius) = (prop_oneof![0u32..16, Just(255)], prop_oneof![Just(5), Just(18), Just(42)]);
        ([side(), side(), side()], 3usize..=4, any::<bool>(), noise, radius).prop_map(
            |(shape, channels, is_wide, noise, radius)| Self { shape, channels, is_wide, noise, radius },
        )
    }

    pub fn peak(&self) -> u16 {
        if self.is_wide { 65535 } else { 255 }
    }

    fn sample(&self, [z, y, x]: [usize; 3], c: usize) -> u16 {
        if [z, y, x].iter().map(|i| (i % 48).abs_diff(2).min(50 - i % 48).pow(2)).sum::<usize>()
            > self.radius.pow(2)
        {
            return if x < 52 { 0 } else { self.peak() / (c as u16 + 1) };
        }
        let hash = ((((z * 4099 + y) * 4099 + x) * 4 + c) as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let noise = ((hash ^ hash >> 29).wrapping_mul(0xbf58_476d_1ce4_e5b9) >> 48) as i32 - 32768;
        let wave = ((z * 500 + y * 300 * (c + 1) + x * 700) % 131_072).abs_diff(65_536) as i32;
        (wave + noise * self.noise as i32 / 64).clamp(0, 65535) as u16 >> if self.is_wide { 0 } else { 8 }
    }

    /// Indexed (z, y, x, channel).
    pub fn voxels(&self) -> Array4<u16> {
        let [nz, ny, nx] = self.shape;
        Array4::from_shape_fn((nz, ny, nx, self.channels), |(z, y, x, c)| self.sample([z, y, x], c))
    }

    pub fn source(&self) -> Watched {
        Watched::new(self.voxels(), self.is_wide)
    }

    pub fn tree(&self, recipe: Recipe) -> WaveTree {
        open(file(&self.source(), &recipe.into()))
    }
}

pub fn any_recipe() -> impl Strategy<Value = Recipe> {
    prop_oneof![
        1 => Just(Recipe::default()),
        2 => (25.0..60.0).prop_map(psnr),
        3 => (Coding::FANOUTS, Coding::BITS).prop_map(|(fanout, bits)| paper(fanout, bits)),
    ]
}

pub fn psnr(decibels: f64) -> Recipe {
    Recipe { psnr: Some(decibels), ..Recipe::default() }
}

pub fn paper(fanout: u8, bits: u8) -> Recipe {
    Recipe { coding: Coding::Paper { fanout, bits }, ..Recipe::default() }
}

/// The bytes of a new tree.
pub fn file(source: &dyn Source, options: &BuildOptions) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    wavetree::build(source, &folder.path().join("a.wvt"), options, &no_progress).unwrap();
    std::fs::read(folder.path().join("a.wvt")).unwrap()
}

pub fn open(file: Vec<u8>) -> WaveTree {
    WaveTree::from_bytes(Arc::new(file), 16 << 20).unwrap()
}

pub fn try_read(tree: &WaveTree, level: usize, region: Region) -> Result<Array4<u16>, ReadError> {
    match tree.info().sample_type {
        SampleType::U8 => Ok(tree.read_region::<u8>(level, region)?.mapv(u16::from)),
        _ => tree.read_region(level, region),
    }
}

/// All the voxels of a level.
pub fn decoded(tree: &WaveTree, level: usize) -> Array4<u16> {
    try_read(tree, level, Region::whole(tree.levels()[level].shape)).unwrap()
}

pub fn colour_at(tree: &WaveTree, voxels: &Array4<u16>, [z, y, x]: [usize; 3]) -> Colour {
    std::array::from_fn(|c| voxels.get([z, y, x, c]).copied().unwrap_or(tree.peak()))
}

/// An array that keeps a list of its reads, and pretends to like them in some way.
pub struct Watched {
    array: Box<dyn Source>,
    pub access: Access,
    pub fingerprint: Option<u128>,
    pub reads: Mutex<Vec<Region>>,
}

impl Watched {
    pub fn new(voxels: Array4<u16>, is_wide: bool) -> Self {
        let voxels = voxels.insert_axis(Axis(0));
        let array: Box<dyn Source> = match is_wide {
            true => Box::new(ArraySource::channels(voxels).unwrap()),
            false => Box::new(ArraySource::channels(voxels.mapv(|sample| sample as u8)).unwrap()),
        };
        Self { array, access: Access::Random, fingerprint: Some(1), reads: Mutex::default() }
    }

    pub fn reads(&self) -> MutexGuard<'_, Vec<Region>> {
        self.reads.lock().unwrap()
    }
}

impl Source for Watched {
    fn info(&self) -> &VolumeInfo {
        self.array.info()
    }

    fn hints(&self) -> Hints<'_> {
        Hints::default().with_access(self.access).with_fingerprint(|| self.fingerprint)
    }

    fn read(&self, step: usize, channel: usize, region: Region, out: VoxelsMut<'_>) -> Result<(), ReadError> {
        self.reads().extend((channel == 0).then_some(region));
        self.array.read(step, channel, region, out)
    }
}

/// A huge volume of one colour that says so, but for one voxel.
pub struct Speck {
    pub info: VolumeInfo,
    pub place: [usize; 3],
}

impl Speck {
    pub fn new(shape: [usize; 3], place: [usize; 3]) -> Self {
        let mut info = VolumeInfo::new(1, shape, SampleType::U8);
        info.channels.resize(3, Default::default());
        Self { info, place }
    }

    fn within(&self, region: Region) -> Option<[usize; 3]> {
        (0..3)
            .all(|a| region.range(a).contains(&self.place[a]))
            .then(|| std::array::from_fn(|a| self.place[a] - region.start[a]))
    }
}

impl Source for Speck {
    fn info(&self) -> &VolumeInfo {
        &self.info
    }

    fn hints(&self) -> Hints<'_> {
        Hints::default()
            .with_constants(|_, _, region| self.within(region).is_none().then(|| AnySample::new(9u8)))
    }

    fn read(&self, _: usize, _: usize, region: Region, out: VoxelsMut<'_>) -> Result<(), ReadError> {
        let mut out = out.into_view::<u8>();
        out.fill(9);
        out[self.within(region).expect("constant boxes are not read")] = 200;
        Ok(())
    }
}
