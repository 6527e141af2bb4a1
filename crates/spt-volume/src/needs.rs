//! The least memory of the parts that do not state it themselves.

use spt_core::BrickSource;

#[allow(dead_code, reason = "a type's own method of the same name comes first")]
pub(crate) trait StoreNeeds {
    fn least_memory(&self) -> u64;
}

impl StoreNeeds for spt_store::Store {
    fn least_memory(&self) -> u64 {
        let samples = (self.octree().brick_cells() as u64 + 1).pow(3);
        let workspace = samples * (24 + 3 * self.info().sample_type.size() as u64) + (256 << 10);
        2 * workspace.max(2 << 20)
    }
}
