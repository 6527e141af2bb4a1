//! Checking a whole tree.

use crate::layout::cell;
use crate::manifest::TileKey;
use crate::page::Decoder;
use crate::{ColourRange, Node, WaveTree};
use rayon::prelude::*;
use spt_core::{Progress, ReadError, Region};
use spt_io::Damage;

impl WaveTree {
    /// Reads, checks and decodes every record, and returns at most one [`Damage`] for each layer of nodes.
    ///
    /// # Errors
    /// [`ReadError::Cancelled`] if `progress` breaks.
    pub fn verify(&self, progress: Progress<'_>) -> Result<Vec<Damage>, ReadError> {
        let total = self.levels().iter().map(|level| Region::whole(level.nodes).len() as u64).sum();
        let mut found = Vec::new();
        let mut done = 0;
        for (level, grid) in self.levels().iter().enumerate() {
            for z in 0..grid.nodes[0] {
                let [rows, columns] = grid.tiles();
                let mut layer = None::<Damage>;
                for tile in Region::new(z..z + 1, 0..rows, 0..columns).indices() {
                    for (nodes, cause) in self.check_tile((level, tile)) {
                        let region = self.0.index.layout.finest_voxels(level, nodes);
                        let channels = 0..self.info().channels.len();
                        let is_finest = level == 0;
                        let damage =
                            layer.get_or_insert(Damage { channels, steps: 0..1, region, is_finest, cause });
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
        let region = self.levels()[level].tile(tile);
        let grid = self.levels()[level].nodes;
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
        let index = &self.0.index;
        let side = self.0.index.layout.side;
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
