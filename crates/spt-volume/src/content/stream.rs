//! `.tvp` files and served streams.

use super::{Content, StoreDescription};
use crate::{BackendOptions, Error};
use serde_json::json;
use spt_core::{BrickSource, Progress, Source, Tolerance, VolumeInfo};
use spt_io::{ByteSource, Damage};
use spt_render::{RenderOptions, Renderer};
use std::path::Path;
use std::sync::Arc;
use tvpredict::{Method, Stream};

pub(super) use tvpredict::is_url as is_served;

pub(super) fn open(bytes: Arc<dyn ByteSource>, memory: u64) -> Result<Box<dyn Content>, Error> {
    Ok(Box::new(Stream::from_bytes(bytes, memory)?))
}

pub(super) fn connect(location: &Path, memory: u64) -> Result<Box<dyn Content>, Error> {
    Ok(Box::new(Stream::connect(&location.to_string_lossy(), memory)?))
}

impl Content for Stream {
    fn info(&self) -> &VolumeInfo {
        Stream::info(self)
    }

    fn bricks(&self) -> Arc<dyn BrickSource> {
        Arc::new(self.clone())
    }

    fn lend(&self, tolerances: &[Tolerance], work: &mut dyn FnMut(&dyn Source)) {
        work(&mut self.reader_within(|channel| tolerances[channel].total.min(tolerances[channel].spatial)));
    }

    fn memory(&self) -> u64 {
        Stream::memory(self)
    }

    fn describe(&self) -> Result<Option<StoreDescription>, Error> {
        let (method, interval, first) = (self.method(), self.key_interval(), self.first_step());
        let mut lines = vec![("stream", format!("{method}; a key frame at least every {interval} steps"))];
        let mut fields =
            vec![("method", json!(method)), ("key_interval", json!(interval)), ("first_step", json!(first))];
        if *method != Method::Bounded {
            lines.push(("epsilon", self.bounds().iter().map(f64::to_string).collect::<Vec<_>>().join(", ")));
            fields.push(("epsilon", json!(self.bounds())));
        }
        lines.extend((first > 0).then(|| ("joined", format!("at the producer's step {first}"))));
        let is_lossless = self.info().channels.iter().all(|channel| channel.max_error == 0.0);
        let fidelity = if is_lossless { "lossless" } else { "error-bounded" }.into();
        let fields = fields.into_iter().map(|(name, value)| (name.into(), value)).collect();
        Ok(Some(StoreDescription { format: "tvp", fidelity, bytes: self.file_bytes(), lines, fields }))
    }

    fn verify(&self, progress: Progress<'_>) -> Result<Vec<Damage>, Error> {
        Ok(Stream::verify(self, progress)?)
    }

    fn renderer(&self, backend: BackendOptions, options: RenderOptions) -> Result<Renderer<'static>, Error> {
        #[cfg(feature = "vulkan")]
        let backend =
            backend.on_vulkan(|device| spt_vulkan::predict::StreamBackend::new(device, self.clone()))?;
        #[cfg(not(feature = "vulkan"))]
        let backend = backend.open()?;
        Ok(Renderer::new(self.bricks(), backend, options)?)
    }

    fn extended(&self, _: &Path) -> Result<Option<Box<dyn Content>>, Error> {
        let now = self.refreshed()?;
        Ok((now.info().steps > self.info().steps).then(|| Box::new(now) as _))
    }
}

/// The statistics that a viewer of `bricks` starts from.
pub(crate) fn statistics_of(
    bricks: &dyn BrickSource,
) -> Result<Vec<spt_core::Statistics>, spt_core::ReadError> {
    (0..bricks.info().channels.len()).map(|channel| bricks.statistics(channel)).collect()
}

/// A renderer of an `unbuilt` input that is played on Vulkan through the live encoder.
#[cfg(feature = "vulkan")]
pub(crate) fn live_renderer(
    unbuilt: super::Unbuilt,
    backend: BackendOptions,
    mut options: RenderOptions,
) -> Result<Renderer<'static>, Error> {
    use crate::{Selected, Selection};
    use spt_core::ReadError;
    use tvpredict::{Encoder, EncoderOptions};

    let bricks = unbuilt.bricks();
    let memory = Encoder::memory(Content::info(&unbuilt));
    if options.accuracy == spt_render::Accuracy::Exact {
        return Err(ReadError::Request("the live encoder cannot give the finest data".into()).into());
    }
    if memory > options.memory / 2 {
        let task = "drawing through the live encoder".into();
        return Err(ReadError::Budget { task, needed: 2 * memory, budget: options.memory }.into());
    }
    let encode = Box::new(move |first: usize, bounds: Vec<f64>| {
        let (mut settings, statistics) = (EncoderOptions::default(), statistics_of(&*unbuilt.bricks()).ok()?);
        // The device never goes back, so it needs one key frame.
        (settings.bounds, settings.memory, settings.key_interval) = (bounds, memory, usize::MAX);
        let rest = Selection { steps: Some(first..Content::info(&unbuilt).steps), ..Selection::default() };
        Stream::encode(Box::new(Selected::new(unbuilt.reader(), &rest).ok()?), statistics, settings).ok()
    });
    let mut has_device = false;
    let backend = backend.on_vulkan(|device| {
        spt_vulkan::predict::StreamBackend::live(device, &*bricks, encode).inspect(|_| has_device = true)
    })?;
    if !has_device {
        return Err(ReadError::Request("the live encoder needs the Vulkan back end".into()).into());
    }
    options.memory -= memory;
    Ok(Renderer::new(bricks, backend, options)?)
}
