//! Sizes and speeds of the codec and its files.

use crate::{MEMORY, Outcome};
use ndarray::{Array3, Array4};
use spt_benches::timed;
use spt_core::{ArraySource, Source, VoxelsMut, no_progress};
use std::path::Path;
use tvpredict::{Bound, Decoder, Encoder, EncoderOptions, FileOptions, MaxDiff, Packet, Paper, Stream};

/// Returns the size of the file.
pub fn build(series: &Array4<f32>, path: &Path, bound: f64, paper: Option<Paper>) -> Outcome<u64> {
    let mut options = FileOptions::default();
    // The paper has no key frames but its first.
    options.key_interval = paper.as_ref().map(|_| usize::MAX);
    (options.max_error, options.paper, options.memory) = (Some(Bound::Absolute(bound)), paper, MEMORY);
    Ok(tvpredict::build(&ArraySource::series(series.view())?, path, &options, &no_progress)?.store_bytes)
}

/// The seconds that it takes to read each step of `stream` into one array, and the largest error against `series`.
fn read(stream: &Stream, series: &Array4<f32>) -> Outcome<(f64, f32)> {
    let (reader, mut frame) = (stream.reader(), Array3::<f32>::zeros(stream.info().shape));
    let (mut seconds, mut worst) = (0.0, 0f32);
    for (step, source) in series.outer_iter().enumerate() {
        let (read, took) =
            timed(|| reader.read(step, 0, stream.info().region(), VoxelsMut::new(frame.view_mut())));
        seconds += read.map(|()| took)?;
        worst = frame.iter().zip(source).fold(worst, |worst, (a, b)| worst.max((a - b).abs()));
    }
    Ok((seconds, worst))
}

pub fn run(series: &Array4<f32>, bound: f64, folder: &Path) -> Outcome {
    let (path, info) = (folder.join("bounded.tvp"), ArraySource::series(series.view())?.info().clone());
    let (mut options, mut frame) = (EncoderOptions::within(bound), Array3::<f32>::zeros(info.shape));
    options.memory = MEMORY;
    let (packets, encode) = timed(|| {
        let mut encoder = Encoder::new(&info, options)?;
        series
            .outer_iter()
            .map(|frame| Ok(encoder.encode(frame, None)?.to_bytes()))
            .collect::<Outcome<Vec<_>>>()
    });
    let (decoded, decode) = timed(|| {
        let mut decoder = Decoder::new(&info, MEMORY)?;
        packets?.iter().try_for_each(|bytes| -> Outcome {
            decoder.decode(&Packet::from_bytes(bytes)?)?;
            Ok(decoder.read_into(0, frame.view_mut())?)
        })
    });
    let (bytes, write) = timed(|| build(series, &path, bound, None));
    let (bytes, (read, error)) = (decoded.and(bytes)?, read(&Stream::open(path, MEMORY)?, series)?);
    let paper = build(series, &folder.join("paper.tvp"), bound, Some(Paper::new(MaxDiff)))?;
    println!(
        r#"{{"bound": {bound}, "error": {error}, "bytes": {bytes}, "paper_bytes": {paper}, "encode": {encode}, "decode": {decode}, "write": {write}, "read": {read}}}"#
    );
    Ok(())
}
