//! The names of a series' files, which are kept once for all who need them.

use std::path::{Path, PathBuf};

#[derive(Debug, Default)]
pub(crate) struct SeriesFiles {
    /// Each member, z fastest and t slowest, with the files that it reads after it. Any indexes come last.
    paths: Vec<PathBuf>,
    /// Where each member is in `paths`, and where the last one's files end.
    starts: Vec<u32>,
    /// The first step of each member along t.
    first_steps: Vec<usize>,
}

impl SeriesFiles {
    pub fn new(
        members: impl ExactSizeIterator<Item = impl Iterator<Item = PathBuf>>,
        first_steps: Vec<usize>,
        indexes: &[PathBuf],
    ) -> Self {
        let mut paths = Vec::with_capacity(members.len() + indexes.len());
        let mut starts = vec![0];
        for files in members {
            paths.extend(files);
            starts.push(paths.len() as u32);
        }
        paths.extend_from_slice(indexes);
        Self { paths, starts, first_steps }
    }

    pub fn all(&self) -> &[PathBuf] {
        &self.paths
    }

    pub fn member(&self, index: usize) -> &Path {
        &self.paths[self.starts[index] as usize]
    }

    /// Which of the members along t holds `step`.
    pub fn row_of(&self, step: usize) -> usize {
        self.first_steps.partition_point(|&first| first <= step) - 1
    }

    /// The first step of a row, unless it is past the last.
    pub fn first_step(&self, row: usize) -> Option<usize> {
        self.first_steps.get(row).copied()
    }

    /// The first step of the files that hold `step`, and those files.
    pub fn of_step(&self, step: usize) -> (usize, &[PathBuf]) {
        let row = self.row_of(step);
        let in_row = (self.starts.len() - 1) / self.first_steps.len();
        let [start, end] = [row, row + 1].map(|row| self.starts[row * in_row] as usize);
        (self.first_steps[row], &self.paths[start..end])
    }
}
