//! A [`GpuBackend`] that makes the bricks of a stream itself.

use super::bricks::Cutter;
use super::frames::Frames;
use crate::pool::Uploader;
use crate::{Gpu, GpuBackend, GpuError};
use spt_core::{BrickSource, Layer, NodeId, TimeSpan};
use spt_render::RenderError;
use spt_render::backend::{
    Backend, BricksWanted, Filling, PageTable, Pass, Picture, Reservation, Survey, View,
};
use tvpredict::Stream;

/// The bound of a channel that is not drawn.
const UNSEEN: f64 = 1e30;

/// Makes a stream of a source's steps from the given one on, with the given max error for each channel, if it can.
pub type Encode = Box<dyn FnMut(usize, Vec<f64>) -> Option<Stream> + Send + Sync>;

/// How a step reaches the device.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Route {
    /// As bricks that the host has made.
    Whole,
    /// As packets.
    Encoded,
}

/// Draws one volume, whose packets it decodes on the device. Give it to a renderer of that volume.
///
/// The host still decodes refinements, and everything if the frames would take over half of the device's budget.
pub struct StreamBackend {
    backend: GpuBackend,
    /// If there is room for them.
    decoder: Option<(Frames, Cutter)>,
    supply: Supply,
}

enum Supply {
    Recorded(Stream),
    Live(Live),
}

/// An input that is encoded as it is played.
struct Live {
    encode: Encode,
    /// `Encoded`, until the encoder fails.
    route: Route,
    /// The finest precision that has been asked of each channel.
    bounds: Vec<f64>,
    /// With the input's number of its step 0.
    stream: Option<(usize, Stream)>,
    /// The last step that was loaded, and whether it followed the one before.
    last: Option<(usize, bool)>,
}

impl StreamBackend {
    /// Draws `stream` on `gpu`.
    ///
    /// # Errors
    /// If the device fails.
    pub fn new(gpu: &Gpu, stream: Stream) -> Result<Self, GpuError> {
        Self::open(gpu, &stream.clone(), Supply::Recorded(stream))
    }

    /// The same for an unbuilt `source`, whose steps `encode` can send through the live encoder.
    ///
    /// Each step that follows the one before comes that way. The encoder moves no value further than rounding to the
    /// pool's 16 bits may, but by how much depends on the steps that were drawn before.
    ///
    /// # Errors
    /// If the device fails.
    pub fn live(gpu: &Gpu, source: &dyn BrickSource, encode: Encode) -> Result<Self, GpuError> {
        let bounds = vec![UNSEEN; source.info().channels.len()];
        let live = Live { encode, route: Route::Encoded, bounds, stream: None, last: None };
        Self::open(gpu, source, Supply::Live(live))
    }

    fn open(gpu: &Gpu, source: &dyn BrickSource, supply: Supply) -> Result<Self, GpuError> {
        let device = &*gpu.device;
        let taken = Frames::memory(device.facts(), source.info())
            .map(|frames| frames + Cutter::memory(source.octree()))
            .filter(|&bytes| bytes <= gpu.available() / 2);
        let decoder = match taken {
            Some(_) => Some((Frames::new(device, source.info())?, Cutter::new(device, source.octree())?)),
            None => None,
        };
        let mut backend = GpuBackend::on(gpu.clone());
        backend.set_aside(taken.unwrap_or(0));
        Ok(Self { backend, decoder, supply })
    }

    /// How steps reach the device.
    pub fn route(&self) -> Route {
        match &self.supply {
            _ if self.decoder.is_none() => Route::Whole,
            Supply::Recorded(_) => Route::Encoded,
            Supply::Live(live) => live.route,
        }
    }
}

impl Live {
    /// The stream that has the bricks, and the step in it, if they should come that way.
    fn stream(&mut self, wanted: &BricksWanted<'_>) -> Result<Option<(Stream, usize)>, RenderError> {
        let &BricksWanted { step, channel, precision, .. } = wanted;
        let follows =
            self.last.is_some_and(|(last, followed)| last + 1 == step || (last == step && followed));
        self.last = Some((step, follows));
        self.bounds[channel] = self.bounds[channel].min(precision);
        self.stream.take_if(|(_, stream)| {
            !follows || stream.bounds()[channel] > precision || self.route == Route::Whole
        });
        if !follows || self.route == Route::Whole {
            return Ok(None);
        }
        self.stream = self.stream.take().or_else(|| Some((step, (self.encode)(step, self.bounds.clone())?)));
        if let Some((first, stream)) = &self.stream
            && stream.node(channel, TimeSpan::step(step - first), wanted.nodes[0])?.error()
                <= stream.info().channels[channel].max_error
        {
            return Ok(Some((stream.clone(), step - first)));
        }
        // There is no room for an encoder, or the precision is beyond 16 bits.
        self.route = Route::Whole;
        Ok(None)
    }
}

impl Backend for StreamBackend {
    fn name(&self) -> &str {
        self.backend.name()
    }

    fn reserve(&mut self, request: &Reservation) -> Result<usize, RenderError> {
        let slots = self.backend.reserve(request);
        self.decoder.iter_mut().for_each(|(frames, _)| frames.forget());
        slots
    }

    fn write(&self, slot: u32, shape: [usize; 3], samples: &[u16]) -> Result<(), RenderError> {
        self.backend.write(slot, shape, samples)
    }

    fn survey(&mut self, wanted: &BricksWanted<'_>) -> Result<Option<Survey>, RenderError> {
        let are_bases = wanted.layer == Layer::Base && wanted.nodes.iter().all(|node| node.level == 0);
        let Some((frames, cutter)) = self.decoder.as_mut().filter(|_| are_bases) else { return Ok(None) };
        let (stream, step, is_live) = match &mut self.supply {
            Supply::Recorded(stream) => (stream.clone(), wanted.step, false),
            Supply::Live(live) => match live.stream(wanted)? {
                Some((stream, step)) => (stream, step, true),
                None => return Ok(None),
            },
        };
        let queue = &mut self.backend.reserved().uploader().queue;
        let packet_bytes = frames.seek(queue, &stream, wanted.channel, step)?;
        Ok(Some(Survey {
            bricks: cutter.survey(queue, frames, wanted.nodes)?,
            map: frames.current().1.map.physical(&stream.info().channels[wanted.channel]),
            rounding: if is_live { stream.bounds()[wanted.channel] } else { 0.0 },
            bytes_read: if is_live && packet_bytes > 0 { stream.info().step_bytes() } else { packet_bytes },
        }))
    }

    fn fill(&mut self, bricks: &[(NodeId, Filling)]) -> Result<(), RenderError> {
        let (frames, cutter) = self.decoder.as_mut().expect("bricks were surveyed");
        let reserved = self.backend.reserved();
        // Samples of an abandoned frame may be waiting for the same slots.
        reserved.flush()?;
        let Uploader { queue, pool, .. } = reserved.uploader();
        Ok(cutter.fill(queue, frames, pool, bricks)?)
    }

    fn march(&mut self, view: &View, table: &PageTable, pass: Pass) -> Result<(), RenderError> {
        self.backend.march(view, table, pass)
    }

    fn take_picture(&mut self) -> Result<Picture, RenderError> {
        self.backend.take_picture()
    }

    fn recover(&mut self, error: &RenderError) -> bool {
        self.backend.recover(error)
    }
}
