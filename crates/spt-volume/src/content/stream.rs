//! `.tvp` files and served streams.

use super::Content;
use crate::describe::StoreDescription;
use crate::{BackendOptions, Error};
use serde_json::json;
use spt_core::{BrickSource, Progress, Source, Tolerance, VolumeInfo};
use spt_io::Damage;
use spt_render::{RenderOptions, Renderer};
use std::ops::RangeInclusive;
use std::path::Path;
use std::sync::Arc;
use tvpredict::{Method, Stream};

impl Content for Stream {
    fn info(&self) -> &VolumeInfo {
        Stream::info(self)
    }

    fn bricks(&self) -> Arc<dyn BrickSource> {
        Arc::new(self.clone())
    }

    fn source(&self, tolerances: &[Tolerance]) -> Arc<dyn Source> {
        Arc::new(self.reader_within(|channel| tolerances[channel].total.min(tolerances[channel].spatial)))
    }

    fn reads_in_turn(&self) -> bool {
        true
    }

    fn useful_memory(&self) -> RangeInclusive<u64> {
        self.least_memory()..=self.most_memory()
    }

    fn describe(&self) -> Result<Option<StoreDescription>, Error> {
        let method = self.method();
        let interval = self.key_interval();
        let first = self.first_step();
        let mut description = StoreDescription::new("tvp", self.info(), self.file_bytes());
        description.lines.push(("stream", format!("{method}; a key frame at least every {interval} steps")));
        description.set("method", json!(method));
        description.set("key_interval", json!(interval));
        description.set("first_step", json!(first));
        if *method != Method::Bounded {
            let bounds: Vec<_> = self.bounds().iter().map(f64::to_string).collect();
            description.lines.push(("epsilon", bounds.join(", ")));
            description.set("epsilon", json!(self.bounds()));
        }
        if first > 0 {
            description.lines.push(("joined", format!("at the producer's step {first}")));
        }
        Ok(Some(description))
    }

    fn verify(&self, progress: Progress<'_>) -> Result<Vec<Damage>, Error> {
        Ok(Stream::verify(self, progress)?)
    }

    fn renderer(&self, backend: BackendOptions, options: RenderOptions) -> Result<Renderer<'static>, Error> {
        #[cfg(feature = "gpu")]
        let backend =
            backend.on_gpu(|gpu| Ok(Box::new(spt_gpu::predict::StreamBackend::new(gpu, self.clone())?)))?;
        #[cfg(not(feature = "gpu"))]
        let backend = backend.open()?;
        Ok(Renderer::new(self.bricks(), backend, options)?)
    }

    fn extended(&self, _: &Path, _: u64) -> Result<Option<Arc<dyn Content>>, Error> {
        let now = self.refreshed()?;
        Ok((now.info().steps > self.info().steps).then(|| Arc::new(now) as _))
    }
}
