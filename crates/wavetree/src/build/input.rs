//! Blocks of the input, for which each slice is decoded once.

use super::blocks::Block;
use crate::Colour;
use crate::colour::Pixel;
use crate::layout::covering;
use spt_core::{Access, ReadError, Region, Source, SourceExt};
use spt_io::{Scratch, Spool};

/// About the most that is read at a time from slices that are decoded from the top down.
const BAND_BYTES: u64 = 32 << 20;

pub(super) struct Input<'a> {
    source: &'a dyn Source,
    pixel: Pixel,
    /// The shape of a full block.
    block: [usize; 3],
    scratch: Scratch,
    /// If blocks would cut across what the source decodes together: a layer of them, each in one piece, and the
    /// first slice of that layer.
    spool: Option<(Spool, Option<usize>)>,
    piece: Block,
}

impl<'a> Input<'a> {
    /// Whether the source can give blocks of this shape as they are.
    pub fn is_direct(source: &dyn Source, block: [usize; 3]) -> bool {
        let is_whole = |a: usize| block[a] >= source.info().shape[a];
        match source.access() {
            Access::Random => true,
            Access::Chunks(chunk) => (1..3).all(|a| is_whole(a) || block[a].is_multiple_of(chunk[a])),
            Access::InOrder => is_whole(1) && is_whole(2),
        }
    }

    /// `scratch` has the memory for a spool and for the reads that fill it.
    pub fn new(source: &'a dyn Source, pixel: Pixel, block: [usize; 3], scratch: Scratch) -> Self {
        Self { source, pixel, block, scratch, spool: None, piece: Block::new(pixel) }
    }

    /// Reads the block of `region` into `out`, unless the source knows it to be of one colour.
    pub fn read(&mut self, region: Region, out: &mut Block) -> Result<Option<Colour>, ReadError> {
        if let Some(colour) = self.constant_in(region) {
            return Ok(Some(colour));
        }
        if Self::is_direct(self.source, self.block) {
            return self.source.read_interleaved(0, region, out.reset(region.shape())).map(|()| None);
        }
        let layer = self.source.info().region().with_range(0, region.range(0));
        let (mut spool, held) = match self.spool.take() {
            Some(spool) => spool,
            None => {
                let slices = self.block[0].min(self.source.info().shape[0]);
                let bytes = (layer.with_range(0, 0..slices).len() * self.pixel.bytes()) as u64;
                (Spool::new(bytes, &self.scratch.with_memory(self.scratch.memory / 2))?, None)
            }
        };
        if held != Some(layer.start[0]) {
            self.fill(&mut spool, layer)?;
        }
        spool.read(self.offset(layer, region, region.start), out.reset(region.shape()).into_bytes())?;
        self.spool = Some((spool, Some(layer.start[0])));
        Ok(None)
    }

    fn constant_in(&mut self, region: Region) -> Option<Colour> {
        let mut colour = [self.pixel.peak(); 4];
        for (channel, component) in colour[..self.pixel.channels].iter_mut().enumerate() {
            *component = self.source.constant_in(0, channel, region)?.to_f64() as u16;
        }
        Some(colour)
    }

    /// Where in the spool of `layer` the voxel at `index` of its `block` lies.
    fn offset(&self, layer: Region, block: Region, index: [usize; 3]) -> u64 {
        let [depth, height, width] = block.shape();
        let [z, y, x] = std::array::from_fn(|a| index[a] - block.start[a]);
        let before = depth * (block.start[1] * layer.shape()[2] + height * block.start[2]);
        ((before + (z * height + y) * width + x) * self.pixel.bytes()) as u64
    }

    /// The shape of the boxes in which the source likes to give a layer, which come in order of z, y and x.
    fn piece_shape(&self, layer: Region) -> [usize; 3] {
        let [nz, ny, nx] = layer.shape();
        let memory = self.scratch.memory / 2;
        match self.source.access() {
            Access::InOrder => {
                let slices = self.source.parallel_slices().clamp(1, nz);
                let rows = memory.min(BAND_BYTES) as usize / (nx * self.pixel.bytes());
                if rows >= ny * slices { [rows / ny, ny, nx] } else { [slices, (rows / slices).max(1), nx] }
            }
            access => access.box_shape([nz, ny, nx], [1; 3], self.pixel.bytes(), memory),
        }
    }

    fn fill(&mut self, spool: &mut Spool, layer: Region) -> Result<(), ReadError> {
        let size = self.pixel.bytes();
        let mut run = Vec::new();
        let pieces = Region::whole(layer.shape()).tiles(self.piece_shape(layer));
        for piece in pieces
            .map(|piece| piece.with_range(0, layer.start[0] + piece.start[0]..layer.start[0] + piece.end[0]))
        {
            self.source.read_interleaved(0, piece, self.piece.reset(piece.shape()))?;
            let bytes = self.piece.cubes().bytes;
            let [_, ny, nx] = piece.shape();
            for part in piece.tiles([1, self.block[1], self.block[2]]) {
                let block = crate::layout::magnified(covering(part, self.block), self.block, layer.end);
                let within = part.relative_to(&piece);
                let is_wide = part.shape()[2] == block.shape()[2];
                // Rows as wide as their block follow each other in the spool.
                for rows in part.tiles([1, if is_wide { self.block[1] } else { 1 }, self.block[2]]) {
                    run.clear();
                    for y in rows.relative_to(&piece).range(1) {
                        let first = (within.start[0] * ny + y) * nx + within.start[2];
                        run.extend_from_slice(&bytes[first * size..][..part.shape()[2] * size]);
                    }
                    spool.write(self.offset(layer, block, rows.start), &run)?;
                }
            }
        }
        Ok(())
    }
}
