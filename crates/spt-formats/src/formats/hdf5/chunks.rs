//! The chunks of a data set: finding them in its index, and undoing their filters.

use crate::array::RecentlyOpened;
use crate::bytes::{Bytes, DataFile};
use crate::codec;
use crate::fault::{Fault, Result, unsupported};
use hdf5_reader::btree_v1::{BTreeV1Key, collect_btree_v1_leaves_storage};
use hdf5_reader::chunk_index::{self, ChunkEntry};
use hdf5_reader::extensible_array::collect_extensible_array_chunk_entries_storage;
use hdf5_reader::filters::{FILTER_DEFLATE, FILTER_LZ4, FILTER_SHUFFLE};
use hdf5_reader::fixed_array::collect_fixed_array_chunk_entries_storage;
use hdf5_reader::messages::filter_pipeline::FilterDescription;
use hdf5_reader::messages::layout::ChunkIndexing;
use hdf5_reader::{Dataset, FilterRegistry, Hdf5File};
use std::sync::Arc;

const FILTER_LZF: u16 = 32000;
const FILTER_ZSTANDARD: u16 = 32015;
/// What checksums and the headers of filters may add to a chunk on its way through the others.
const SLACK: usize = 64;

/// A search may cost a walk of the whole index, so it is for up to this many chunks at once.
const BATCH: u64 = 4096;
/// Batches that are kept.
pub(super) const BATCHES: usize = 3;

/// Refuses a filter other than those built into HDF5, LZ4, h5py's LZF, and Zstandard.
pub(super) fn check_filter(filter: &FilterDescription) -> Result<()> {
    let name = match filter.id {
        1..=6 | FILTER_LZ4 | FILTER_LZF | FILTER_ZSTANDARD => return Ok(()),
        307 => "bzip2",
        32001 | 32026 => "Blosc",
        32008 => "bitshuffle",
        32013 => "ZFP",
        _ => filter.name.as_deref().unwrap_or("unknown"),
    };
    Err(unsupported!("HDF5's filter {} ({name})", filter.id))
}

pub(super) struct ChunkIndex {
    pub file: DataFile,
    pub hdf5: Arc<Hdf5File>,
    pub dataset: Dataset,
    pub address: u64,
    pub indexing: Option<ChunkIndexing>,
    pub chunk: Vec<u32>,
    pub filters: Vec<FilterDescription>,
    /// Bytes in a sample.
    pub size: usize,
    /// The entries of the batches that were looked up last, by the corners of their chunks.
    pub batches: RecentlyOpened<Vec<ChunkEntry>>,
}

impl ChunkIndex {
    /// The bytes of the chunk at `index`, of which there should be `len`, unless it was never written.
    pub fn read(&self, index: &[usize], len: usize) -> Result<Option<Vec<u8>>> {
        let Some(entry) = self.find(&index.iter().map(|&i| i as u64).collect::<Vec<_>>(), len)? else {
            return Ok(None);
        };
        let start = entry.address.saturating_add(self.hdf5.superblock().base_address);
        let stored = if self.filters.is_empty() { len as u64 } else { entry.size };
        if stored > 2 * len as u64 + (64 << 10) {
            return Err(Fault::corrupt(format!("chunk {index:?} takes {stored} bytes to store {len}")));
        }
        let mut bytes = vec![0; stored as usize];
        self.file.read_at(start, &mut bytes)?;
        let applied = self
            .filters
            .iter()
            .enumerate()
            .filter(|(i, _)| entry.filter_mask.unbounded_shr(*i as u32) & 1 == 0);
        applied.rev().try_fold(bytes, |bytes, (_, filter)| self.undo(filter, &bytes, len + SLACK)).map(Some)
    }

