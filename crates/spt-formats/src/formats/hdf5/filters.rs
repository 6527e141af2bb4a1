//! The filters that chunks may have passed through.

use crate::fault::{Result, unsupported};
use hdf5_reader::FilterRegistry;
use hdf5_reader::error::Error;
use hdf5_reader::filters::FILTER_LZ4;
use hdf5_reader::messages::filter_pipeline::FilterDescription;

const LZF: u16 = 32000;
const ZSTANDARD: u16 = 32015;
/// LZF spends at least 3 bytes on a match of at most 264.
const LZF_MAX_RATIO: usize = 88;

/// The filters that HDF5 has built in, LZ4, h5py's LZF, and Zstandard.
pub(super) fn registry() -> FilterRegistry {
    let mut registry = FilterRegistry::new();
    let lzf = |filter: &FilterDescription, data: &[u8], _| {
        // A checksum may have been added before the chunk was compressed.
        let stated =
            filter.client_data.get(2).filter(|&&len| len > 0).map_or(usize::MAX, |&len| len as usize + 4);
        lzf::decompress(data, stated.min(data.len() * LZF_MAX_RATIO))
            .map_err(|error| Error::InvalidData(error.to_string()))
    };
    registry.register(LZF, Box::new(lzf));
    registry.register(ZSTANDARD, Box::new(|_, data, _| Ok(zstd::decode_all(data)?)));
    registry
}

/// Refuses a filter that [`registry`] does not have.
pub(super) fn check(filter: &FilterDescription) -> Result<()> {
    let name = match filter.id {
        1..=6 | FILTER_LZ4 | LZF | ZSTANDARD => return Ok(()),
        307 => "bzip2",
        32001 | 32026 => "Blosc",
        32008 => "bitshuffle",
        32013 => "ZFP",
        _ => filter.name.as_deref().unwrap_or("unknown"),
    };
    Err(unsupported!("HDF5's filter {} ({name})", filter.id))
}
