//! A base payload, and the form without its entropy stage from which CPUs and GPUs both decode.

use super::bounded::{Coded, Mode, Temporal, group_count};
use super::grid::{Grid, LANES};
use super::header::{Header, Masking};
use super::mask::Classes;
use super::paper::{Cubes, code_sent};
use super::patches::{self, CodedPatch, Encoded, Patch};
use super::schedule::Spatial;
use crate::PacketError;
use rayon::prelude::*;
use spt_codec::stages::{EntropyDecoder, EntropyEncoder, OVERREAD, STREAMS, stream_bytes};
use spt_core::{SampleType, parallel, with_sample_type};
use std::array::from_fn;

/// Streams are entropy coded in pieces of this many bytes, so that threads can share them. It is part of the format.
const PIECE: usize = 64 << 10;
/// No residual needs more bits.
const MAX_WIDTH: u8 = 16;
/// Words in the record of a block with residuals: where its widths are, and where it starts in each stream.
const RECORD: usize = STREAMS + 2;
/// Words in a row of codes.
const ROW_WORDS: usize = LANES / 2;

/// Appends `streams`, each through the entropy stage.
pub(crate) fn put_streams(streams: &[&[u8]], out: &mut Vec<u8>) {
    let pieces: Vec<&[u8]> = streams.iter().flat_map(|stream| stream.chunks(PIECE)).collect();
    let runs = pieces.into_par_iter().with_min_len(4).fold(Default::default, |run, piece| {
        let (mut entropy, mut stored): (EntropyEncoder, Vec<u8>) = run;
        entropy.put(piece, &mut stored);
        (entropy, stored)
    });
    runs.map(|(_, stored)| stored).collect::<Vec<_>>().iter().for_each(|stored| out.extend(stored));
}

/// Undoes [`put_streams`].
fn take_streams<'a>(
    input: &mut &[u8],
    streams: impl IntoIterator<Item = &'a mut [u8]>,
) -> Result<(), PacketError> {
    let pieces = streams.into_iter().flat_map(|stream| stream.chunks_mut(PIECE));
    let pieces = pieces.map(|piece| Ok((EntropyDecoder::split(input, piece.len())?, piece)));
    let pieces = pieces.collect::<Result<Vec<_>, PacketError>>()?.into_par_iter().with_min_len(4);
    Ok(pieces.try_for_each_init(EntropyDecoder::default, |entropy, (stored, piece)| {
        entropy.expand(stored, piece)
    })?)
}

/// Appends a mask. Its runs and repeats call for matches, which the entropy stage does not look for.
pub(crate) fn put_mask(mask: &[Classes], out: &mut Vec<u8>) {
    let frame = zstd::bulk::compress(bytemuck::cast_slice(mask), 2).expect("room for the worst case");
    out.extend((frame.len() as u32).to_le_bytes());
    out.extend(frame);
}

/// Splits a `u32` length and that many bytes off the front of `input`.
fn take_counted<'a>(input: &mut &'a [u8]) -> Result<&'a [u8], PacketError> {
    let (len, rest) = input.split_first_chunk().ok_or(PacketError::Truncated)?;
    let bytes;
    (bytes, *input) =
        rest.split_at_checked(u32::from_le_bytes(*len) as usize).ok_or(PacketError::Truncated)?;
    Ok(bytes)
}

fn take_mask(input: &mut &[u8], mask: &mut [Classes]) -> Result<(), PacketError> {
    let frame = take_counted(input)?;
    let bytes: &mut [u8] = bytemuck::cast_slice_mut(mask);
    match zstd::bulk::decompress_to_buffer(frame, bytes).ok() == Some(bytes.len()) {
        true => Ok(()),
        false => Err(PacketError::Malformed("a broken mask")),
    }
}

/// Appends the blocks of bounded mode, and returns their modes.
pub(crate) fn put_blocks(runs: &[Coded], out: &mut Vec<u8>) -> Vec<u8> {
    let joined = |stream: &dyn Fn(&Coded) -> &[u8]| runs.iter().map(stream).collect::<Vec<_>>().concat();
    let modes = joined(&|run| &run.modes);
    let widths = joined(&|run| &run.packed.widths);
    let tops: [Vec<u8>; STREAMS] = from_fn(|stream| joined(&|run| &run.packed.tops[stream]));
    put_streams(&[&modes, &widths].into_iter().chain(&tops).map(Vec::as_slice).collect::<Vec<_>>(), out);
    out.reserve_exact(runs.iter().map(|run| run.packed.lows.len()).sum());
    runs.iter().for_each(|run| out.extend(&run.packed.lows));
    modes
}

