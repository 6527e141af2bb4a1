//! Checking a whole store.

use crate::Store;
use crate::layout::{PAGE_NODES, Payload};
use crate::store::Workspace;
use spt_core::{BrickKey, BrickSource, Layer, Progress, ReadError, TimeSpan, with_sample_type};
use spt_io::Damage;
use std::sync::{Mutex, PoisonError};

impl Store {
    /// Reads, checks and decodes every page and brick, and returns at most one [`Damage`] for each octree.
    ///
    /// # Errors
    /// [`ReadError::Cancelled`] if `progress` breaks.
    pub fn verify(&self, progress: Progress<'_>) -> Result<Vec<Damage>, ReadError> {
        let info = self.info();
        let octree = self.octree();
        let total = (self.time_tree().span_count() * info.channels.len()) as u64 * octree.node_count() as u64;
        let mut found = Vec::new();
        let mut done = 0;
        let spans = (0..info.steps).flat_map(TimeSpan::ending_at);
        for (span, channel) in
            spans.flat_map(|span| (0..info.channels.len()).map(move |channel| (span, channel)))
        {
            if span.level == 0 {
                self.prefetch_nodes(&[channel], span.index..span.index + 2);
            }
            let damage = Mutex::new(None::<Damage>);
            for first in (0..octree.node_count()).step_by(PAGE_NODES) {
                let nodes = (first..octree.node_count().min(first + PAGE_NODES))
                    .map(|ordinal| octree.node_at(ordinal));
                let keys: Vec<_> =
                    nodes.map(|node| BrickKey { channel, span, node, layer: Layer::Refined }).collect();
                self.prefetch(&keys);
                self.for_each(&keys, |&key, workspace| {
                    if let Err(cause) = self.check(key, workspace) {
                        let region = octree.owned_voxels(key.node);
                        let is_finest = span.level == 0 && key.node.level == 0;
                        let mut damage = damage.lock().unwrap_or_else(PoisonError::into_inner);
                        let all = damage.get_or_insert(Damage {
                            channels: channel..channel + 1,
                            steps: span.steps(),
                            region,
                            is_finest,
                            cause,
                        });
                        all.region = all.region.union(&region);
                        all.is_finest = all.is_finest || is_finest;
                    }
                    Ok(())
                })?;
                done += keys.len() as u64;
                if progress(done, total).is_break() {
                    return Err(ReadError::Cancelled);
                }
            }
            found.extend(damage.into_inner().unwrap_or_else(PoisonError::into_inner));
        }
        Ok(found)
    }

    fn check(&self, key: BrickKey, Workspace { reader, brick, .. }: &mut Workspace) -> Result<(), ReadError> {
        let info = self.node(key.channel, key.span, key.node)?;
        let node = self.stored_node(key)?;
        if matches!(node.base, Payload::Absent) && key.span.level > 0 && info.error().is_infinite() {
            return Ok(());
        }
        reader.base(self.records(), node.base, self.octree().samples(key.node).shape(), brick)?;
        if node.refinement.is_some() {
            with_sample_type!(self.info().sample_type_of(key.channel), T => reader.samples::<T>(self.records(), brick, Some(&node), None).map(drop))?;
        }
        Ok(())
    }
}
