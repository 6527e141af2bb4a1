//! Undoing the filters of a chunk.

use crate::codec;
use crate::endian::Endian;
use crate::fault::{Fault, Result, unsupported};
use hdf5_reader::FilterRegistry;
use hdf5_reader::filters::{FILTER_DEFLATE, FILTER_LZ4, FILTER_SCALEOFFSET, FILTER_SHUFFLE};
use hdf5_reader::messages::filter_pipeline::FilterDescription;

const FILTER_LZF: u16 = 32000;
const FILTER_BLOSC: u16 = 32001;
const FILTER_ZSTANDARD: u16 = 32015;

/// Refuses a filter other than those built into HDF5, Blosc, LZ4, h5py's LZF, and Zstandard.
pub(super) fn check(filter: &FilterDescription) -> Result<()> {
    let name = match filter.id {
        1..=6 | FILTER_LZ4 | FILTER_LZF | FILTER_ZSTANDARD => return Ok(()),
        FILTER_BLOSC if cfg!(feature = "zarr") => return Ok(()),
        FILTER_BLOSC => "Blosc, which comes with the cargo feature `zarr`",
        307 => "bzip2",
        32008 => "bitshuffle",
        32013 => "ZFP",
        32026 => "Blosc2",
        _ => filter.name.as_deref().unwrap_or("unknown"),
    };
    Err(unsupported!("HDF5's filter {} ({name})", filter.id))
}

/// What went into `filter`: at most `limit` bytes, of numbers that have `size`.
pub(super) fn undo(filter: &FilterDescription, bytes: &[u8], size: usize, limit: usize) -> Result<Vec<u8>> {
    match filter.id {
        FILTER_DEFLATE => codec::inflate(bytes, limit),
        FILTER_ZSTANDARD => codec::unzstd(bytes, limit),
        FILTER_LZF => lzf::decompress(bytes, limit).map_err(Fault::corrupt),
        #[cfg(feature = "zarr")]
        FILTER_BLOSC => {
            use zarrs::array::codec::bytes_to_bytes::blosc::{blosc_decompress_bytes, blosc_validate};
            let len = blosc_validate(bytes).filter(|&len| len <= limit);
            let len = len.ok_or_else(|| Fault::corrupt("a Blosc block has a wrong header"))?;
            blosc_decompress_bytes(bytes, len, 1).map_err(Fault::corrupt)
        }
        FILTER_SHUFFLE if matches!(size, 1 | 2 | 4 | 8) => {
            let mut samples = vec![0; bytes.len()];
            codec::unshuffle(bytes, size, &mut samples);
            Ok(samples)
        }
        FILTER_SCALEOFFSET if let Some(samples) = unpack_integers(&filter.client_data, bytes, limit) => {
            Ok(samples)
        }
        _ => Ok(FilterRegistry::new().apply_with_limit(filter, bytes, size, Some(2 * limit))?),
    }
}

/// Undoes the usual case of scale-offset, which BigDataViewer applies to every chunk: integers less their minimum,
/// in as few bits as they need. `hdf5-reader` takes those a byte at a time, and is left all other cases.
fn unpack_integers(settings: &[u32], bytes: &[u8], limit: usize) -> Option<Vec<u8>> {
    const INTEGER_SCALING: u32 = 2;
    const HEADER_BYTES: usize = 21;
    let &[INTEGER_SCALING, 0, count, 0, size @ (1 | 2 | 4), _, is_big_endian, has_fill, fill, ..] = settings
    else {
        return None;
    };
    let (header, packed) = bytes.split_first_chunk::<HEADER_BYTES>()?;
    let bits = Endian::Little.unsigned(&header[..4]) as usize;
    let minimum = Endian::Little.unsigned(&header[5..9]) as u32;
    let count = count as usize;
    let size = size as usize;
    if !(1..8 * size).contains(&bits)
        || header[4] < 4
        || count * size > limit
        || packed.len() < (count * bits).div_ceil(8)
    {
        return None;
    }
    // All ones stand for the fill value, if there is one.
    let fill_code = if has_fill == 0 { u32::MAX } else { (1 << bits) - 1 };
    let padded = [packed, &[0; 8]].concat();
    let values = (0..count).map(|index| {
        let first = index * bits;
        let word = u64::from_be_bytes(*padded[first / 8..].first_chunk().expect("it is padded"));
        let code = (word << (first % 8) >> (64 - bits)) as u32;
        if code == fill_code { fill } else { code.wrapping_add(minimum) }
    });
    let mut samples = vec![0; count * size];
    match size {
        1 => samples.iter_mut().zip(values).for_each(|(out, value)| *out = value as u8),
        2 => samples
            .as_chunks_mut()
            .0
            .iter_mut()
            .zip(values)
            .for_each(|(out, value)| *out = (value as u16).to_ne_bytes()),
        _ => samples
            .as_chunks_mut()
            .0
            .iter_mut()
            .zip(values)
            .for_each(|(out, value)| *out = value.to_ne_bytes()),
    }
    Endian::big_if(is_big_endian == 1).convert(&mut samples, size);
    Some(samples)
}