/// Appends the `patches` of `grid`, and returns the modes of its blocks.
pub(crate) fn put_patches(grid: Grid, patches: &[Encoded], out: &mut Vec<u8>) -> Vec<u8> {
    put_streams(&[&patches.iter().map(|patch| patch.mode.to_byte()).collect::<Vec<_>>()], out);
    let payloads = patches.iter().filter(|patch| patch.mode.1.is_some()).map(|patch| &patch.payload);
    out.reserve_exact(payloads.clone().map(|payload| 4 + payload.len()).sum());
    for payload in payloads {
        out.extend((payload.len() as u32).to_le_bytes());
        out.extend(payload);
    }
    let mut modes = vec![0; grid.block_count()];
    for (patch, encoded) in Patch::all(grid).zip(patches) {
        patch.blocks(grid).for_each(|[block, _]| modes[block] = encoded.mode.to_byte());
    }
    modes
}

/// One channel of one step, checked and out of its entropy stage.
#[derive(Debug, Default)]
pub(crate) struct Unpacked {
    /// A byte for each block: its [`Mode`], or in paper mode whether it is sent.
    pub modes: Vec<u8>,
    /// If the header says that there is a new one.
    pub mask: Vec<Classes>,
    /// As [`DevicePacket::words`](crate::device::DevicePacket::words), and then whatever it held.
    words: Vec<u32>,
    len: usize,
}

impl Unpacked {
    pub fn words(&self) -> &[u32] {
        &self.words[..self.len]
    }

    /// Makes `len` words, of which those that there were stay.
    fn resize(&mut self, len: usize) -> &mut [u32] {
        if self.words.len() < len {
            self.words.reserve_exact(len - self.words.len());
            self.words.resize(len, 0);
        }
        self.len = len;
        &mut self.words[..len]
    }

    /// Takes the place of the last payload, whose header was `last`. Nothing that this accepts makes a decoder fail.
    pub fn read(
        &mut self,
        grid: Grid,
        sample_type: SampleType,
        mut payload: &[u8],
        last: Option<&Header>,
    ) -> Result<Header, PacketError> {
        let input = &mut payload;
        let header = Header::take(input)?;
        header.check_follows(last)?;
        if header.masking == Masking::New {
            self.mask.resize(grid.rows(), 0);
            take_mask(input, &mut self.mask)?;
        }
        if header.has_patches {
            return self.read_patches(grid, &header, input).map(|()| header);
        }
        let cubes = header.paper.map(|size| Cubes::new(grid, size));
        self.modes.resize(cubes.map_or(grid.block_count(), Cubes::count), 0);
        take_streams(input, [&mut self.modes[..]])?;
        match cubes {
            Some(cubes) => self.read_cubes(cubes, sample_type, &header, input)?,
            None => self.read_blocks(grid, &header, input)?,
        }
        Ok(header)
    }

    fn read_patches(&mut self, grid: Grid, header: &Header, input: &mut &[u8]) -> Result<(), PacketError> {
        let mut modes = vec![0; Patch::all(grid).count()];
        take_streams(input, [&mut modes[..]])?;
        let mut table = vec![0; grid.block_count().next_multiple_of(ROW_WORDS)];
        let mut coded = Vec::new();
        let mut rows = table.len() / ROW_WORDS;
        self.modes.resize(grid.block_count(), 0);
        for (patch, byte) in Patch::all(grid).zip(modes) {
            let Mode(temporal, spatial) = Mode::from_byte(byte)
                .filter(|mode| header.age > 0 || mode.0 == Temporal::Level)
                .filter(|mode| mode.1.is_none_or(|spatial| spatial == Spatial::Flat))
                .ok_or(UNKNOWN_MODE)?;
            for [block, first] in patch.blocks(grid) {
                self.modes[block] = byte;
                table[block] = u32::from(byte) | ((rows + first) as u32) << 4;
            }
            if spatial.is_some() {
                coded.push(CodedPatch { patch, temporal, payload: take_counted(input)? });
                rows += patch.rows();
            }
        }
        check_len(input, 0)?;
        let (head, rest) = self.resize(rows * ROW_WORDS).split_at_mut(table.len());
        head.copy_from_slice(&table);
        let mut rest: &mut [[i16; LANES]] = bytemuck::cast_slice_mut(rest);
        let jobs = coded.into_iter().map(|coded| {
            let corrections = rest.split_off_mut(..coded.patch.rows()).expect("room for each patch");
            (coded, corrections)
        });
        let decode =
            |decoder: &mut _, (coded, corrections)| patches::decode(decoder, header, coded, corrections);
        parallel::map_with(jobs, decode).into_iter().collect()
    }

    fn read_cubes(
        &mut self,
        cubes: Cubes,
        sample_type: SampleType,
        header: &Header,
        input: &[u8],
    ) -> Result<(), PacketError> {
        let allowed = if header.age < 2 { 1..=1 } else { 0..=1 };
        if !self.modes.iter().all(|mode| allowed.contains(mode)) {
            return Err(UNKNOWN_MODE);
        }
        let mut table = Vec::with_capacity(cubes.count());
        let mut sent = Vec::new();
        let mut len = cubes.count();
        for (index, &is_sent) in self.modes.iter().enumerate() {
            table.push(len as u32 * u32::from(is_sent));
            if is_sent != 0 {
                len += sent.push_mut(cubes.region(index).len()).div_ceil(2);
            }
        }
        check_len(input, sent.iter().sum::<usize>() * sample_type.size())?;
        let (head, mut rest) = self.resize(len).split_at_mut(table.len());
        let mut input = input;
        head.copy_from_slice(&table);
        let sent = sent.into_iter().filter_map(|len| {
            Some((input.split_off(..len * sample_type.size())?, rest.split_off_mut(..len.div_ceil(2))?))
        });
        let code_sent: fn(&Header, &[u8], &mut [i16]) = with_sample_type!(sample_type, T => code_sent::<T>);
        sent.collect::<Vec<_>>().into_par_iter().with_min_len(64).for_each(|(samples, codes)| {
            code_sent(header, samples, bytemuck::cast_slice_mut(codes));
        });
        Ok(())
    }

