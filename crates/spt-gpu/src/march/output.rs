//! The forms in which a pass stores its pixels, and turning them into a picture.

use crate::GpuError;
use crate::shader::constants;
use ndarray::{Array2, Array3};
use rayon::prelude::*;
use spt_render::backend::{FloatPicture, Picture, PixelFormat};
use std::sync::atomic::{AtomicBool, Ordering};

// The flags that `layer.wgsl` reads.
const WITH_ALPHA: u32 = 1;
const LINEAR: u32 = 2;
const ENCODED: u32 = 4;
const BLUE_FIRST: u32 = 8;
const HALF_FLOATS: u32 = 16;
const DEPTH_16: u32 = 32;
const DEPTH_24: u32 = 64;
const DEPTH_FLOAT: u32 = 128;

/// Red, green, blue, alpha and depth.
const FLOAT_WORDS: usize = 5;
/// The pixels that one thread converts at a time.
const PIXELS_AT_ONCE: usize = 1 << 18;

pub(super) fn flag_constants() -> String {
    let flags = [
        ("WITH_ALPHA", WITH_ALPHA),
        ("LINEAR", LINEAR),
        ("ENCODED", ENCODED),
        ("BLUE_FIRST", BLUE_FIRST),
        ("HALF_FLOATS", HALF_FLOATS),
        ("DEPTH_16", DEPTH_16),
        ("DEPTH_24", DEPTH_24),
        ("DEPTH_FLOAT", DEPTH_FLOAT),
    ];
    constants("u", &flags)
}

/// What the application's shaders and blending read from a layer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Light {
    /// Linear light, multiplied by alpha. Use it with an sRGB or a float format.
    Linear,
    /// The scene's sRGB colours as they are, multiplied by alpha. Over a background they give what `spt render` does.
    Srgb,
}

/// How a layer's pixels are stored, by the names of image formats.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "the names are the usual ones")]
pub enum PixelLayout {
    Rgba8,
    Bgra8,
    Rgba8Srgb,
    Bgra8Srgb,
    Rgba16Float,
}

/// How an application's depths are stored, once they have been copied to a buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DepthFormat {
    /// In two bytes.
    Unorm16,
    /// In the low three of four bytes.
    Unorm24,
    /// As an `f32`.
    Float,
}

/// The form of a layer that an application blends over its picture, and of the depths at which its rays stop.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LayerFormat {
    /// How its pixels are stored.
    pub pixels: PixelLayout,
    /// What they mean.
    pub light: Light,
    /// How the depths are stored, if there are any.
    pub depth: Option<DepthFormat>,
}

/// Who a pass is for.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Output {
    Picture(PixelFormat),
    Layer(LayerFormat),
}

impl Output {
    pub fn flags(self) -> u32 {
        let Self::Layer(LayerFormat { pixels, light, depth }) = self else { return 0 };
        let pixels = match pixels {
            PixelLayout::Rgba8 => 0,
            PixelLayout::Bgra8 => BLUE_FIRST,
            PixelLayout::Rgba8Srgb => ENCODED,
            PixelLayout::Bgra8Srgb => ENCODED | BLUE_FIRST,
            PixelLayout::Rgba16Float => HALF_FLOATS,
        };
        let depth = match depth {
            None => 0,
            Some(DepthFormat::Unorm16) => DEPTH_16,
            Some(DepthFormat::Unorm24) => DEPTH_24,
            Some(DepthFormat::Float) => DEPTH_FLOAT,
        };
        WITH_ALPHA | pixels | depth | if light == Light::Linear { LINEAR } else { 0 }
    }

    pub fn pixel_bytes(self) -> u64 {
        match self {
            Self::Picture(PixelFormat::Float) => 4 * FLOAT_WORDS as u64,
            Self::Layer(LayerFormat { pixels: PixelLayout::Rgba16Float, .. }) => 8,
            _ => 4,
        }
    }

    pub fn has_depths(self) -> bool {
        matches!(self, Self::Layer(LayerFormat { depth: Some(_), .. }))
    }
}

/// The picture that is stored in `bytes`. They were cleared first, so pixels that were never drawn show.
pub(super) fn picture(
    bytes: &[u8],
    [width, height]: [usize; 2],
    format: PixelFormat,
) -> Result<Picture, GpuError> {
    if format == PixelFormat::Rgb8 {
        let image = Array3::from_shape_vec((height, width, 3), opaque_rgb(bytes).ok_or(GpuError::NeverRan)?);
        return Ok(Picture::Rgb8(image.expect("there are so many pixels")));
    }
    let (words, _) = bytes.as_chunks();
    let word = |row: usize, column: usize, part: usize| {
        u32::from_le_bytes(words[(row * width + column) * FLOAT_WORDS + part])
    };
    // A depth is stored as one more than its bits.
    if words.iter().skip(4).step_by(FLOAT_WORDS).any(|depth| *depth == [0; 4]) {
        return Err(GpuError::NeverRan);
    }
    Ok(Picture::Float(FloatPicture {
        rgba: Array3::from_shape_fn((height, width, 4), |(row, column, part)| {
            f32::from_bits(word(row, column, part))
        }),
        depth: Array2::from_shape_fn((height, width), |(row, column)| {
            f32::from_bits(word(row, column, 4) - 1)
        }),
    }))
}

/// The colours of `rgba`, if every pixel is opaque.
pub(crate) fn opaque_rgb(rgba: &[u8]) -> Option<Vec<u8>> {
    const RUN: usize = 1024;
    let is_opaque = AtomicBool::new(true);
    let convert = |rgba: &[u8]| {
        spt_core::vectorized(
            #[inline(always)]
            || {
                let mut rgb = [[0; 3]; RUN];
                let mut opacity = u8::MAX;
                for (pixel, &[red, green, blue, alpha]) in rgb.iter_mut().zip(rgba.as_chunks().0) {
                    *pixel = [red, green, blue];
                    opacity &= alpha;
                }
                if opacity != u8::MAX {
                    is_opaque.store(false, Ordering::Relaxed);
                }
                rgb
            },
        )
    };
    // Collecting spares clearing the picture first, which would take one thread as long as all take to fill it.
    let runs: Vec<_> = rgba.par_chunks(4 * RUN).with_min_len(PIXELS_AT_ONCE / RUN).map(convert).collect();
    let mut rgb = runs.into_flattened().into_flattened();
    rgb.truncate(rgba.len() / 4 * 3);
    is_opaque.into_inner().then_some(rgb)
}
