//! The pixels that a back end hands back.

use ndarray::{Array2, Array3, ArrayView3, Axis, Zip};

/// What is kept of each pixel.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum PixelFormat {
    /// A byte each of red, green and blue, over the scene's background.
    #[default]
    Rgb8,
    /// Float colour, alpha and depth, with no background: see [`FloatPicture`].
    Float,
}

impl PixelFormat {
    /// The bytes of one pixel of a [`Frame`](crate::Frame), which has its RGB image in either format.
    pub fn frame_bytes(self) -> u64 {
        match self {
            Self::Rgb8 => 3,
            Self::Float => 3 + 5 * size_of::<f32>() as u64,
        }
    }
}

/// The volume alone, with no background or annotations, to be laid over other pictures.
///
/// | Mode | Alpha | Depth |
/// | --- | --- | --- |
/// | Composite | The share of the background that the volume hides | The mean over the samples, weighted by their share of alpha |
/// | Iso, slice | 1 where the ray meets it, and else 0 | Where the ray meets it |
/// | Mip | The least that gives the pixel's colour over the scene's background | That of the nearest sample that is highest in its channel's window |
#[derive(Clone, Debug, PartialEq)]
pub struct FloatPicture {
    /// Red, green and blue multiplied by alpha, and alpha, indexed (row, column, component) from the top left.
    ///
    /// Colours are encoded as the scene's are, from 0 to 1. Highlights may go above 1.
    pub rgba: Array3<f32>,
    /// How far each pixel lies ahead of the camera, along the way it looks, in the world's units. It is infinite
    /// where alpha is 0.
    pub depth: Array2<f32>,
}

impl FloatPicture {
    pub(crate) fn zeros([width, height]: [usize; 2]) -> Self {
        Self { rgba: Array3::zeros((height, width, 4)), depth: Array2::zeros((height, width)) }
    }

    /// The means of blocks of `factor` by `factor` pixels. Depths count in proportion to their alpha.
    pub(crate) fn reduced(self, factor: usize) -> Self {
        if factor == 1 {
            return self;
        }
        let alpha = self.rgba.index_axis(Axis(2), 3);
        let blocks =
            Zip::from(self.depth.exact_chunks((factor, factor))).and(alpha.exact_chunks((factor, factor)));
        let depth = blocks.map_collect(|depths, alphas| {
            let shown = depths.iter().zip(&alphas).filter(|(_, alpha)| **alpha > 0.0);
            let weighted: f32 = shown.map(|(depth, alpha)| depth * alpha).sum();
            if alphas.sum() > 0.0 { weighted / alphas.sum() } else { f32::INFINITY }
        });
        // As in bytes, a highlight counts for no more than white.
        let mean = |parts: ArrayView3<'_, f32>| {
            parts.iter().map(|part| part.min(1.0)).sum::<f32>() / (factor * factor) as f32
        };
        Self { rgba: Zip::from(self.rgba.exact_chunks((factor, factor, 1))).map_collect(mean), depth }
    }

    /// This picture as bytes of RGBA with straight alpha, as a PNG file holds it.
    pub fn straight(&self) -> Array3<u8> {
        let rgba = self.rgba.as_standard_layout();
        let (pixels, _) = rgba.as_slice().expect("standard layout").as_chunks::<4>();
        let to_bytes = |&[r, g, b, alpha]: &[f32; 4]| {
            // A highlight is brighter than its alpha allows, so it is made more opaque.
            let alpha = (alpha.max(r).max(g).max(b).min(1.0) * 255.0).round();
            let gain = if alpha > 0.0 { 255.0 * 255.0 / alpha } else { 0.0 };
            [r * gain, g * gain, b * gain, alpha].map(|part| (part + 0.5) as u8)
        };
        let bytes = pixels.iter().map(to_bytes).collect::<Vec<_>>().into_flattened();
        Array3::from_shape_vec(self.rgba.dim(), bytes).expect("four components a pixel")
    }

    /// This picture over a `background` colour, as RGB indexed (row, column, component).
    pub fn over(&self, background: [f32; 3]) -> Array3<u8> {
        let (height, width, _) = self.rgba.dim();
        let rgba = self.rgba.as_standard_layout();
        let (pixels, _) = rgba.as_slice().expect("standard layout").as_chunks::<4>();
        let to_bytes = |pixel: &[f32; 4]| {
            [0, 1, 2].map(|c| ((pixel[c] + (1.0 - pixel[3]) * background[c]) * 255.0 + 0.5) as u8)
        };
        let bytes = pixels.iter().map(to_bytes).collect::<Vec<_>>().into_flattened();
        Array3::from_shape_vec((height, width, 3), bytes).expect("four components a pixel")
    }
}

/// A finished picture in the [`PixelFormat`] that its [`View`](super::View) asks for. Arrays are in standard layout.
#[derive(Clone, Debug, PartialEq)]
pub enum Picture {
    /// RGB, indexed (row, column, component) from the top left.
    Rgb8(Array3<u8>),
    /// Premultiplied RGBA, and depth.
    Float(FloatPicture),
}

impl Picture {
    /// A picture of this width and height whose numbers are all 0.
    pub fn zeros(format: PixelFormat, [width, height]: [usize; 2]) -> Self {
        match format {
            PixelFormat::Rgb8 => Self::Rgb8(Array3::zeros((height, width, 3))),
            PixelFormat::Float => Self::Float(FloatPicture::zeros([width, height])),
        }
    }

    /// Adds the rows of `below` to the bottom.
    ///
    /// # Panics
    /// If it has another format or width.
    pub fn append(&mut self, below: &Self) {
        let appended = match (self, below) {
            (Self::Rgb8(image), Self::Rgb8(below)) => image.append(Axis(0), below.view()),
            (Self::Float(picture), Self::Float(below)) => picture
                .rgba
                .append(Axis(0), below.rgba.view())
                .and(picture.depth.append(Axis(0), below.depth.view())),
            _ => panic!("bands of one picture have one format"),
        };
        appended.expect("bands of one picture have one width");
    }

    /// Only some of its `rows`. Float pictures are never marched with more than are wanted.
    pub(crate) fn cropped(self, rows: std::ops::Range<usize>) -> Self {
        match self {
            Self::Rgb8(image) if rows.len() < image.dim().0 => {
                let width = image.dim().1;
                let (mut bytes, _) = image.into_raw_vec_and_offset();
                bytes.truncate(3 * width * rows.end);
                bytes.drain(..3 * width * rows.start);
                bytes.shrink_to_fit();
                Self::Rgb8(Array3::from_shape_vec((rows.len(), width, 3), bytes).expect("those rows"))
            }
            whole => whole,
        }
    }

    /// The means of blocks of `factor` by `factor` pixels.
    pub(crate) fn reduced(self, factor: usize) -> Self {
        let count = factor * factor;
        match self {
            _ if factor == 1 => self,
            Self::Rgb8(image) => {
                let sum =
                    |bytes: ArrayView3<'_, u8>| bytes.fold(count / 2, |sum, &byte| sum + usize::from(byte));
                let means = Zip::from(image.exact_chunks((factor, factor, 1)))
                    .map_collect(|bytes| (sum(bytes) / count) as u8);
                Self::Rgb8(means)
            }
            Self::Float(picture) => Self::Float(picture.reduced(factor)),
        }
    }

    /// The RGB image over `background`, and the float picture if this is one.
    pub fn into_parts(self, background: [f32; 3]) -> (Array3<u8>, Option<FloatPicture>) {
        match self {
            Self::Rgb8(image) => (image, None),
            Self::Float(picture) => (picture.over(background), Some(picture)),
        }
    }
}
