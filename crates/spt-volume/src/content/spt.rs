//! `.spt` stores.

use super::{Content, StoreDescription, bytes_at};
use crate::Error;
use serde_json::json;
use spt_core::{BrickSource, Progress, Source, Tolerance, VolumeInfo};
use spt_io::{ByteSource, Damage};
use spt_store::Store;
use std::path::Path;
use std::sync::Arc;

pub(super) fn open(bytes: Arc<dyn ByteSource>, memory: u64) -> Result<Box<dyn Content>, Error> {
    Ok(Box::new(Store::from_bytes(bytes, memory)?))
}

impl Content for Store {
    fn info(&self) -> &VolumeInfo {
        BrickSource::info(self)
    }

    fn bricks(&self) -> Arc<dyn BrickSource> {
        Arc::new(self.clone())
    }

    fn lend(&self, tolerances: &[Tolerance], work: &mut dyn FnMut(&dyn Source)) {
        work(&mut self.reader_by_channel(|channel| tolerances[channel]));
    }

    fn memory(&self) -> u64 {
        Store::memory(self)
    }

    fn describe(&self) -> Result<Option<StoreDescription>, Error> {
        let (cells, levels, metric) =
            (self.octree().brick_cells(), self.octree().root().level + 1, self.metric());
        let mut lines = vec![(
            "tree",
            format!("{levels} level(s) of bricks of {cells} cells, {metric:?} metric").to_lowercase(),
        )];
        let parts = self.part_count();
        lines.extend((parts > 0).then(|| ("parts", format!("{parts}, in the folder that ends in .parts"))));
        let fields = [
            ("metric", json!(metric)),
            ("brick", json!(cells)),
            ("levels", json!(levels)),
            ("parts", json!(parts)),
        ];
        let fields = fields.into_iter().map(|(name, value)| (name.into(), value)).collect();
        let is_lossless = Content::info(self).channels.iter().all(|channel| channel.max_error == 0.0);
        let fidelity = if is_lossless { "lossless" } else { "error-bounded" }.into();
        Ok(Some(StoreDescription { format: "spt", fidelity, bytes: Some(self.size()?), lines, fields }))
    }

    fn verify(&self, progress: Progress<'_>) -> Result<Vec<Damage>, Error> {
        Ok(Store::verify(self, progress)?)
    }

    fn extended(&self, location: &Path) -> Result<Option<Box<dyn Content>>, Error> {
        let memory = Store::memory(self);
        let now = Store::from_bytes(bytes_at(location, memory)?.0, memory)?;
        Ok(now.extends(self).then(|| Box::new(now) as _))
    }
}
