//! Checking a whole tree.

use crate::layout::cell;
use crate::manifest::TileKey;
use crate::page::Decoder;
use crate::{ColourRange, Node, WaveTree};
use rayon::prelude::*;
use spt_core::{Progress, ReadError, Region};

/// A part of a tree that cannot be read.
#[derive(Debug)]
#[non_exhaustive]
pub struct Damage {
    /// The level that is hit. If it is not 0, reads of the finest voxels still work.
    pub level: usize,
    /// A box around the finest voxels beneath the nodes that are hit.
    pub region: Region,
    /// The first failure there.
    pub cause: ReadError,
}

impl WaveTree {
    /// Reads, checks and decodes every record, and returns at most one [`Damage`] for each layer of nodes.
    ///
    /// # Errors
    /// [`ReadError::Cancelled`] if `progress` breaks.
    pub fn verify(&self, progress: Progress<'_>) -> Result<Vec<Damage>, ReadError> {
        let total = self.levels().iter().map(|level| Region::whole(level.nodes).len() as u64).sum();
        let (mut found, mut done) = (Vec::new(), 0);
        for (level, grid) in self.levels().iter().enumerate() {
            for z in 0..grid.nodes[0] {
                let ([rows, columns], mut layer) = (grid.tiles(), None::<Damage>);
                for tile in Region::new(z..z + 1, 0..rows, 0..columns).indices() {
                    for (nodes, cause) in self.check_tile((level, tile)) {
                        let region = self.0.index.layout.finest_voxels(level, nodes);
                        let damage = layer.get_or_insert(Damage { level, region, cause });
                        damage.region = damage.region.union(&region);
                    }
                    done += grid.tile(tile).len() as u64;
                    if progress(done, total).is_break() {
                        return Err(ReadError::Cancelled);
                    }
                }
                found.extend(layer);
            }
        }
        Ok(found)
    }

    /// The nodes of a tile that cannot be read, and why.
    fn check_tile(&self, key @ (level, tile): TileKey) -> Vec<(Region, ReadError)> {
        let (region, grid) = (self.levels()[level].tile(tile), self.levels()[level].nodes);
        let nodes = match self.0.index.read_tile(key) {
            Ok(nodes) => nodes,
            Err(cause) => return vec![(region, cause)],
        };
        self.prefetch_pages(&nodes);
        let paged: Vec<_> =
            region.indices().zip(&nodes).filter(|(_, node)| node.uniform().is_none()).collect();
        let check = |decoder: &mut Decoder, (index, node)| {
            let place = cell(index, [1; 3], grid);
            self.check_page(level, place, node, decoder).err().map(|cause| (place, cause))
        };
        paged.into_par_iter().map_init(Decoder::default, check).flatten().collect()
    }

    fn check_page(
        &self,
        level: usize,
        place: Region,
        node: &Node,
        decoder: &mut Decoder,
    ) -> Result<(), ReadError> {
        let (index, side) = (&self.0.index, self.0.index.layout.side);
        let inside = Region::whole(index.layout.voxels(level, place).shape());
        let voxels = decoder.decode(index.format, &index.read_page(node)?, inside);
        let rows = inside
            .with_range(2, 0..1)
            .indices()
            .map(|[z, y, _]| &voxels[(z * side + y) * side..][inside.range(2)]);
        match rows.flatten().fold(node.range(), |range, &voxel| range.union(ColourRange::of(voxel)))
            == node.range()
        {
            true => Ok(()),
            false => Err(index.records.corrupt("a page has colours outside its node's range")),
        }
    }
}
