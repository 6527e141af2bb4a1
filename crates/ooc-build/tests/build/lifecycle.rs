//! What a build does with its output: failing, resuming, repeating and replacing.

use crate::fields::*;
use ooc_build::{Bound, BuildError, BuildOptions, BuildReport, build};
use spt_core::*;
use std::ops::ControlFlow;

/// Enough steps that there is something to resume.
const LONG: Field = Field { steps: 150, shape: [5, 6, 7], ..PLAIN };

fn run(
    source: &dyn Source,
    output: &Output,
    edit: impl FnOnce(&mut BuildOptions),
) -> Result<BuildReport, BuildError> {
    let mut options = LONG.options();
    options.checkpoint_bytes = 1;
    edit(&mut options);
    build(source, &output.path, &options, &no_progress)
}

#[test]
fn a_failed_build_leaves_the_old_output_and_then_resumes() {
    let output = Output::new();
    std::fs::write(&output.path, "precious").unwrap();
    let source = Recorded { fails_at_step: Some(140), ..Recorded::new(LONG.source::<f32>()) };
    let error = run(&source, &output, |options| options.replace = true).unwrap_err();
    assert_eq!(
        (error.to_string().as_str(), &output.bytes()[..]),
        ("input: the file is truncated", &b"precious"[..])
    );

    let source = Recorded::new(LONG.source::<f32>());
    let report = run(&source, &output, |options| options.replace = true).unwrap();
    assert_eq!((report.already_held, report.added, source.reads()[0].0), (140, 10, 140));
    assert_eq!(export::<f32>(&output.store(), Tolerance::EXACT), LONG.samples::<f32>());
    assert_eq!(output.files(), ["out.spt"]);
}

#[test]
fn a_build_that_fails_at_once_leaves_nothing() {
    let (output, source) =
        (Output::new(), Recorded { fails_at_step: Some(0), ..Recorded::new(LONG.source::<f32>()) });
    assert!(run(&source, &output, |_| {}).is_err());
    assert!(output.files().is_empty());
}

#[test]
fn a_cancelled_build_resumes_unless_the_input_has_changed() {
    for (fingerprint, held) in [(1, 64), (2, 0)] {
        let (output, mut source) = (Output::new(), Recorded::new(LONG.source::<f32>()));
        let halfway =
            |done, total| if 2 * done > total { ControlFlow::Break(()) } else { ControlFlow::Continue(()) };
        let error = build(&source, &output.path, &LONG.options(), &halfway).unwrap_err();
        assert!(
            matches!(error, BuildError::Read(ReadError::Cancelled)) && output.files() == ["out.spt.partial"]
        );
        source.fingerprint = fingerprint;
        assert_eq!(run(&source, &output, |_| {}).unwrap().already_held, held);
        assert_eq!(export::<f32>(&output.store(), Tolerance::EXACT), LONG.samples::<f32>());
    }
}

#[test]
fn a_repeated_build_does_no_work_and_any_other_is_refused() {
    let (output, mut source) = (Output::new(), Recorded::new(PLAIN.source::<f32>()));
    run(&source, &output, |_| {}).unwrap();
    let (bytes, reads) = (output.bytes(), source.reads().len());
    assert_eq!((run(&source, &output, |_| {}).unwrap().added, source.reads().len()), (0, reads));

    let lossy = |options: &mut BuildOptions| options.max_error = Some(Bound::Percent(1.0));
    assert!(matches!(run(&source, &output, lossy), Err(BuildError::Exists { .. })));
    source.fingerprint = 2;
    assert!(matches!(run(&source, &output, |_| {}), Err(BuildError::Exists { .. })));
    assert!(matches!(run(&PLAIN.source::<f32>(), &output, |_| {}), Err(BuildError::Exists { .. })));
    assert!(output.bytes() == bytes);
    assert_eq!(run(&source, &output, |options| options.replace = true).unwrap().added, PLAIN.steps);
}
