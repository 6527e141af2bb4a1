//! Finds cuts with `spt-core` alone, in a volume whose bricks and errors come from a formula.

use spt_core::{
    Brick, BrickKey, BrickSink, BrickSource, CutFinder, CutOrder, NodeId, NodeInfo, Octree, ReadError,
    SampleType, Statistics, TimeSpan, TimeTree, Tolerance, ValueMap, ValueRange, VolumeInfo,
};

/// A front that moves one voxel along x in each step. The field is 1 behind it and 0 ahead.
struct Front {
    info: VolumeInfo,
    octree: Octree,
}

impl BrickSource for Front {
    fn info(&self) -> &VolumeInfo {
        &self.info
    }

    fn octree(&self) -> &Octree {
        &self.octree
    }

    fn time_tree(&self) -> TimeTree {
        TimeTree::new(self.info.steps)
    }

    fn statistics(&self, channel: usize) -> Result<Statistics, ReadError> {
        let mut statistics = Statistics::new(&self.info.channels[channel], self.info.sample_type);
        let (steps, [nz, ny, nx]) = (self.info.steps, self.info.shape);
        let behind = steps * (steps - 1) / 2;
        statistics.add_repeated(1.0, (behind * nz * ny) as u64);
        statistics.add_repeated(0.0, ((steps * nx - behind) * nz * ny) as u64);
        Ok(statistics)
    }

    fn node(&self, _: usize, span: TimeSpan, node: NodeId) -> Result<NodeInfo, ReadError> {
        let (columns, steps) = (self.octree.voxels(node).range(2), span.steps());
        let is_crossed = columns.start + 1 < steps.end && steps.start < columns.end;
        let bytes = self.octree.samples(node).len() as u64;
        let mut info = NodeInfo::exact(ValueRange { min: 0.0, max: 1.0 }, bytes, span.ordinal() as u64);
        (info.spatial, info.temporal) =
            (f64::from(is_crossed && node.level > 0), f64::from(is_crossed && span.level > 0));
        Ok(info)
    }

    fn read_bricks(&self, keys: &[BrickKey], sink: BrickSink<'_>) -> Result<u64, ReadError> {
        let (mut brick, mut bytes) = (Brick::default(), 0);
        for (index, key) in keys.iter().enumerate() {
            let samples = self.octree.samples(key.node);
            let columns = samples.range(2).map(|column| self.octree.voxel_of(key.node.level, 2, column));
            for (value, x) in brick.reset(samples.shape(), ValueMap::IDENTITY).iter_mut().zip(columns.cycle())
            {
                *value = f32::from(x < key.span.steps().start);
            }
            sink(index, &brick);
            bytes += samples.len() as u64;
        }
        Ok(bytes)
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let info = VolumeInfo::new(256, [513; 3], SampleType::U8);
    let front = Front { octree: Octree::for_volume(&info, 32)?, info };
    for order in [CutOrder::TimeFirst, CutOrder::SpaceFirst, CutOrder::Cheapest] {
        let mut finder = CutFinder::new(order, Tolerance::total(0.01)).playing(0..256);
        let (before, cut) = (finder.find(&front, 0, 100)?, finder.find(&front, 0, 101)?);
        let reused = cut.bricks.iter().filter(|brick| before.bricks.contains(brick)).count();
        println!(
            "{order:?}: {} bricks, of which the step before had {reused}; error {}",
            cut.bricks.len(),
            cut.error()
        );
    }
    Ok(())
}
