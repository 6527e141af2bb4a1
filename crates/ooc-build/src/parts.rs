//! Building ranges of steps apart, and joining them without the input.

use crate::build::{fill, finished, identity};
use crate::builder::Builder;
use crate::{BuildError, BuildOptions, BuildReport};
use spt_core::{Progress, ReadError, Source};
use spt_io::Parts;
use spt_store::layout::{FORMAT, Manifest};
use std::num::NonZeroU16;
use std::ops::Range;
use std::path::Path;
use std::str::FromStr;

/// One of the shares into which a job is cut. It parses from text such as `3/8`, which counts from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Part {
    number: u16,
    count: NonZeroU16,
}

impl Part {
    /// Part `number` of `count`, if it is from 1 to `count`.
    pub fn new(number: u16, count: u16) -> Option<Self> {
        Some(Self { number, count: NonZeroU16::new(count)? }).filter(|_| (1..=count).contains(&number))
    }

    /// Its number, from 1.
    pub fn number(self) -> u16 {
        self.number
    }

    /// How many parts there are.
    pub fn count(self) -> NonZeroU16 {
        self.count
    }

    /// Its share of `len` steps or frames.
    ///
    /// Shares meet at multiples of the largest power of two that keeps them within about 3% of equal. Few spans
    /// of the time tree then straddle two.
    pub fn share(self, len: usize) -> Range<usize> {
        let count = usize::from(self.count.get());
        let unit = 1 << (len / (32 * count)).max(1).ilog2();
        let end =
            |part: usize| if part == count { len } else { (part * len / count + unit / 2) / unit * unit };
        end(usize::from(self.number) - 1)..end(self.number.into())
    }
}

impl FromStr for Part {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let part =
            text.split_once('/').and_then(|(k, n)| Self::new(k.trim().parse().ok()?, n.trim().parse().ok()?));
        part.ok_or_else(|| format!("`{text}` is not K/N, with K from 1 to N and N at most {}", u16::MAX))
    }
}

/// The parts of the build, or its report if `output` is its result already.
fn parts_of(
    source: &dyn Source,
    output: &Path,
    count: NonZeroU16,
    options: &BuildOptions,
) -> Result<Result<Parts, BuildReport>, BuildError> {
    let refused = |why: &str| Err(BuildError::Options(why.into()));
    if options.needs_scan() {
        return refused("a part does not see the whole value range: give a range, or an absolute max error");
    }
    if source.fingerprint().is_none() {
        return refused(
            "parts need a source with a fingerprint, by which they know that they belong together",
        );
    }
    let identity = identity(source.info(), source.fingerprint(), options);
    let report = finished(output, identity, source.info().steps, options)?;
    Ok(report.map_or_else(|| Ok(Parts::new(output, FORMAT, identity, count)), Err))
}

/// Builds one `part` of the steps of `source` into the folder `OUTPUT.parts`, with no contact with the others.
///
/// Like [`build`](crate::build), it resumes, and finds a finished part done. Progress is in the part's bytes.
///
/// # Errors
/// As [`build`](crate::build), and if the source has no fingerprint or the bound is a percentage of no given range.
pub fn build_part(
    source: &mut dyn Source,
    output: &Path,
    part: Part,
    options: &BuildOptions,
    progress: Progress<'_>,
) -> Result<BuildReport, BuildError> {
    let parts = match parts_of(source, output, part.count, options)? {
        Ok(parts) => parts,
        Err(report) => return Ok(report),
    };
    let steps = part.share(source.info().steps);
    if let Ok(done) = parts.open(part.number) {
        return Ok(BuildReport {
            already_held: steps.len(),
            store_bytes: done.records.size(),
            ..Default::default()
        });
    }
    parts
        .draft(part.number)?
        .complete(true, |draft| fill(source, draft, Some(steps), (output, options), progress))
}

/// Joins the `count` parts that [`build_part`] made with the same arguments into the store `output`.
///
/// It writes a small head with the spans that straddle parts, and reads no voxel of `source`. The store is that
/// file and the folder `OUTPUT.parts`. Progress is in parts.
///
/// # Errors
/// If a part is missing or damaged, and as [`build_part`]. `output` is then as it was.
pub fn merge_parts(
    source: &dyn Source,
    output: &Path,
    count: NonZeroU16,
    options: &BuildOptions,
    progress: Progress<'_>,
) -> Result<BuildReport, BuildError> {
    let parts = match parts_of(source, output, count, options)? {
        Ok(parts) => parts,
        Err(report) => return Ok(report),
    };
    (1..=count.get()).try_for_each(|part| parts.open(part).map(drop))?;
    let info = source.info();
    parts.head()?.complete(false, |head| {
        let bounds = vec![options.bound(None)?; info.channels.len()];
        let mut builder =
            Builder::create(head.writer(None)?, (info, bounds), options, options.scratch_for(output))?;
        for number in 1..=count.get() {
            let part = parts.open(number)?;
            let (manifest, _) = Manifest::read(&part)?;
            if manifest.held_steps() != (Part { number, count }).share(info.steps) {
                return Err(part.records.corrupt("it holds other steps than its own").into());
            }
            builder.adopt(&manifest)?;
            if progress(number.into(), count.get().into()).is_break() {
                return Err(ReadError::Cancelled.into());
            }
        }
        builder.commit()?;
        Ok(BuildReport { added: info.steps, store_bytes: builder.total_size()?, ..Default::default() })
    })
}
