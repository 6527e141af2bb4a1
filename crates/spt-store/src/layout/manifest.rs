//! The root record, and the rows of its two tables.

use serde::{Deserialize, Serialize};
use spt_core::{Bound, Coordinates, Octree, ReadError, Statistics, TimeSpan, TimeTree, VolumeInfo};
use spt_io::appending::LastInput;
use spt_io::{Container, Format, RecordRef, Table};
use zerocopy::little_endian::{F64, U64, U128};
use zerocopy::{FromBytes, Immutable, IntoBytes};

/// The newest `.spt` format.
pub const FORMAT: Format = Format {
    kind: *b"spt ",
    version: 1,
    features: Format::MIXED_TYPES | Format::SEGMENTS | Format::COMPACT_CODINGS,
};

/// What separate spatial and temporal tolerances are compared with.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Metric {
    /// Bounds on every voxel's error. Time nodes that would be of no use are not stored.
    #[default]
    Bound,
    /// The SPT paper's statistical errors, repaired. Every time node is stored, and has its bounds as well.
    Variation,
}

/// The octree of one span and channel.
#[derive(Clone, Copy, Debug, Default, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct SpanRow {
    /// The directory of its [`Node`](super::Node) pages.
    pub nodes: RecordRef,
    /// The bytes of those pages, which lie just before it, the top of the tree last.
    pub node_bytes: U64,
    /// The directory of its [`VariationRow`](super::VariationRow) pages, under that metric.
    pub variation: RecordRef,
}

/// One step.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct StepRow {
    /// Its time stamp.
    pub time: F64,
    /// Its fingerprint in the input that it came from, or 0.
    pub input: U128,
}

/// Everything about a store that is not under its tables. It is stored as JSON.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Manifest {
    /// The volume. Listed time stamps are stored in the step table, not here.
    pub info: VolumeInfo,
    /// In a part, the number that its first step has in the whole. Spans that start earlier have empty rows.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub first_step: Option<usize>,
    /// Cells along the edge of a brick.
    pub brick_cells: usize,
    /// The axes (z, y, x) that each level above the leaves halves.
    pub halvings: Vec<[bool; 3]>,
    /// The metric.
    pub metric: Metric,
    /// The error that the build may add to each channel, in physical units. Appends inherit it.
    pub bounds: Vec<f64>,
    /// The percentage of the value range that the bounds came from, if they did.
    pub percent: Option<f64>,
    /// The PSNR that the bounds came from, if they did.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub psnr: Option<f64>,
    /// What was asked for each channel, if any had a bound of its own or one from its noise.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub asked: Vec<Bound>,
    /// Each channel over all steps.
    pub statistics: Vec<Statistics>,
    /// A row for each span, in the order of [`TimeSpan::ordinal`], and for each channel within it.
    pub spans: Table<SpanRow>,
    /// A row for each step.
    pub steps: Table<StepRow>,
    /// Where the last step came from, if that was a file.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_input: Option<LastInput>,
}

impl Manifest {
    /// The manifest of a store with no steps yet.
    pub fn new(info: &VolumeInfo, octree: &Octree, metric: Metric, bounds: Vec<f64>) -> Self {
        let mut info = info.crop(0..0, info.region());
        info.channels.iter_mut().zip(&bounds).for_each(|(channel, bound)| channel.max_error += bound);
        Self {
            first_step: None,
            brick_cells: octree.brick_cells(),
            halvings: (1..=octree.root().level).map(|level| octree.halved(level)).collect(),
            metric,
            bounds,
            percent: None,
            psnr: None,
            asked: Vec::new(),
            statistics: Statistics::of_channels(&info),
            spans: Table::default(),
            steps: Table::default(),
            last_input: None,
            info,
        }
    }

    /// Reads and checks the manifest of `container`, and makes its skeleton.
    ///
    /// # Errors
    /// If it is not consistent, or the time stamps cannot be read.
    pub fn read(container: &Container) -> Result<(Self, Octree), ReadError> {
        let records = &container.records;
        let mut manifest: Self =
            serde_json::from_slice(&container.root).map_err(|error| records.corrupt(error))?;
        let Self { info, statistics, spans, steps, bounds, first_step, .. } = &mut manifest;
        let channels = info.channels.len();
        let first = first_step.unwrap_or(0);
        let spans_before = |step| TimeTree::new(step).span_count();
        let consistent = info.steps.saturating_add(first) <= VolumeInfo::MAX_STEPS
            && first_step.is_some() == records.is_part()
            && steps.has_rows(info.steps)
            && spans
                .has_rows((spans_before(first + info.steps) - spans_before(first)).saturating_mul(channels))
            && [statistics.len(), bounds.len()] == [channels; 2]
            && statistics.iter().all(Statistics::is_consistent);
        if !consistent {
            return Err(records.corrupt("its tables do not fit its shape"));
        }
        if let Coordinates::Listed(times) = &mut info.time.coordinates {
            *times = steps.read_from(records, 0)?.iter().map(|row| row.time.get()).collect();
        }
        info.validate().map_err(|why| records.corrupt(why))?;
        let octree = Octree::with_halvings(manifest.info.shape, manifest.brick_cells, &manifest.halvings);
        Ok((manifest, octree.map_err(|why| records.corrupt(why))?))
    }

    /// The content of the root record.
    pub fn to_bytes(&mut self) -> Vec<u8> {
        serde_json::to_vec(&self.without_times()).expect("every key is a string")
    }

    /// A copy whose list of time stamps, if it has one, is empty. That is cheap however many steps there are.
    pub fn without_times(&mut self) -> Self {
        let Coordinates::Listed(times) = &mut self.info.time.coordinates else { return self.clone() };
        let times = std::mem::take(times);
        let copy = self.clone();
        self.info.time.coordinates = Coordinates::Listed(times);
        copy
    }

    /// The numbers of its steps, which start at 0 except in a part.
    pub fn held_steps(&self) -> std::ops::Range<usize> {
        let first = self.first_step.unwrap_or(0);
        first..first + self.info.steps
    }

    /// The row of the span table for one octree.
    pub fn row_of(&self, span: TimeSpan, channel: usize) -> usize {
        (span.ordinal() - TimeSpan::step(self.held_steps().start).ordinal()) * self.info.channels.len()
            + channel
    }
}
