//! The paper's overlay, which tells the blocks that were sent from those that were predicted.

use crate::Stream;
use crate::feed::Address;
use spt_core::{
    Brick, Channel, ChannelKind, Hints, Layer, ReadError, Region, SampleType, Source, VolumeInfo, VoxelsMut,
};

/// A volume with two channels for each of a stream's: its values in red where a block was sent or corrected, and in
/// white where one was only predicted. Each is missing where the other is not.
pub struct Overlay {
    stream: Stream,
    info: VolumeInfo,
}

impl Stream {
    /// The stream's blocks, coloured by what was sent.
    pub fn overlay(&self) -> Overlay {
        let mut info = self.info().clone();
        let pair = |(own, statistics): (&Channel, &spt_core::Statistics)| {
            [("sent", [1.0, 0.1, 0.1]), ("predicted", [1.0; 3])].map(|(part, colour)| {
                let mut channel = Channel::default();
                channel.name = format!("{} {part}", own.name).trim().into();
                channel.units = own.units.clone();
                channel.colour = Some(colour);
                channel.max_error = own.max_error;
                channel.window = own.window.or(statistics.range().map(|range| [range.min, range.max]));
                channel
            })
        };
        info.channels =
            self.info().channels.iter().zip(&self.description.statistics).flat_map(pair).collect();
        info.sample_type = SampleType::F32;
        info.channel_kind = ChannelKind::Fields;
        Overlay { stream: self.clone(), info }
    }
}

impl Source for Overlay {
    fn info(&self) -> &VolumeInfo {
        &self.info
    }

    fn hints(&self) -> Hints<'_> {
        Hints::default().holding(self.stream.memory())
    }

    fn read(&self, step: usize, channel: usize, region: Region, out: VoxelsMut<'_>) -> Result<(), ReadError> {
        let shows_sent = channel.is_multiple_of(2);
        let channel = channel / 2;
        self.stream.with_frame(Address { step, channel, layer: Layer::Base }, |reference, _| {
            let mut out = out.into_view::<f32>();
            let mut brick = Brick::default();
            // No kind of block is smaller.
            for part in region.tiles([8; 3]) {
                let mut out = out.slice_mut(part.relative_to(&region).slice());
                if reference.is_sent(part.start) == shows_sent {
                    reference.cut(part, &mut brick);
                    let map = brick.map.physical(&self.stream.info().channels[channel]);
                    out.zip_mut_with(&brick.view(), |out, &code| *out = map.apply(code) as f32);
                } else {
                    out.fill(f32::NAN);
                }
            }
            Ok(())
        })
    }
}
