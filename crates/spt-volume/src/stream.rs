//! Predictive streams: all of `tvpredict`, and what a [`Volume`] does with it.

pub use tvpredict::*;

use crate::{Scene, Volume};
use spt_core::{Bounds, Budget, Claim, ReadError, ValueRange};
use spt_io::building::ErrorLimits;

impl Volume {
    /// The volume as a stream that is encoded with `options` as it is read.
    ///
    /// A volume that is a stream already has one with its own packets: see [`Volume::downcast`].
    ///
    /// # Errors
    /// As [`Stream::encode`].
    pub fn encoded(&self, options: EncoderOptions) -> Result<Stream, crate::Error> {
        Ok(Stream::encode(Box::new(self.source(&[])), self.sampled_statistics()?, options)?)
    }

    /// Serves the volume at `address`, or else at a free port on loopback, until the server is dropped.
    ///
    /// A stream is sent as it is, unless there is a `max_error`. Anything else is encoded as it is asked for, with no
    /// loss by default.
    ///
    /// # Errors
    /// If the budget cannot hold an encoder, or the address cannot be listened at.
    pub fn serve(&self, address: Option<&str>, max_error: Option<Bound>) -> Result<Server, crate::Error> {
        self.serve_within(address, &max_error.into())
    }

    /// As [`Volume::serve`], with a bound for each channel.
    ///
    /// # Errors
    /// As [`Volume::serve`], and if the bounds do not fit the channels.
    pub fn serve_within(&self, address: Option<&str>, bounds: &Bounds) -> Result<Server, crate::Error> {
        self.check_not_averaged(&crate::Selection::default())?;
        let mut options = ServerOptions::default();
        if let Some(address) = address {
            options.address = address.into();
        }
        if let Some(stream) = self.downcast::<Stream>().filter(|_| bounds.is_empty()) {
            // Packets are passed on with no decoder, so the stream's floor is left out.
            let mut plan = self.plan;
            plan.reader.least = 0;
            options.memory = plan.for_work(crate::memory::Work::Reading, || "serving".into(), 0)?.bytes();
            return Ok(Server::start(stream, options)?);
        }
        let task = || "encoding and serving a stream".to_owned();
        let claims = [
            Claim::new("the encoder", 5).at_least(Encoder::memory(self.info())),
            Claim::new("packets", 1).at_least(self.info().step_bytes() / 8),
        ];
        let grant = self.memory_for(task, Budget::new(task(), 0).least(&claims))?;
        let [encoder, packets] = Budget::new(task(), grant.bytes()).share(claims)?;
        let mut encoding = EncoderOptions::default();
        let limits = ErrorLimits { bounds: bounds.clone(), range: None };
        limits.check(self.info())?;
        let sampled = if limits.need_ranges() { self.sampled_statistics()? } else { Vec::new() };
        let ranges: Vec<_> = sampled
            .iter()
            .map(|channel| channel.range().unwrap_or(ValueRange { min: 0.0, max: 0.0 }))
            .collect();
        encoding.bounds = limits.resolve_with_noise(&*self.source(&[]), &ranges, &spt_core::no_progress)?;
        encoding.memory = encoder.bytes();
        options.memory = packets.bytes();
        Ok(Server::start(&self.encoded(encoding)?, options)?)
    }

    /// A renderer that sends the steps of an unbuilt input to a GPU as packets, encoding them as it plays.
    ///
    /// That spares a slow bus. Unlike other renderers', its pictures depend a little on the frames before them.
    ///
    /// # Errors
    /// If the volume is a store, `backend` gives no GPU, the accuracy is exact, or the memory is too little.
    #[cfg(feature = "gpu")]
    pub fn encoding_renderer(
        &self,
        backend: crate::BackendOptions,
        mut options: crate::RenderOptions,
    ) -> Result<crate::Renderer<'static>, crate::Error> {
        let refuse = |why: &str| Err(ReadError::Request(format!("the live encoder {why}")).into());
        if self.downcast::<crate::content::Unbuilt>().is_none() {
            return refuse("is for an input that is not built");
        }
        if options.accuracy == crate::Accuracy::Exact {
            return refuse("cannot give the finest data");
        }
        let memory = Encoder::memory(self.info());
        options.memory = Budget::new("drawing through the live encoder", options.memory)
            .need("the encoder", memory)
            .rest()?;
        let volume = self.clone();
        let encode = move |first: usize, bounds: Vec<f64>| {
            let mut encoding = EncoderOptions::default();
            encoding.bounds = bounds;
            encoding.memory = memory;
            // The device never goes back, so it needs one key frame.
            encoding.key_interval = usize::MAX;
            let rest = crate::Selection { steps: Some(first..volume.info().steps), ..Default::default() };
            let source = crate::Selected::new(volume.source(&[]), &rest).ok()?;
            Stream::encode(Box::new(source), volume.sampled_statistics().ok()?, encoding).ok()
        };
        let bricks = self.bricks();
        let mut has_device = false;
        let backend = backend.on_gpu(|gpu| {
            let backend = spt_gpu::predict::StreamBackend::live(gpu, &*bricks, Box::new(encode.clone()))?;
            has_device = true;
            Ok(Box::new(backend))
        })?;
        if !has_device {
            return refuse("needs a GPU back end");
        }
        Ok(crate::Renderer::new(bricks, backend, options)?)
    }

    /// The paper's [`Overlay`] of a volume that is a stream.
    pub(crate) fn overlay(&self) -> Result<Self, crate::Error> {
        let refusal = || ReadError::Request("only a .tvp file or a served stream has an overlay".into());
        self.derived(self.downcast::<Stream>().ok_or_else(refusal)?.overlay())
    }

    /// Changes `scene`, which was for this volume, to show its `overlay` with the same opacities.
    pub(crate) fn restyle_for_overlay(&self, scene: &mut Scene, overlay: &Self) -> Result<(), crate::Error> {
        let styles = scene.resolve(&*self.bricks(), [1; 2])?.channels;
        // The overlay has two channels for each of the stream's.
        scene.channels = styles.iter().flat_map(|style| [style; 2]).cloned().collect();
        for (style, channel) in scene.channels.iter_mut().zip(&overlay.info().channels) {
            let rgb = channel.colour.unwrap_or_default().map(f64::from);
            style.transfer.iter_mut().flatten().for_each(|point| point.rgb = rgb);
        }
        Ok(())
    }
}
