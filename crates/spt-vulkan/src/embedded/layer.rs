//! The application's images.

use crate::VulkanError;
use ash::vk::{self, Format};

// As in `layer.wgsl`.
const WITH_ALPHA: u32 = 1;
const LINEAR: u32 = 2;
const ENCODED: u32 = 4;
const BLUE_FIRST: u32 = 8;
const HALF_FLOATS: u32 = 16;
const DEPTH_16: u32 = 32;
const DEPTH_24: u32 = 64;
const DEPTH_FLOAT: u32 = 128;

/// What the application's shaders and blending read from a [`Layer`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Light {
    /// Linear light, multiplied by alpha. Use it with an `_SRGB` or a float format.
    Linear,
    /// The scene's sRGB colours as they are, multiplied by alpha. Over a background they give what `spt render` does.
    Srgb,
}

/// One of the application's images, with one sample a pixel. Its first level and layer are used.
#[derive(Clone, Copy, Debug)]
pub struct Image {
    /// The image, which is at least as large as the picture.
    pub handle: vk::Image,
    /// Its format.
    pub format: Format,
}

/// Where the volume is drawn. The application then blends it over its picture with `ONE, ONE_MINUS_SRC_ALPHA`.
#[derive(Clone, Copy, Debug)]
pub struct Layer {
    /// `R8G8B8A8` or `B8G8R8A8`, each `UNORM` or `SRGB`, or `R16G16B16A16_SFLOAT`. It must be in
    /// `TRANSFER_DST_OPTIMAL`, and is overwritten by a transfer.
    pub colour: Image,
    /// What its values are.
    pub light: Light,
    /// The depths at which rays stop, in any depth format. It must be in `TRANSFER_SRC_OPTIMAL`, and is read by a
    /// transfer. The scene's camera must then be [`Matrices`](spt_render::Matrices).
    pub depth: Option<Image>,
}

/// The form of the pixels that a pass writes, and of the depths that it reads. The default is opaque RGBA bytes.
#[derive(Clone, Copy, Default)]
pub(crate) struct Output {
    pub flags: u32,
    pub depth: Option<vk::Image>,
}

impl Output {
    pub fn of(layer: &Layer) -> Result<Self, VulkanError> {
        let refused =
            |format: Format| Err(VulkanError::Limit(format!("draw a layer with an image of {format:?}")));
        let colour = match layer.colour.format {
            Format::R8G8B8A8_UNORM => 0,
            Format::B8G8R8A8_UNORM => BLUE_FIRST,
            Format::R8G8B8A8_SRGB => ENCODED,
            Format::B8G8R8A8_SRGB => ENCODED | BLUE_FIRST,
            Format::R16G16B16A16_SFLOAT => HALF_FLOATS,
            other => return refused(other),
        };
        let depth = match layer.depth.map(|image| image.format) {
            None => 0,
            Some(Format::D16_UNORM | Format::D16_UNORM_S8_UINT) => DEPTH_16,
            Some(Format::X8_D24_UNORM_PACK32 | Format::D24_UNORM_S8_UINT) => DEPTH_24,
            Some(Format::D32_SFLOAT | Format::D32_SFLOAT_S8_UINT) => DEPTH_FLOAT,
            Some(other) => return refused(other),
        };
        let light = if layer.light == Light::Linear { LINEAR } else { 0 };
        Ok(Self { flags: WITH_ALPHA | colour | depth | light, depth: layer.depth.map(|image| image.handle) })
    }

    pub fn words_a_pixel(self) -> usize {
        if self.flags & HALF_FLOATS == 0 { 1 } else { 2 }
    }
}

/// A copy between a buffer and the top left `size` of an image's `aspect`.
pub(crate) fn whole(aspect: vk::ImageAspectFlags, [width, height]: [usize; 2]) -> vk::BufferImageCopy {
    vk::BufferImageCopy::default()
        .image_subresource(vk::ImageSubresourceLayers::default().aspect_mask(aspect).layer_count(1))
        .image_extent(vk::Extent3D { width: width as u32, height: height as u32, depth: 1 })
}
