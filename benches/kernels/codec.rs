//! The brick codec on one thread, in bytes of `f32` a second.

use criterion::{Criterion, Throughput};
use spt_benches::Waves;
use spt_codec::{Decoder, Encoder};
use spt_volume::core::{Brick, Region, SourceExt, ValueRange};

fn main() {
    let mut criterion = Criterion::default().configure_from_args();
    let samples =
        Waves::new(1, [33; 3]).read_array::<f32>(0, 0, Region::whole([33; 3])).expect("it is generated");
    let range = ValueRange::of(samples.as_slice().expect("standard layout"), None);
    let (mut encoder, mut decoder, mut brick) = (Encoder::new(), Decoder::new(), Brick::default());
    for (name, share) in [("1%", 0.01), ("0.1%", 0.001), ("lossless", 0.0)] {
        let mut group = criterion.benchmark_group(name);
        group.throughput(Throughput::Bytes(4 * samples.len() as u64));
        let mut encode = || encoder.leaf(samples.view(), None, range, share * range.width());
        let leaf = encode();
        group.bench_function("encode", |bencher| bencher.iter(&mut encode));
        group.bench_function("decode", |bencher| {
            bencher.iter(|| {
                decoder.base(leaf.base.as_ref(), [33; 3], &mut brick).expect("it was just encoded");
                decoder
                    .samples::<f32>(&brick, leaf.refinement.as_ref().map(|layer| &layer.bytes[..]), None)
                    .map(|samples| samples[[0; 3]])
            });
        });
    }
    criterion.final_summary();
}
