//! Files that an earlier build wrote, so that the format cannot drift.

use crate::fields::{Weather, assert_within};
use crate::files::{built, options};
use spt_core::SourceExt;
use std::path::Path;
use tvpredict::{Paper, Stream};

/// It starts smooth and gains masks and noise, and has blocks of every kind of edge.
const STORED: Weather = Weather { seed: 273, shape: [17, 18, 19], amplitude: 1.0, offset: 0.0 };

/// A file that is absent is written first. Its hash is of the frames that it gave when it was new.
#[test]
fn the_stored_files_read_as_they_did() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/stored");
    let (mut paper, tiny) = (options(0.3), Weather { shape: [3, 5, 18], ..STORED });
    paper.paper = Paper::named("maxdiff");
    let files = [
        ("bounded.tvp", STORED, options(0.03)),
        ("lossless.tvp", tiny, options(0.0)),
        ("paper.tvp", tiny, paper),
    ];
    let hashes = files.map(|(name, weather, options)| {
        let (path, series, mut bytes) = (folder.join(name), weather.series::<f32>(10, None), Vec::new());
        assert!(series.iter().any(|value| value.is_nan()) && series.iter().any(|value| value.is_infinite()));
        let stream = if path.exists() {
            Stream::open(path, 1 << 24).unwrap()
        } else {
            built(&series, &path, &options)
        };
        for (step, frame) in series.outer_iter().enumerate() {
            let read = stream.reader().read_array(step, 0, stream.info().region()).unwrap();
            assert_within(frame, read.view(), None, stream.bounds()[0]);
            bytes.extend(read.iter().flat_map(|value| value.to_le_bytes()));
        }
        twox_hash::XxHash3_64::oneshot(&bytes)
    });
    assert_eq!(hashes, [8857343637618810473, 10697193187018883500, 17823518020007037383]);
}
