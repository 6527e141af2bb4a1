//! The pixels that a back end hands back.

use ndarray::{Array2, Array3, Axis};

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
            PixelFormat::Float => Self::Float(FloatPicture {
                rgba: Array3::zeros((height, width, 4)),
                depth: Array2::zeros((height, width)),
            }),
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

    /// The RGB image over `background`, and the float picture if this is one.
    pub fn into_parts(self, background: [f32; 3]) -> (Array3<u8>, Option<FloatPicture>) {
        match self {
            Self::Rgb8(image) => (image, None),
            Self::Float(picture) => (picture.over(background), Some(picture)),
        }
    }
}