    fn undo(&self, filter: &FilterDescription, bytes: &[u8], limit: usize) -> Result<Vec<u8>> {
        match filter.id {
            FILTER_DEFLATE => codec::inflate(bytes, limit),
            FILTER_ZSTANDARD => codec::unzstd(bytes, limit),
            FILTER_LZF => lzf::decompress(bytes, limit).map_err(Fault::corrupt),
            FILTER_SHUFFLE => {
                let mut samples = vec![0; bytes.len()];
                codec::unshuffle(bytes, self.size, &mut samples);
                Ok(samples)
            }
            _ => Ok(FilterRegistry::new().apply_with_limit(filter, bytes, self.size, Some(2 * limit))?),
        }
    }

    fn find(&self, index: &[u64], len: usize) -> Result<Option<ChunkEntry>> {
        let (mut first, mut last, mut room, mut number) = (index.to_vec(), index.to_vec(), BATCH, 0u64);
        for d in (0..index.len()).rev() {
            let across = self.dataset.shape()[d].div_ceil(self.chunk[d].into());
            let run = across.min(room);
            first[d] = index[d] / run * run;
            (last[d], room) = ((first[d] + run).min(across) - 1, room / run);
            number = number * across + first[d];
        }
        let batch = self.batches.get(number as usize, || self.search(&first, &last, len).map(Arc::new))?;
        let corner: Vec<u64> = index.iter().zip(&self.chunk).map(|(&i, &len)| i * u64::from(len)).collect();
        Ok(batch.binary_search_by(|entry| entry.offsets.cmp(&corner)).ok().map(|found| batch[found].clone()))
    }

    /// The entries of the chunks from `first` to `last`, in order.
    fn search(&self, first: &[u64], last: &[u64], len: usize) -> Result<Vec<ChunkEntry>> {
        let (storage, sizes, shape) = (self.hdf5.storage(), self.hdf5.superblock(), self.dataset.shape());
        let (address, offset_size, length_size) = (self.address, sizes.offset_size, sizes.length_size);
        let (chunk, bounds, rank) = (&self.chunk[..], Some((first, last)), shape.len() as u32);
        // Indexes of a fixed size are laid out for the shape that the data set may grow to.
        let largest = self.dataset.max_dims().unwrap_or(shape);
        let mut entries: Vec<ChunkEntry> = match &self.indexing {
            None => {
                let leaves = collect_btree_v1_leaves_storage(
                    storage,
                    address,
                    offset_size,
                    length_size,
                    Some(rank),
                    chunk,
                    bounds,
                )?;
                let entry = |(key, address)| match key {
                    BTreeV1Key::RawData { chunk_size, filter_mask, offsets } => {
                        Some(ChunkEntry { address, size: chunk_size.into(), filter_mask, offsets })
                    }
                    BTreeV1Key::Group { .. } => None,
                };
                leaves.into_iter().filter_map(entry).collect()
            }
            Some(ChunkIndexing::SingleChunk { filtered_size, filters }) => {
                let size = if *filtered_size == 0 { len as u64 } else { *filtered_size };
                vec![chunk_index::single_chunk_entry(address, size, *filters, shape.len())]
            }
            Some(ChunkIndexing::Implicit) => chunk_index::collect_implicit_chunk_entries(
                address,
                largest,
                chunk,
                self.size,
                bounds,
                storage.len(),
            )?,
            Some(ChunkIndexing::FixedArray { .. }) => collect_fixed_array_chunk_entries_storage(
                storage,
                address,
                offset_size,
                length_size,
                largest,
                chunk,
                bounds,
            )?,
            Some(ChunkIndexing::ExtensibleArray { .. }) => collect_extensible_array_chunk_entries_storage(
                storage,
                address,
                offset_size,
                length_size,
                shape,
                Some(largest),
                chunk,
                bounds,
            )?,
            Some(ChunkIndexing::BTreeV2) => chunk_index::collect_v2_chunk_entries_storage(
                storage,
                address,
                offset_size,
                length_size,
                rank,
                chunk,
                bounds,
            )?,
        };
        // The oldest kind of index has one more offset, into the bytes of a sample.
        entries.iter_mut().for_each(|entry| entry.offsets.truncate(shape.len()));
        entries.sort_unstable_by(|a, b| a.offsets.cmp(&b.offsets));
        Ok(entries)
    }
}
