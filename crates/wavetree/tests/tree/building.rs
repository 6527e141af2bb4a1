//! Builds: what they read, what they hold, and how they stop and go on.

use crate::volumes::*;
use ndarray::Array5;
use spt_core::{Access, ArraySource, BrickSource, CutFinder, CutOrder, Source, Tolerance, no_progress};
use std::ops::ControlFlow;
use wavetree::{Background, BuildError, BuildOptions, Recipe, WaveTree, build, build_part, merge_parts};

/// Several blocks in each layer.
const WIDE: Specimen = Specimen { shape: [35, 9, 1100], ..Specimen::DENSE };

#[test]
fn the_file_does_not_depend_on_threads_memory_or_how_the_source_is_read() {
    let tall = Specimen { shape: [3, 530, 520], is_wide: true, channels: 4, radius: 9, ..Specimen::DENSE };
    for (specimen, recipe) in [(WIDE, psnr(40.0)), (WIDE, paper(3, 4)), (tall, Recipe::default())] {
        let usual = file(&specimen.source(), &recipe.into());
        for (access, threads, memory) in [
            (Access::InOrder, 1, 1 << 30),
            (Access::Chunks([1, 7, 600]), 3, 1 << 30),
            (Access::InOrder, 2, 0),
        ] {
            let (mut source, mut options) = (specimen.source(), BuildOptions::from(recipe));
            (source.access, options.memory) = (access, memory);
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
            let folder = tempfile::tempdir().unwrap();
            if memory == 0 {
                let refusal =
                    pool.install(|| build(&source, &folder.path().join("a"), &options, &no_progress));
                let Err(BuildError::Read(spt_core::ReadError::Budget { needed, .. })) = refusal else {
                    panic!("{refusal:?}")
                };
                options.memory = needed + 50_000;
            }
            assert!(pool.install(|| file(&source, &options)) == usual, "{access:?} in {memory}");
            assert_eq!(
                source.reads().iter().map(|read| read.len()).sum::<usize>(),
                source.info().region().len()
            );
            assert!(access != Access::InOrder || source.reads().is_sorted_by_key(|read| read.start));
        }
    }
}

#[test]
fn uniform_space_costs_nothing_and_is_not_read() {
    let (shape, place) = ([700, 5000, 9000], [333, 4321, 8765]);
    let tree =
        open(file(&Speck::new(shape, place), &Recipe { max_error: Some(2), ..Recipe::default() }.into()));
    assert!(tree.size().unwrap() < 32 << 10);
    assert!(tree.voxel(place).unwrap()[0] >= 198);
    assert_eq!(tree.voxel([699, 0, 0]).unwrap(), [9, 9, 9, 255]);
    assert_eq!(tree.statistics(0).unwrap().finite(), 700 * 5000 * 9000);
    let crossed = tree.segments([333.0, 4321.0, 0.0], [0.0, 0.0, 1.0], |range| range.uniform().is_some());
    let looked_at: Vec<_> = crossed.map(|segment| !segment.unwrap().span.is_skipped).collect();
    assert!(
        looked_at.len() < 16 && looked_at.iter().filter(|&&closely| closely).count() == 1,
        "{looked_at:?}"
    );
    assert!(
        CutFinder::new(CutOrder::Cheapest, Tolerance::EXACT).find(&tree, 0, 0).unwrap().bricks.len() < 2500
    );
}

