//! The root record: what the volume is, how it was coded, and where its layers are.

use crate::Coding;
use crate::colour::Pixel;
use crate::index::{Layer, Node};
use crate::layout::Layout;
use crate::page::{Loss, PageFormat};
use serde::{Deserialize, Serialize};
use spt_core::{ReadError, SampleType, Statistics, VolumeInfo};
use spt_io::{Container, Format};

/// The kind and version of the container in a `.wvt` file.
pub const FORMAT: Format = Format { kind: *b"wvt ", version: 1, features: 0 };

/// Space that is to take no room.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Background {
    /// Its red, green and blue.
    pub colour: [u16; 3],
    /// A voxel with no component further from them takes exactly that colour. Alpha is left as it is.
    pub tolerance: u16,
}

impl Background {
    /// The background whose red, green and blue are these shares, from 0 to 1, of the most that `sample_type` holds.
    pub fn of_fractions(rgb: [f64; 3], tolerance: u16, sample_type: SampleType) -> Self {
        let peak = if sample_type == SampleType::U8 { u8::MAX.into() } else { u16::MAX };
        Self { colour: rgb.map(|share| (share * f64::from(peak)).round() as u16), tolerance }
    }
}

/// All that decides a tree's voxels, apart from its input. The default loses nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Recipe {
    /// How pages are coded.
    pub coding: Coding,
    /// In the adaptive mode, the least peak signal-to-noise ratio in decibels, with the type's maximum as the peak.
    ///
    /// It holds in every block of 512 × 512 × 32 voxels, and both with alpha and without.
    pub psnr: Option<f64>,
    /// In the adaptive mode, the most that any sample may change.
    pub max_error: Option<u16>,
    /// A colour that replaces those near it before they are coded. The other limits count from the result.
    pub background: Option<Background>,
}

/// A layer of nodes, by level and z.
pub(crate) type LayerKey = (usize, usize);
/// A tile of nodes, by level and then layer, row and column.
pub(crate) type TileKey = (usize, [usize; 3]);

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Manifest {
    pub info: VolumeInfo,
    pub recipe: Recipe,
    /// Which axes each level above the finest reduces.
    pub reductions: Vec<[bool; 3]>,
    /// Those that have been built.
    pub layers: Vec<Layer>,
    /// A copy of the tiles nearest the root.
    pub top: Vec<(TileKey, Vec<Node>)>,
    /// Of the voxels in the finest of those layers, before they were coded.
    pub statistics: Vec<Statistics>,
    /// Of the same voxels.
    pub loss: Loss,
}

impl Manifest {
    pub fn read(container: &Container) -> Result<(Self, Layout, PageFormat), ReadError> {
        let parse = || {
            let manifest: Self =
                serde_json::from_slice(&container.root).map_err(|error| error.to_string())?;
            let (layout, format) = manifest.skeleton()?;
            Ok((manifest, layout, format))
        };
        parse().map_err(|why: String| container.records.corrupt(why))
    }

    /// Checks that the parts agree.
    pub fn skeleton(&self) -> Result<(Layout, PageFormat), String> {
        self.info.validate()?;
        let format = PageFormat { coding: self.recipe.coding, pixel: Pixel::of(&self.info)? };
        let layout = Layout::new(self.info.shape, format.coding, &self.reductions)?;
        let exists =
            |layer: &Layer| layout.levels.get(layer.level).is_some_and(|level| layer.z < level.nodes[0]);
        if !self.layers.iter().all(exists) || !self.layers.is_sorted_by(|a, b| a.key() < b.key()) {
            return Err("its layers are not those of its tree".into());
        }
        if self.statistics.len() != format.pixel.channels
            || !self.statistics.iter().all(Statistics::is_consistent)
        {
            return Err("its statistics are not consistent".into());
        }
        Ok((layout, format))
    }

    /// Takes in the layers and the counts of a `part`.
    pub fn adopt(&mut self, part: Self) {
        self.layers.extend(part.layers);
        self.layers.sort_by_key(Layer::key);
        self.statistics.iter_mut().zip(&part.statistics).for_each(|(all, part)| all.merge(part));
        self.loss.add(part.loss);
    }

    pub fn is_whole(&self, layout: &Layout) -> bool {
        self.layers.len() == layout.levels.iter().map(|level| level.nodes[0]).sum::<usize>()
    }

    /// The peak signal-to-noise ratio over all samples.
    pub fn psnr(&self, pixel: Pixel) -> f64 {
        let samples = self.statistics.iter().map(|channel| channel.finite() as f64).sum::<f64>().max(1.0);
        10.0 * (f64::from(pixel.peak()).powi(2) * samples / self.loss.squared_error).log10()
    }
}
