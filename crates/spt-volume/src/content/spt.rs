//! `.spt` stores.

use super::{Content, bytes_at};
use crate::Error;
use crate::describe::StoreDescription;
use serde_json::json;
use spt_core::{BrickSource, Progress, Source, Tolerance, VolumeInfo};
use spt_io::Damage;
use spt_store::Store;
use std::ops::RangeInclusive;
use std::path::Path;
use std::sync::Arc;

impl Content for Store {
    fn info(&self) -> &VolumeInfo {
        BrickSource::info(self)
    }

    fn bricks(&self) -> Arc<dyn BrickSource> {
        Arc::new(self.clone())
    }

    fn source(&self, tolerances: &[Tolerance]) -> Arc<dyn Source> {
        Arc::new(self.reader_by_channel(|channel| tolerances[channel]))
    }

    fn useful_memory(&self) -> RangeInclusive<u64> {
        self.least_memory()..=u64::MAX
    }

    fn describe(&self) -> Result<Option<StoreDescription>, Error> {
        let cells = self.octree().brick_cells();
        let levels = self.octree().root().level + 1;
        let metric = self.metric();
        let mut description = StoreDescription::new("spt", Content::info(self), Some(self.size()?));
        let tree = format!("{levels} level(s) of bricks of {cells} cells, {metric:?} metric");
        description.lines.push(("tree", tree.to_lowercase()));
        description.set("metric", json!(metric));
        description.set("brick", json!(cells));
        description.set("levels", json!(levels));
        description.note_parts(self.part_count());
        Ok(Some(description))
    }

    fn verify(&self, progress: Progress<'_>) -> Result<Vec<Damage>, Error> {
        Ok(Store::verify(self, progress)?)
    }

    fn extended(&self, location: &Path, memory: u64) -> Result<Option<Arc<dyn Content>>, Error> {
        let (bytes, memory) = bytes_at(location, memory)?;
        let now = Store::from_bytes(bytes, memory)?;
        Ok(now.extends(self).then(|| Arc::new(now) as _))
    }
}
