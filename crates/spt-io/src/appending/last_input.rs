//! What a store remembers of the file that its last step came from.

use crate::folder_of;
use serde::{Deserialize, Serialize};
use spt_core::{Source, SourceExt, StepOrigin};
use std::collections::BTreeSet;
use std::ops::Range;
use std::path::Path;
use twox_hash::XxHash3_64;

/// The most kinds of name that a store keeps track of.
const MOST_PATTERNS: usize = 64;

/// Where a store's last step came from. Text is hashed, since a store is often given away.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LastInput {
    pub(super) place: Place,
    /// Whether the file before it had the same name but for its numbers, so that it is not reused for each step.
    pub(super) is_in_series: bool,
    /// The names, without their numbers, of all the files that the store has steps from, if those are known.
    patterns: Option<BTreeSet<String>>,
}

/// A step's file and its index there, as far as they outlast moving and touching.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Place {
    pub folder: String,
    /// The file's name without its numbers.
    pub pattern: String,
    /// Those numbers, which put a series in order.
    pub numbers: Vec<u64>,
    pub index: usize,
    name: String,
}

fn hash(bytes: &[u8]) -> String {
    format!("{:016x}", XxHash3_64::oneshot(bytes))
}

impl Place {
    pub fn of(StepOrigin { file, index }: &StepOrigin) -> Self {
        let folder = folder_of(file).canonicalize().unwrap_or_else(|_| folder_of(file).into());
        Self {
            folder: hash(folder.as_os_str().as_encoded_bytes()),
            pattern: pattern_of(file),
            numbers: runs_of(file).filter(|run| run[0].is_ascii_digit()).map(number).collect(),
            index: *index,
            name: hash(name_of(file)),
        }
    }

    /// Whether `origin` is in a file of this name, in any folder.
    pub fn has_name_of(&self, origin: &StepOrigin) -> bool {
        self.name == hash(name_of(&origin.file))
    }

    /// Whether this comes later in the same series of files as `other`.
    pub fn follows(&self, other: &Self) -> bool {
        self.pattern == other.pattern && (&self.numbers, self.index) > (&other.numbers, other.index)
    }
}

fn name_of(file: &Path) -> &[u8] {
    file.file_name().unwrap_or_default().as_encoded_bytes()
}

/// The numbers in a file's name, and the text around them.
fn runs_of(file: &Path) -> impl Iterator<Item = &[u8]> {
    name_of(file).chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit())
}

fn pattern_of(file: &Path) -> String {
    let runs = runs_of(file).map(|run| if run[0].is_ascii_digit() { b"0" } else { run });
    hash(&runs.collect::<Vec<_>>().concat())
}

fn number(digits: &[u8]) -> u64 {
    digits.iter().fold(0, |number, digit| number.saturating_mul(10).saturating_add(u64::from(digit - b'0')))
}

impl LastInput {
    /// What a store remembers once it ends with `steps` of `source`. If it `had_steps`, it remembered `earlier`.
    pub fn after(
        earlier: Option<&Self>,
        had_steps: bool,
        source: &dyn Source,
        steps: Range<usize>,
    ) -> Option<Self> {
        let step = steps.end.checked_sub(1)?;
        let origin = source.step_origin(step)?;
        let place = Place::of(&origin);
        let in_same_input = step.checked_sub(origin.index + 1).and_then(|before| source.step_origin(before));
        let is_in_series = match (in_same_input, earlier) {
            (Some(before), _) => pattern_of(&before.file) == place.pattern,
            (None, Some(earlier)) if earlier.place.name == place.name => earlier.is_in_series,
            (None, Some(earlier)) => earlier.place.pattern == place.pattern,
            (None, None) => false,
        };
        let mut patterns = if had_steps {
            earlier.and_then(|earlier| earlier.patterns.clone())
        } else {
            Some(BTreeSet::new())
        };
        if let Some(patterns) = &mut patterns {
            patterns.extend(steps.filter_map(|step| Some(pattern_of(&source.step_origin(step)?.file))));
        }
        Some(Self {
            place,
            is_in_series,
            patterns: patterns.filter(|patterns| patterns.len() <= MOST_PATTERNS),
        })
    }

    /// The same, for a store that also has steps from files that this does not know of.
    #[must_use]
    pub fn among_others(self) -> Self {
        Self { patterns: None, ..self }
    }

    /// Whether the store surely has no step from a file that is named like that of `place`.
    pub(super) fn is_stranger(&self, place: &Place) -> bool {
        self.patterns.as_ref().is_some_and(|patterns| !patterns.contains(&place.pattern))
    }
}
