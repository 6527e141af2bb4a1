//! The application's images.

use ash::vk::{self, Format};
use spt_gpu::{DepthFormat, GpuError, LayerFormat, Light, PixelLayout};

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

impl Layer {
    pub(crate) fn format(&self) -> Result<LayerFormat, GpuError> {
        let refused =
            |format: Format| Err(GpuError::Limit(format!("draw a layer with an image of {format:?}")));
        let pixels = match self.colour.format {
            Format::R8G8B8A8_UNORM => PixelLayout::Rgba8,
            Format::B8G8R8A8_UNORM => PixelLayout::Bgra8,
            Format::R8G8B8A8_SRGB => PixelLayout::Rgba8Srgb,
            Format::B8G8R8A8_SRGB => PixelLayout::Bgra8Srgb,
            Format::R16G16B16A16_SFLOAT => PixelLayout::Rgba16Float,
            other => return refused(other),
        };
        let depth = match self.depth.map(|image| image.format) {
            None => None,
            Some(Format::D16_UNORM | Format::D16_UNORM_S8_UINT) => Some(DepthFormat::Unorm16),
            Some(Format::X8_D24_UNORM_PACK32 | Format::D24_UNORM_S8_UINT) => Some(DepthFormat::Unorm24),
            Some(Format::D32_SFLOAT | Format::D32_SFLOAT_S8_UINT) => Some(DepthFormat::Float),
            Some(other) => return refused(other),
        };
        Ok(LayerFormat { pixels, light: self.light, depth })
    }
}

/// A copy between a buffer and the top left `size` of an image's `aspect`.
pub(crate) fn whole(aspect: vk::ImageAspectFlags, [width, height]: [usize; 2]) -> vk::BufferImageCopy {
    vk::BufferImageCopy::default()
        .image_subresource(vk::ImageSubresourceLayers::default().aspect_mask(aspect).layer_count(1))
        .image_extent(vk::Extent3D { width: width as u32, height: height as u32, depth: 1 })
}
