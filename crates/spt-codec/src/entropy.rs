//! The entropy stage: a stream of bytes as one zstd frame, or as it is if that is no longer.

use crate::bytes::{DecodeError, put_number, take, take_number};
use crate::room;
use zstd::zstd_safe::{CParameter, ParamSwitch, compress_bound};

/// Shorter streams cannot pay for a frame header and a Huffman table.
const SHORTEST_CODED: usize = 40;

/// Huffman codes streams of bytes.
pub struct EntropyEncoder {
    zstd: zstd::bulk::Compressor<'static>,
    frame: Vec<u8>,
}

impl Default for EntropyEncoder {
    fn default() -> Self {
        // Residuals hardly repeat, so matches cost both time and bytes. So low a level skips looking for them.
        let mut zstd = zstd::bulk::Compressor::default();
        let parameters = [
            CParameter::CompressionLevel(-2000),
            CParameter::HashLog(6),
            CParameter::MinMatch(7),
            CParameter::LiteralCompressionMode(ParamSwitch::Enable),
            CParameter::ContentSizeFlag(false),
        ];
        parameters
            .into_iter()
            .for_each(|parameter| zstd.set_parameter(parameter).expect("a valid parameter"));
        Self { zstd, frame: Vec::new() }
    }
}

impl EntropyEncoder {
    /// Appends the stored length and the stored form of `stream`, or nothing if it is empty.
    pub fn put(&mut self, stream: &[u8], out: &mut Vec<u8>) {
        let mut stored = stream;
        if stream.len() >= SHORTEST_CODED {
            let frame = room(&mut self.frame, compress_bound(stream.len()));
            let len = self.zstd.compress_to_buffer(stream, frame).expect("room for the worst case");
            if len < stream.len() {
                stored = &frame[..len];
            }
        }
        if !stream.is_empty() {
            put_number(out, stored.len() as u32);
            out.extend_from_slice(stored);
        }
    }
}

/// Undoes an [`EntropyEncoder`].
#[derive(Default)]
pub struct EntropyDecoder(zstd::bulk::Decompressor<'static>);

impl EntropyDecoder {
    /// Splits what [`EntropyEncoder::put`] stored for a stream of `len` bytes off the front of `input`.
    ///
    /// # Errors
    /// If `input` ends first.
    pub fn split<'a>(input: &mut &'a [u8], len: usize) -> Result<&'a [u8], DecodeError> {
        let stored = if len == 0 { 0 } else { take_number(input)? as usize };
        take(input, stored)
    }

    /// Fills `stream` from its `stored` form.
    ///
    /// # Errors
    /// If that is not of a stream of this length.
    pub fn expand(&mut self, stored: &[u8], stream: &mut [u8]) -> Result<(), DecodeError> {
        if stored.len() == stream.len() {
            stream.copy_from_slice(stored);
        } else if self.0.decompress_to_buffer(stored, stream).ok() != Some(stream.len()) {
            return Err(DecodeError::Malformed("a broken entropy-coded stream"));
        }
        Ok(())
    }

    /// Undoes [`EntropyEncoder::put`] for a stream as long as `stream`.
    pub(crate) fn take(&mut self, input: &mut &[u8], stream: &mut [u8]) -> Result<(), DecodeError> {
        self.expand(Self::split(input, stream.len())?, stream)
    }
}
