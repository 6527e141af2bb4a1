//! Appending gives what one build gives, and refuses what does not belong.

use crate::fields::*;
use crate::guarantees::all_nodes;
use ndarray::{Array3, Axis, s};
use ooc_build::{Appender, Bound, BuildError, BuildOptions};
use proptest::prelude::*;
use spt_core::*;
use spt_store::{Metric, Store};
use std::ops::Range;

/// Every node without the offsets, which are all that may differ.
fn nodes(store: &Store) -> Vec<String> {
    let describe = |(.., mut info): (_, _, NodeInfo)| {
        info.content = 0;
        info.refinement.iter_mut().for_each(|layer| layer.content = 0);
        format!("{info:?}")
    };
    all_nodes(store).map(describe).collect()
}

proptest! {
    #![proptest_config(config(30))]

    #[test]
    fn pushing_steps_gives_the_values_and_nodes_of_one_build(field in fields(), lossy: bool, paper: bool, reopen_at in 0..9usize) {
        let (output, mut options) = (Output::new(), field.options());
        (options.max_error, options.metric) = (lossy.then_some(Bound::Absolute(0.01)), paper.then_some(Metric::Variation));
        let mut appender = Appender::create(&output.path, field.source::<f32>().info(), &options).unwrap();
        for (step, voxels) in field.samples::<f32>().outer_iter().enumerate() {
            if step == reopen_at {
                drop(appender);
                appender = Appender::open(&output.path, &BuildOptions::default()).unwrap();
            }
            appender.push(voxels, None).unwrap();
        }
        let (pushed, built) = (output.store(), open(built_bytes(&field.source::<f32>(), &options)));
        prop_assert_eq!((pushed.info(), pushed.statistics(0).unwrap()), (built.info(), built.statistics(0).unwrap()));
        prop_assert_eq!(nodes(&pushed), nodes(&built));
        for tolerance in [0.0, 0.1].map(Tolerance::total) {
            prop_assert_eq!(bits(&export::<f32>(&pushed, tolerance)), bits(&export::<f32>(&built, tolerance)));
        }
    }
}

#[test]
fn a_reader_beside_the_writer_sees_whole_steps_and_a_second_writer_is_refused() {
    let (output, info) = (Output::new(), VolumeInfo::new(0, [9; 3], SampleType::U16));
    let mut appender = Appender::create(&output.path, &info, &PLAIN.options()).unwrap();
    let refusal = Appender::open(&output.path, &BuildOptions::default()).err().unwrap();
    assert!(refusal.to_string().ends_with("out.spt: another process is writing it"));
    let step = |t: usize| Array3::from_shape_fn([9; 3], |(z, y, x)| (t * (z + y + x)) as u16);
    std::thread::scope(|scope| {
        let writer = scope
            .spawn(|| (0..40).for_each(|t| appender.push(step(t).view(), Some(0.5 * t as f64)).unwrap()));
        while !writer.is_finished() {
            let store = output.store();
            if let Some(last) = store.info().steps.checked_sub(1) {
                assert_eq!(
                    store.reader(Tolerance::EXACT).read_array::<u16>(last, 0, info.region()).unwrap(),
                    step(last)
                );
                assert_eq!(
                    (store.info().time.coordinates.at(last), store.statistics(0).unwrap().finite()),
                    (0.5 * last as f64, 729 * (last as u64 + 1))
                );
            }
        }
    });
    assert_eq!(output.store().info().steps, 40);
}

/// Some steps of a field as a file of its own, stamped with ten times their numbers if `stamped`.
fn file(field: Field, steps: Range<usize>, stamped: bool, fingerprint: u128) -> impl Source {
    let times = Coordinates::Listed(steps.clone().map(|step| 10.0 * step as f64).collect());
    let source = ArraySource::series(field.samples::<f32>().slice_move(s![steps, .., .., ..])).unwrap();
    let source =
        source.describe(|info| info.time.coordinates = if stamped { times } else { Coordinates::Index });
    Recorded { fingerprint, ..Recorded::new(source.unwrap()) }
}

fn start(output: &Output, first: impl Source) -> Appender {
    let mut appender = Appender::create(&output.path, first.info(), &PLAIN.options()).unwrap();
    appender.append(&first, &no_progress).unwrap();
    appender
}

#[test]
fn a_file_that_is_already_held_is_skipped_but_an_equal_one_is_not() {
    let output = Output::new();
    let mut appender = start(&output, file(PLAIN, 0..2, false, 1));
    for (fingerprint, added) in [(1, 0), (2, 2), (2, 0)] {
        let report = appender.append(&file(PLAIN, 0..2, false, fingerprint), &no_progress).unwrap();
        assert_eq!((report.added, report.already_held), (added, 2 - added));
    }
    assert_eq!(
        (output.store().info().steps, &output.store().info().time.coordinates),
        (4, &Coordinates::Index)
    );
}

#[test]
fn a_known_time_stamp_is_skipped_with_the_same_voxels_and_refused_with_others() {
    let output = Output::new();
    let mut appender = start(&output, file(PLAIN, 0..3, true, 1));
    let error = appender.append(&file(Field { seed: 2, ..PLAIN }, 2..5, true, 2), &no_progress).unwrap_err();
    assert!(error.to_string().ends_with("step 2 already has time 20, with other voxels"), "{error}");
    assert_eq!(appender.append(&file(PLAIN, 1..6, true, 3), &no_progress).unwrap().added, 3);
    assert_eq!(appender.append(&file(PLAIN, 1..6, true, 3), &no_progress).unwrap().added, 0);
    assert_eq!(export::<f32>(&output.store(), Tolerance::EXACT), PLAIN.samples::<f32>());
    assert_eq!(output.store().info().time.coordinates.at(5), 50.0);
    let error = appender.push(PLAIN.samples::<f32>().index_axis(Axis(0), 0), Some(15.0)).unwrap_err();
    assert!(error.to_string().ends_with("time 15 is before the store's last, 50"), "{error}");
}

#[test]
fn another_grid_type_spacing_or_bound_is_refused_and_changes_nothing() {
    let output = Output::new();
    let mut appender = start(&output, PLAIN.source::<f32>());
    let bytes = output.bytes();
    let others: [Box<dyn Source>; 3] = [
        Box::new(Field { shape: [11, 14, 20], ..PLAIN }.source::<f32>()),
        Box::new(PLAIN.source::<f64>()),
        Box::new(Field { z_spacing: 2.0, ..PLAIN }.source::<f32>()),
    ];
    for other in others {
        assert!(matches!(appender.append(&other, &no_progress), Err(BuildError::Mismatch { .. })));
    }
    drop(appender);
    for bound in [Bound::Absolute(0.1), Bound::Percent(1.0)] {
        let mut options = BuildOptions::default();
        options.max_error = Some(bound);
        assert!(matches!(Appender::open(&output.path, &options), Err(BuildError::Mismatch { .. })));
    }
    assert!(output.bytes() == bytes);
}
