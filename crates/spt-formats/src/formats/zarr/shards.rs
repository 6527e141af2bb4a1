//! Shards: files of many chunks, with an index of where each is.

use super::store::{Found, Rest};
use crate::array::RecentlyOpened;
use crate::fault::{Fault, Result, invalid, unsupported};
use serde_json::Value;
use spt_io::Portion;
use std::num::NonZeroU64;
use std::ops::Range;
use std::sync::Arc;
use zarrs::array::{ArrayToBytesCodecTraits, CodecChain, CodecOptions, FillValue, data_type};

/// An offset and a length.
const ENTRY_BYTES: u64 = 16;
/// Both numbers of the entry of a chunk that was never written.
const UNWRITTEN: u64 = u64::MAX;
const MOST_CHUNKS: u64 = 1 << 22;

/// The codecs that `json` lists.
fn codecs(json: &Value) -> Result<CodecChain> {
    let list: Vec<_> = serde_json::from_value(json.clone()).map_err(Fault::corrupt)?;
    CodecChain::from_metadata(&list).map_err(|error| unsupported!("a codec of this array ({error})"))
}

pub(super) struct Shard {
    /// The offset and the length of each chunk.
    index: Vec<[u64; 2]>,
    pub rest: Rest,
}

impl Shard {
    /// Where the chunk with this `number` in the shard is, unless it was never written.
    pub fn range_of(&self, number: usize, most: u64) -> Result<Option<Range<u64>>> {
        match self.index[number] {
            [UNWRITTEN, UNWRITTEN] => Ok(None),
            [offset, len] if len <= most && offset < 1 << 62 => Ok(Some(offset..offset + len)),
            _ => Err(Fault::corrupt("the index of the shard is not sound")),
        }
    }

    pub fn read(&self, range: Range<u64>) -> Result<Vec<u8>> {
        let mut bytes = vec![0; (range.end - range.start) as usize];
        match &self.rest {
            Rest::Bytes(shard) => shard.read_at(range.start, &mut bytes)?,
            Rest::Remote(shard) => shard.read_at(range.start, &mut bytes)?,
            Rest::None => unreachable!("only a portion of a shard is fetched"),
        }
        Ok(bytes)
    }
}

/// How the chunks of one array lie in its shards.
pub(super) struct Sharding {
    pub chunk: Vec<NonZeroU64>,
    pub chunk_codecs: Arc<CodecChain>,
    /// How many chunks a shard has along each dimension.
    pub counts: Vec<usize>,
    index_codecs: CodecChain,
    index_shape: Vec<NonZeroU64>,
    /// Where in a shard its index is.
    pub index_portion: Portion,
    /// By number. `None` stands for one that was never written.
    recent: RecentlyOpened<Option<Shard>>,
}

impl Sharding {
    /// From the `configuration` of the codec. The open shards may hold `memory`, and each `shard_memory` with no index.
    pub fn new(configuration: &Value, shard: &[NonZeroU64], memory: u64, shard_memory: u64) -> Result<Self> {
        let chunk: Vec<NonZeroU64> =
            serde_json::from_value(configuration["chunk_shape"].clone()).map_err(Fault::corrupt)?;
        if chunk.len() != shard.len()
            || shard.iter().zip(&chunk).any(|(shard, chunk)| shard.get() % chunk.get() != 0)
        {
            return Err(Fault::corrupt(format!("chunks of {chunk:?} do not tile a shard of {shard:?}")));
        }
        let counts: Vec<usize> =
            shard.iter().zip(&chunk).map(|(shard, chunk)| (shard.get() / chunk.get()) as usize).collect();
        let count = counts.iter().fold(1u64, |all, &count| all.saturating_mul(count as u64));
        if count > MOST_CHUNKS {
            return Err(invalid!("{count} chunks in a shard are more than the limit of {MOST_CHUNKS}"));
        }
        let index_shape: Vec<_> =
            counts.iter().chain(&[2]).filter_map(|&len| NonZeroU64::new(len as u64)).collect();
        let index_codecs = codecs(&configuration["index_codecs"])?;
        let encoded = index_codecs.encoded_representation(
            &index_shape,
            &data_type::uint64(),
            &FillValue::from(UNWRITTEN),
        );
        let index_bytes = encoded.ok().and_then(|encoded| encoded.size());
        let index_bytes =
            index_bytes.ok_or_else(|| Fault::corrupt("the index of its shards has no fixed size"))?;
        let kept = (memory / (count * ENTRY_BYTES + shard_memory)).max(8) as usize;
        let at_start = configuration["index_location"] == "start";
        Ok(Self {
            chunk,
            chunk_codecs: codecs(&configuration["codecs"])?.into(),
            counts,
            index_codecs,
            index_shape,
            index_portion: if at_start { Portion::First(index_bytes) } else { Portion::Last(index_bytes) },
            recent: RecentlyOpened::new(kept),
        })
    }

    pub fn is_open(&self, number: usize) -> bool {
        self.recent.contains(number)
    }

    /// The shard with this `number`. If it is not open, its [`index_portion`](Self::index_portion) is fetched.
    pub fn get(
        &self,
        number: usize,
        fetch: impl FnOnce() -> Result<Option<Found>>,
    ) -> Result<Arc<Option<Shard>>> {
        self.recent.get(number, || Ok(Arc::new(fetch()?.map(|found| self.open(found)).transpose()?)))
    }

    /// The shard whose index was `found`.
    fn open(&self, found: Found) -> Result<Shard> {
        let (Portion::First(len) | Portion::Last(len) | Portion::Whole { most: len, .. }) =
            self.index_portion;
        if found.bytes.len() as u64 != len {
            return Err(Fault::corrupt("the shard is shorter than its index"));
        }
        let bytes = self
            .index_codecs
            .decode(
                found.bytes.as_slice().into(),
                &self.index_shape,
                &data_type::uint64(),
                &FillValue::from(UNWRITTEN),
                &CodecOptions::default(),
            )
            .map_err(|error| Fault::corrupt(format!("the index of the shard: {error}")))?;
        let index = bytemuck::pod_collect_to_vec(&bytes.into_fixed().map_err(Fault::corrupt)?);
        Ok(Shard { index, rest: found.rest })
    }

    /// The shard that the chunk at `index` is in, and its number there.
    pub fn locate(&self, index: &[usize]) -> (Vec<usize>, usize) {
        let along = || index.iter().zip(&self.counts);
        let number = along().fold(0, |number, (index, count)| number * count + index % count);
        (along().map(|(index, count)| index / count).collect(), number)
    }
}
