//! Measures the brick codec on one thread, over the middle 16 steps of a float32 `.npy` series or volume.
//!
//! `bricks INPUT PERCENT` prints a JSON line. The faces that bricks share count against their size and speed.

use ndarray::{Array3, ArrayD, Axis, Ix4, Slice};
use spt_benches::timed;
use spt_codec::{Decoder, Encoder, Leaf};
use spt_core::{Brick, Octree, SampleType, ValueRange, VolumeInfo};

const STEPS: usize = 16;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let [input, percent] = &Vec::from_iter(std::env::args().skip(1))[..] else {
        return Err("usage: bricks INPUT PERCENT".into());
    };
    let array: ArrayD<f32> = ndarray_npy::read_npy(input)?;
    let series =
        if array.ndim() == 3 { array.insert_axis(Axis(0)) } else { array }.into_dimensionality::<Ix4>()?;
    let (steps, nz, ny, nx) = series.dim();
    let first = steps.saturating_sub(STEPS) / 2;
    let window = series.slice_axis(Axis(0), Slice::from(first..steps.min(first + STEPS)));
    let range_of = |samples: Option<&[f32]>| ValueRange::of(samples.expect("standard layout"), None);
    let bound = range_of(window.as_slice()).width() * percent.parse::<f64>()? / 100.0;

    let octree = Octree::for_volume(&VolumeInfo::new(1, [nz, ny, nx], SampleType::F32), 32)?;
    let boxes: Vec<_> = octree.ordinals(0).map(|ordinal| octree.voxels(octree.node_at(ordinal))).collect();
    let cut = |step: ndarray::ArrayView3<'_, f32>| {
        Vec::from_iter(boxes.iter().map(|part| step.slice(part.slice()).to_owned()))
    };
    let bricks: Vec<Array3<f32>> = window.outer_iter().flat_map(cut).collect();

    let (mut encoder, mut decoder, mut base) = (Encoder::new(), Decoder::new(), Brick::default());
    let mut encode =
        |brick: &Array3<f32>| encoder.leaf(brick.view(), None, range_of(brick.as_slice()), bound);
    let leaves: Vec<Leaf> = bricks.iter().map(&mut encode).collect();
    let mut error = 0f32;
    let mut decode = |measures: bool| {
        for (leaf, brick) in leaves.iter().zip(&bricks) {
            let refinement = leaf.refinement.as_ref().map(|layer| &layer.bytes[..]);
            decoder.base(leaf.base.as_ref(), brick.dim().into(), &mut base).expect("it was just encoded");
            // A base is floats already.
            if measures || refinement.is_some() {
                let decoded = decoder.samples::<f32>(&base, refinement, None).expect("it was just encoded");
                let gaps = brick.iter().zip(decoded).take_while(|_| measures).map(|(a, b)| (a - b).abs());
                error = gaps.fold(error, f32::max);
            }
        }
    };
    decode(true);

    let median = |work: &mut dyn FnMut()| {
        let mut times = [(); 5].map(|()| timed(&mut *work).1);
        *times.select_nth_unstable_by(2, f64::total_cmp).1
    };
    let (encoding, decoding) =
        (median(&mut || bricks.iter().for_each(|brick| drop(encode(brick)))), median(&mut || decode(false)));
    // A constant is a number in its node.
    let size = |leaf: &Leaf| {
        leaf.base.bytes().len().max(8) + leaf.refinement.as_ref().map_or(0, |layer| layer.bytes.len())
    };
    let bytes: usize = leaves.iter().map(size).sum();
    println!(
        r#"{{"bound": {bound}, "error": {error}, "bytes": {bytes}, "encode": {encoding}, "decode": {decoding}}}"#
    );
    Ok(())
}