#[test]
fn a_stopped_build_resumes_and_a_finished_one_is_left_alone() {
    let specimen = Specimen { shape: [140, 20, 40], ..Specimen::DENSE };
    let folder = tempfile::tempdir().unwrap();
    let (path, mut options) = (folder.path().join("a.wvt"), BuildOptions::from(psnr(42.0)));
    options.checkpoint_bytes = 1;
    let stop = |done: u64, total: u64| {
        if 4 * done > 3 * total { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    };
    assert_eq!(build(&specimen.source(), &path, &options, &stop).unwrap_err().to_string(), "cancelled");
    assert!(!path.exists());
    assert!(WaveTree::open(spt_io::Draft::name(&path), 0).unwrap_err().to_string().contains("unfinished"));

    let mut source = specimen.source();
    assert_eq!(build(&source, &path, &options, &no_progress).unwrap().slices, 140 - 96);
    assert_eq!(source.reads()[0].start[0], 96);
    let (resumed, whole) = (WaveTree::open(&path, 1 << 20).unwrap(), specimen.tree(options.recipe));
    assert!((0..whole.levels().len()).all(|level| decoded(&resumed, level) == decoded(&whole, level)));
    assert_eq!(
        (resumed.psnr(), resumed.statistics(2).unwrap()),
        (whole.psnr(), whole.statistics(2).unwrap())
    );
    assert_eq!(build(&source, &path, &options, &no_progress).unwrap().slices, 0);

    let before = std::fs::read(&path).unwrap();
    source.fingerprint = Some(2);
    assert!(matches!(build(&source, &path, &options, &no_progress), Err(BuildError::Exists { .. })));
    options.replace = true;
    assert!(build(&source, &path, &options, &stop).is_err() && std::fs::read(&path).unwrap() == before);
    source.fingerprint = Some(3);
    assert_eq!(build(&source, &path, &options, &no_progress).unwrap().slices, 140);
}

#[test]
fn parts_merge_into_the_tree_of_a_single_build() {
    let specimen = Specimen { shape: [290, 9, 70], radius: 25, ..Specimen::DENSE };
    for (recipe, count) in [(psnr(40.0), 1), (psnr(40.0), 3), (psnr(40.0), 13), (paper(3, 4), 2)] {
        let (folder, whole) = (tempfile::tempdir().unwrap(), specimen.tree(recipe));
        let (path, count, options) = (folder.path().join("a.wvt"), count.try_into().unwrap(), recipe.into());
        let (source, mut slices) = (specimen.source(), 0);
        for number in (1..=u16::from(count)).rev() {
            let refusal = merge_parts(&source, &path, count, &options, &no_progress).unwrap_err().to_string();
            assert!(refusal.contains("part 1 of") && !path.exists(), "{refusal}");
            for _ in 0..2 {
                slices += build_part(
                    &source,
                    &path,
                    wavetree::Part::new(number, count.get()).unwrap(),
                    &options,
                    &no_progress,
                )
                .unwrap()
                .slices;
            }
        }
        assert_eq!((slices, source.reads().iter().map(|read| read.shape()[0]).sum()), (290, 290));
        let report = merge_parts(&source, &path, count, &options, &no_progress).unwrap();
        let merged = WaveTree::open(&path, 1 << 20).unwrap();
        assert!((0..whole.levels().len()).all(|level| decoded(&merged, level) == decoded(&whole, level)));
        assert_eq!(
            (merged.info(), merged.statistics(1).unwrap()),
            (whole.info(), whole.statistics(1).unwrap())
        );
        assert!(
            (merged.psnr() - whole.psnr()).abs() < 1e-9 && merged.verify(&no_progress).unwrap().is_empty()
        );
        assert!(report.bytes == merged.size().unwrap() && 4 * path.metadata().unwrap().len() < report.bytes);
    }
}

#[test]
fn what_cannot_be_built_is_refused_with_its_reason() {
    let folder = tempfile::tempdir().unwrap();
    let refusal = |source: &dyn Source, recipe: Recipe| {
        build(source, &folder.path().join("a.wvt"), &recipe.into(), &no_progress).unwrap_err().to_string()
    };
    let zeros =
        |steps, channels| ArraySource::channels(Array5::<u8>::zeros((steps, 2, 2, 2, channels))).unwrap();
    let background = Some(Background { colour: [256, 0, 0], tolerance: 0 });
    let floats = &mut ArraySource::channels(Array5::<f32>::zeros((1, 2, 2, 2, 3))).unwrap();
    for (message, word) in [
        (refusal(&mut zeros(1, 1), Recipe::default()), "1 channel"),
        (refusal(floats, Recipe::default()), "float32"),
        (refusal(&mut zeros(2, 3), Recipe::default()), "one step"),
        (refusal(&mut zeros(1, 3), paper(7, 4)), "fan-out"),
        (refusal(&mut zeros(1, 3), paper(4, 3)), "3 bits"),
        (refusal(&mut zeros(1, 3), psnr(f64::NAN)), "PSNR"),
        (refusal(&mut zeros(1, 3), Recipe { psnr: Some(40.0), ..paper(4, 4) }), "paper mode"),
        (refusal(&mut zeros(1, 3), Recipe { background, ..Recipe::default() }), "background"),
        (refusal(&mut Speck::new([1, 1 << 24, 1 << 24], [0; 3]), Recipe::default()), "limit"),
    ] {
        assert!(message.contains(word), "{message}");
    }
    assert_eq!(std::fs::read_dir(folder.path()).unwrap().count(), 0);
}
