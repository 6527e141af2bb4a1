//! A generated rock of any size, which costs little more to make than to copy.

use rayon::prelude::*;
use spt_core::Hints;
use spt_volume::core::{
    AnySample, ChannelKind, ReadError, Region, SampleType, Source, VolumeInfo, VoxelsMut,
};
use std::array::from_fn;

/// Voxels from one grain to the next.
const GRAIN: usize = 16;

/// Interleaved RGB that repeats in every direction.
struct Texture {
    side: usize,
    samples: Vec<u8>,
}

fn random(key: [usize; 4]) -> u64 {
    let mixed = key
        .iter()
        .fold(1u64, |hash, &part| (hash ^ hash >> 31 ^ part as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15));
    (mixed ^ mixed >> 32).wrapping_mul(0xbf58_476d_1ce4_e5b9) >> 24
}

impl Texture {
    fn new(side: usize, colour: impl Fn([usize; 3]) -> [u8; 3] + Sync) -> Self {
        let slice = |z| Region::new(z..z + 1, 0..side, 0..side).indices().flat_map(&colour);
        Self { side, samples: (0..side).into_par_iter().flat_map_iter(slice).collect() }
    }

    /// Crystals of three minerals.
    fn grains(count: usize) -> Self {
        const MINERALS: [[u8; 3]; 3] = [[110, 104, 96], [96, 60, 48], [24, 26, 30]];
        Self::new(count * GRAIN, |index| {
            let seeds = Region::whole([2; 3]).indices().map(|corner| {
                let cell: [usize; 3] = from_fn(|a| index[a] / GRAIN + corner[a]);
                let bits = random([cell[0] % count, cell[1] % count, cell[2] % count, 0]) as usize;
                let away = |a: usize| (cell[a] * GRAIN + (bits >> (4 * a)) % 8).abs_diff(index[a] + 4).pow(2);
                (away(0) + away(1) + away(2), bits >> 12)
            });
            let kind = seeds.min().map_or(0, |(_, kind)| kind);
            MINERALS[kind % 5 / 2].map(|component| component + (kind / 5 % 24) as u8)
        })
    }

    /// A camera's noise, mostly in brightness.
    fn noise(side: usize) -> Self {
        Self::new(side, |[z, y, x]| {
            let bits = random([z, y, x, 1]);
            from_fn(|c| (bits % 6 + bits / 6 % 6 + (bits >> (20 + 2 * c)) % 3) as u8)
        })
    }

    /// Adds a row of it to `out`, from `start` on.
    fn add_to(&self, [z, y, x]: [usize; 3], out: &mut [u8]) {
        let row =
            &self.samples[(z % self.side * self.side + y % self.side) * self.side * 3..][..self.side * 3];
        let (first, rest) = out.split_at_mut(out.len().min(row.len() - x % self.side * 3));
        add(first, &row[x % self.side * 3..]);
        rest.chunks_mut(row.len()).for_each(|run| add(run, row));
    }
}

fn add(out: &mut [u8], samples: &[u8]) {
    out.iter_mut().zip(samples).for_each(|(sum, sample)| *sum = sum.saturating_add(*sample));
}

/// Grains and noise, whose periods share no factor, in tilted beds. It may be cut to balls in black space.
pub struct Rock {
    info: VolumeInfo,
    textures: [Texture; 2],
    /// The colours of the beds along any row, from some place on.
    beds: Vec<u8>,
    /// Centres and radii.
    balls: Option<Vec<([usize; 3], usize)>>,
}

impl Rock {
    /// A solid block.
    pub fn new(shape: [usize; 3], channels: usize) -> Self {
        let mut info = VolumeInfo::new(1, shape, SampleType::U8);
        info.channels.resize(channels, Default::default());
        info.channel_kind = ChannelKind::Colour;
        let wave = |place: usize, period: f64| (place as f64 * std::f64::consts::TAU / period).sin();
        let bed = |x| {
            [
                40.0 + 22.0 * wave(x, 1900.0) + 16.0 * wave(x, 430.0),
                30.0 + 24.0 * wave(x, 1130.0),
                30.0 + 28.0 * wave(x, 3100.0),
            ]
        };
        let beds =
            (0..3 * shape[0] + shape[1] + shape[2]).flat_map(|x| bed(x).map(|value| value as u8)).collect();
        Self { info, textures: [Texture::grains(8), Texture::noise(101)], beds, balls: None }
    }

    /// Only `count` balls of it.
    pub fn in_balls(mut self, count: usize, radius: usize) -> Self {
        let centre =
            |ball| from_fn(|a| radius + random([ball, a, 0, 2]) as usize % (self.info.shape[a] - 2 * radius));
        self.balls = Some((0..count).map(|ball| (centre(ball), radius)).collect());
        self
    }

    /// Fills `out` with the RGB of a row from `start` on.
    pub fn row(&self, start @ [z, y, x]: [usize; 3], out: &mut [u8]) {
        let mut solid = |from: usize, to: usize| {
            if let Some(out) = out.get_mut(3 * (from.max(x) - x)..).filter(|_| to > from.max(x)) {
                let len = out.len().min(3 * (to - from.max(x)));
                out[..len].copy_from_slice(&self.beds[3 * (3 * z + y + from.max(x))..][..len]);
                self.textures.iter().for_each(|texture| texture.add_to([z, y, from.max(x)], &mut out[..len]));
            }
        };
        let Some(balls) = &self.balls else { return solid(start[2], self.info.shape[2]) };
        for &([cz, cy, cx], radius) in balls {
            if let Some(square) = radius.pow(2).checked_sub(z.abs_diff(cz).pow(2) + y.abs_diff(cy).pow(2)) {
                solid(cx - square.isqrt(), cx + square.isqrt());
            }
        }
    }

    fn constant(&self, channel: usize, region: Region) -> Option<AnySample> {
        let misses = |&(centre, radius): &([usize; 3], usize)| {
            let away =
                |a: usize| centre[a].abs_diff(centre[a].clamp(region.start[a], region.end[a] - 1)).pow(2);
            away(0) + away(1) + away(2) > radius.pow(2)
        };
        self.balls.as_ref()?.iter().all(misses).then(|| AnySample::new(if channel == 3 { 255u8 } else { 0 }))
    }
}

impl Source for Rock {
    fn info(&self) -> &VolumeInfo {
        &self.info
    }

    fn hints(&self) -> Hints<'_> {
        Hints::default().with_constants(|_, channel, region| self.constant(channel, region))
    }

    fn read(&self, _: usize, _: usize, _: Region, _: VoxelsMut<'_>) -> Result<(), ReadError> {
        Err(ReadError::Request("the rock gives only all its channels at once".into()))
    }

    fn read_interleaved(&self, _: usize, region: Region, out: VoxelsMut<'_>) -> Result<(), ReadError> {
        let ([_, ny, nx], [z, y, x], channels) = (region.shape(), region.start, self.info.channels.len());
        out.into_bytes().par_chunks_mut(nx * channels).enumerate().for_each_init(
            Vec::new,
            |rgb, (row, out)| {
                rgb.clear();
                rgb.resize(3 * nx, 0);
                self.row([z + row / ny, y + row % ny, x], rgb);
                if channels == 3 {
                    return out.copy_from_slice(rgb);
                }
                for (rgba, &[red, green, blue]) in out.as_chunks_mut().0.iter_mut().zip(rgb.as_chunks().0) {
                    *rgba = [red, green, blue, 255];
                }
            },
        );
        Ok(())
    }
}
