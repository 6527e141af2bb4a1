//! The colour tables, as an image with a layer for each channel. Every sample reads one, and images are the faster way.

use crate::VulkanError;
use crate::device::Device;
use crate::image::{Image, READABLE, WRITABLE, region};
use crate::stream::Stream;
use ash::vk;
use spt_render::backend::{MAX_CHANNELS, TABLE_LEN, View};
use std::sync::Arc;

pub(crate) struct Palette(pub Image);

impl Palette {
    pub fn new(device: &Arc<Device>) -> Result<Self, VulkanError> {
        let texels = [TABLE_LEN, 1, MAX_CHANNELS];
        Image::new(device, vk::Format::R32G32B32A32_SFLOAT, texels, "making the colour tables").map(Self)
    }

    /// Gives the commands that follow the tables of `view`.
    pub fn fill(&mut self, stream: &mut Stream, view: &View) -> Result<(), VulkanError> {
        self.0.transition(stream, WRITABLE)?;
        for (layer, channel) in (0..MAX_CHANNELS).zip(&view.channels) {
            let (staging, offset) = stream.stage(bytemuck::cast_slice(&channel.table.entries[..]))?;
            // SAFETY: a whole layer has been staged, and the image has it.
            unsafe {
                self.0.copy(
                    stream,
                    staging,
                    &[region([0, 0, layer], [TABLE_LEN, 1, 1]).buffer_offset(offset)],
                )
            }?;
        }
        self.0.transition(stream, READABLE)
    }
}