    fn read_blocks(&mut self, grid: Grid, header: &Header, input: &mut &[u8]) -> Result<(), PacketError> {
        // The widths of each block that has residuals.
        let mut table = Vec::with_capacity(self.modes.len());
        let mut spans = Vec::new();
        let mut groups = 0;
        for (index, &byte) in self.modes.iter().enumerate() {
            let mode = Mode::from_byte(byte).filter(|mode| header.age > 0 || mode.0 == Temporal::Level);
            table.push(u32::from(byte) | ((self.modes.len() + RECORD * spans.len()) as u32) << 4);
            if mode.ok_or(UNKNOWN_MODE)?.1.is_some() {
                groups = spans.push_mut(groups..groups + group_count(grid.block(index))).end;
            }
        }
        let widths_at = table.len() + RECORD * spans.len();
        let streams_at = widths_at + groups.div_ceil(4);
        let (head, widths) = self.resize(streams_at).split_at_mut(widths_at);
        let widths = &mut bytemuck::cast_slice_mut(widths)[..groups];
        take_streams(input, [&mut *widths])?;
        if widths.iter().fold(0, |widest, &width| width.max(widest)) > MAX_WIDTH {
            return Err(PacketError::Malformed("residuals that are too wide"));
        }

        // A block has under 2^10 words in a stream of top bits, so one sum adds up all six.
        let sizes: [u64; 32] = from_fn(|width| {
            stream_bytes(width as u32).iter().rev().fold(0, |sizes, &bytes| sizes << 10 | (bytes / 4) as u64)
        });
        let (modes, records) = head.split_at_mut(table.len());
        modes.copy_from_slice(&table);
        let records = records.as_chunks_mut::<RECORD>().0;
        records.par_iter_mut().zip(spans).with_min_len(1024).for_each(|([first, lens @ ..], span)| {
            *first = (4 * widths_at + span.start) as u32;
            let all: u64 = widths[span].iter().map(|&width| sizes[usize::from(width % 32)]).sum();
            *lens =
                from_fn(|stream| (all >> (10 * stream)) as u32 & if stream < STREAMS { 1023 } else { !0 });
        });
        let lens: [usize; STREAMS + 1] =
            from_fn(|stream| records.iter().map(|record| record[1 + stream] as usize).sum());
        let mut next: [u32; STREAMS + 1] =
            from_fn(|stream| (streams_at + lens[..stream].iter().sum::<usize>()) as u32);
        for [_, starts @ ..] in records {
            starts
                .iter_mut()
                .zip(&mut next)
                .for_each(|(start, next)| (*start, *next) = (*next, *next + *start));
        }
        if input.len() < 4 * lens[STREAMS] {
            return Err(PacketError::Truncated);
        }
        let mut rest: &mut [u8] =
            bytemuck::cast_slice_mut(&mut self.resize(next[STREAMS] as usize + OVERREAD / 4)[streams_at..]);
        let [tops @ .., lows] = lens.map(|len| rest.split_off_mut(..4 * len).expect("room for each stream"));
        take_streams(input, tops)?;
        check_len(input, lows.len())?;
        lows.copy_from_slice(input);
        Ok(())
    }

    /// For a block of a patch that has corrections: its first row of those, and all that follow.
    #[inline(always)]
    pub fn corrections(&self, block: usize) -> &[[i16; LANES]] {
        bytemuck::cast_slice(&self.words()[(self.words[block] as usize >> 4) * ROW_WORDS..])
    }

    /// For a block that has residuals: its widths and what follows them, all the bytes, and where its streams start.
    #[inline(always)]
    pub fn streams(&self, block: usize) -> (&[u8], &[u8], [usize; STREAMS + 1]) {
        let bytes = bytemuck::cast_slice(&self.words);
        let record = &self.words[self.words[block] as usize >> 4..];
        (&bytes[record[0] as usize..], bytes, from_fn(|stream| 4 * record[1 + stream] as usize))
    }
}

const UNKNOWN_MODE: PacketError = PacketError::Malformed("a block in a mode that it cannot have");

pub(crate) fn check_len(input: &[u8], len: usize) -> Result<(), PacketError> {
    match input.len().cmp(&len) {
        std::cmp::Ordering::Less => Err(PacketError::Truncated),
        std::cmp::Ordering::Equal => Ok(()),
        std::cmp::Ordering::Greater => Err(PacketError::Malformed("bytes after its end")),
    }
}
