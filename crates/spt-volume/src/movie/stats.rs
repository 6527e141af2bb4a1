//! The file with a line of JSON for each frame.

use super::Rank;
use super::output::create_report;
use crate::Error;
use spt_render::FrameStats;
use std::fs::File;
use std::io::Write;
use std::path::Path;

pub(super) struct StatsFile<'a> {
    path: &'a Path,
    /// Ranks have none. They keep their lines until the end, when the first writes them all.
    file: Option<File>,
    unwritten: Vec<u8>,
}

impl<'a> StatsFile<'a> {
    pub fn create(path: &'a Path, rank: Option<Rank<'_>>) -> Result<Self, Error> {
        let file = if rank.is_none() { Some(create_report(path)?) } else { None };
        Ok(Self { path, file, unwritten: Vec::new() })
    }

    pub fn add(&mut self, stats: &FrameStats, backend: &str) -> Result<(), Error> {
        let out: &mut dyn Write = if let Some(file) = &mut self.file { file } else { &mut self.unwritten };
        let mut fields = serde_json::json!(stats);
        fields["backend"] = backend.into();
        let line = format!("{fields}\n");
        out.write_all(line.as_bytes()).map_err(|error| Error::write(self.path, error))
    }

    /// Waits for the other ranks, and writes the lines of them all if this one is the first.
    pub fn gather(stats: Option<Self>, rank: Rank<'_>) -> Result<(), Error> {
        let lines = (rank.gather)(stats.as_ref().map_or(&[], |stats| &stats.unwritten));
        let Some((lines, Self { path, .. })) = lines.zip(stats) else { return Ok(()) };
        create_report(path)?.write_all(&lines).map_err(|error| Error::write(path, error))
    }
}
