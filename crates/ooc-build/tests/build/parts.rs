//! Stores that are built apart and merged.

use crate::fields::*;
use ooc_build::{Appender, Bound, BuildError, BuildOptions, Part, build, build_part, merge_parts};
use proptest::prelude::*;
use spt_core::{BrickSource, Source, TimeSpan, Tolerance, no_progress};
use spt_io::Parts;
use spt_store::{Metric, Store};
use std::path::PathBuf;

fn part(number: u16, count: u16) -> Part {
    Part::new(number, count).unwrap()
}

fn merge(
    source: &dyn Source,
    output: &Output,
    count: u16,
    options: &BuildOptions,
) -> Result<usize, BuildError> {
    Ok(merge_parts(source, &output.path, count.try_into().unwrap(), options, &no_progress)?.added)
}

/// Builds the parts, last first, and merges them.
fn in_parts(source: &dyn Source, output: &Output, count: u16, options: &BuildOptions) {
    for number in (1..=count).rev() {
        build_part(source, &output.path, part(number, count), options, &no_progress).unwrap();
    }
    merge(source, output, count, options).unwrap();
}

fn part_files(output: &Output) -> Vec<PathBuf> {
    let mut files: Vec<_> =
        std::fs::read_dir(Parts::folder(&output.path)).unwrap().map(|entry| entry.unwrap().path()).collect();
    files.sort();
    files
}

proptest! {
    #![proptest_config(config(40))]

    #[test]
    fn parts_give_every_node_of_a_single_build(field in fields(), count in 1..6u16, is_lossy: bool, by_variation: bool) {
        let mut options = field.options();
        (options.max_error, options.metric) = (is_lossy.then_some(Bound::Absolute(0.02)), by_variation.then_some(Metric::Variation));
        let (source, output) = (Recorded::new(field.source::<f32>()), Output::new());
        in_parts(&source, &output, count, &options);
        let (merged, single) = (output.store(), open(built_bytes(&source, &options)));
        prop_assert!(merged.verify(&no_progress).unwrap().is_empty());
        prop_assert_eq!((merged.info(), merged.statistics(0).unwrap().histogram()), (single.info(), single.statistics(0).unwrap().histogram()));
        for (span, ordinal) in (0..field.steps).flat_map(TimeSpan::ending_at).flat_map(|span| (0..merged.octree().node_count()).map(move |ordinal| (span, ordinal))) {
            let [a, b] = [&merged, &single].map(|store| format!("{:?}", store.node(0, span, store.octree().node_at(ordinal)).unwrap()));
            prop_assert_eq!(a, b);
        }
        for tolerance in [Tolerance::EXACT, Tolerance::total(0.2)] {
            prop_assert_eq!(bits(&export::<f32>(&merged, tolerance)), bits(&export::<f32>(&single, tolerance)));
        }
    }

    #[test]
    fn shares_cover_everything_once_and_are_nearly_equal(len in 0..100_000usize, count in 1..300u16) {
        let shares: Vec<_> = (1..=count).map(|number| part(number, count).share(len)).collect();
        prop_assert!(shares.iter().cloned().flatten().eq(0..len));
        prop_assert!(shares.iter().all(|share| share.len() as f64 <= len as f64 / f64::from(count) * 1.05 + 1.0));
    }
}

#[test]
fn each_step_is_read_by_one_part_and_a_merge_copies_no_payload() {
    let (field, output) =
        (Field { steps: 12, shape: [30, 30, 30], noise: 0.3, brick_cells: 16, ..PLAIN }, Output::new());
    let source = Recorded::new(field.source::<f32>());
    for number in 1..=3 {
        build_part(&source, &output.path, part(number, 3), &field.options(), &no_progress).unwrap();
        assert!(source.reads().drain(..).all(|(step, _)| step / 4 + 1 == usize::from(number)));
    }
    merge(&source, &output, 3, &field.options()).unwrap();
    assert!(output.bytes().len() as u64 * 50 < output.store().size().unwrap());
}

#[test]
fn a_failed_part_blocks_the_merge_and_is_rerun_alone() {
    let (mut source, output, mut options) =
        (Recorded::new(PLAIN.source::<f32>()), Output::new(), PLAIN.options());
    options.checkpoint_bytes = 1;
    source.fails_at_step = Some(4);
    let outcomes = [1, 2]
        .map(|number| build_part(&source, &output.path, part(number, 2), &options, &no_progress).is_ok());
    assert_eq!(outcomes, [true, false]);
    assert!(
        merge(&source, &output, 2, &options)
            .unwrap_err()
            .to_string()
            .contains("part 2 of 2 has not been built")
    );
    assert_eq!(output.files(), ["out.spt.parts"]);

    source.fails_at_step = None;
    source.reads().clear();
    in_parts(&source, &output, 2, &options);
    assert!(source.reads().iter().all(|&(step, _)| step >= 3));
    assert_eq!(export::<f32>(&output.store(), Tolerance::EXACT), PLAIN.samples::<f32>());
    assert_eq!(merge(&source, &output, 2, &options).unwrap(), 0);
}

#[test]
fn parts_of_a_changed_input_are_not_merged() {
    let (mut source, output) = (Recorded::new(PLAIN.source::<f32>()), Output::new());
    for number in [1, 2] {
        source.fingerprint = number.into();
        build_part(&source, &output.path, part(number, 2), &PLAIN.options(), &no_progress).unwrap();
    }
    assert!(merge(&source, &output, 2, &PLAIN.options()).unwrap_err().to_string().contains("part 1 of 2"));
}

#[test]
fn a_store_that_lacks_a_part_or_has_the_wrong_one_gives_errors() {
    let output = Output::new();
    in_parts(&Recorded::new(PLAIN.source::<f32>()), &output, 2, &PLAIN.options());
    let files = part_files(&output);
    assert!(Store::open(&files[0], 1 << 20).err().unwrap().to_string().contains("only part 1 of 2"));
    std::fs::copy(&files[0], &files[1]).unwrap();
    assert!(try_export::<f32>(&output.store(), Tolerance::EXACT).is_err());
    assert!(output.store().verify(&no_progress).unwrap().iter().all(|damage| damage.steps.end > 3));
    std::fs::remove_file(&files[1]).unwrap();
    assert!(Store::open(&output.path, 1 << 20).err().unwrap().to_string().contains("part 2 of 2"));
}

#[test]
fn a_store_in_parts_stays_whole_until_it_is_replaced_and_can_be_appended_to() {
    let (source, output, mut options) =
        (Recorded::new(PLAIN.source::<f32>()), Output::new(), PLAIN.options());
    in_parts(&source, &output, 2, &options);
    Appender::open(&output.path, &options)
        .unwrap()
        .push(PLAIN.samples::<f32>().outer_iter().next().unwrap(), None)
        .unwrap();
    assert!(output.store().verify(&no_progress).unwrap().is_empty());
    assert!(matches!(
        build_part(&source, &output.path, part(1, 2), &options, &no_progress),
        Err(BuildError::Exists { .. })
    ));

    options.replace = true;
    let old = part_files(&output);
    build_part(&source, &output.path, part(1, 2), &options, &no_progress).unwrap();
    assert_eq!((output.store().info().steps, part_files(&output).len()), (7, 3));
    in_parts(&source, &output, 2, &options);
    assert!(output.store().info().steps == 6 && part_files(&output).iter().all(|file| !old.contains(file)));
    build(&source, &output.path, &options, &no_progress).unwrap();
    assert_eq!(output.files(), ["out.spt"]);
}
