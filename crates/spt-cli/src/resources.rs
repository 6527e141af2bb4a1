//! What a command has to work with: memory, threads, its host and its ranks.

use crate::cluster::Cluster;
use crate::failure::Failure;
use crate::host::{Host, Unit};
use spt_volume::core::ReadError;
use spt_volume::machine::{default_memory, default_threads};
use spt_volume::{Error, ErrorKind};
use std::fmt::Display;
use std::num::NonZeroUsize;
use std::ops::ControlFlow;
use std::sync::Arc;

/// The program's own code and data, and what the allocator holds back. A test build has twice the code.
const PROGRAM_BYTES: u64 = if cfg!(debug_assertions) { 37 << 20 } else { 20 << 20 };
/// A thread's stack and its share of the allocator.
const THREAD_BYTES: u64 = 512 << 10;
/// By default there is at most one thread for so much memory, since a small budget is better spent on data.
const MEMORY_PER_THREAD: u64 = 16 * THREAD_BYTES;

#[derive(clap::Args)]
#[command(next_help_heading = "Resources")]
pub struct ResourceArguments {
    /// The most resident memory, such as 512M or 4G [default: half of what there is, up to 8G]
    #[arg(long, global = true, value_name = "SIZE", value_parser = parse_bytes, display_order = 900)]
    pub memory: Option<u64>,
    /// The most of a GPU's memory to use
    #[arg(long, global = true, value_name = "SIZE", value_parser = parse_bytes, display_order = 901)]
    pub gpu_memory: Option<u64>,
    /// Threads to work on [default: one for each core that the process may use]
    #[arg(long, global = true, value_name = "N", display_order = 902)]
    pub threads: Option<NonZeroUsize>,
}

impl ResourceArguments {
    /// The library's budget inside another program, whose own memory is not counted.
    pub fn budget(&self) -> u64 {
        self.memory.unwrap_or_else(|| default_memory(1))
    }
}

/// A process that runs one command and nothing else, so that `--memory` covers all of it.
pub struct Process {
    memory: u64,
    /// Those that were asked for.
    threads: Option<NonZeroUsize>,
    cores: usize,
    /// What it holds before it has threads or work.
    program_bytes: u64,
}

impl Process {
    /// One of so many `processes` that share this machine, which holds `other_bytes` beside the command.
    pub fn new(arguments: &ResourceArguments, processes: usize, other_bytes: u64) -> Self {
        let memory = arguments.memory.unwrap_or_else(|| default_memory(processes));
        Self {
            memory,
            threads: arguments.threads,
            cores: default_threads(processes),
            program_bytes: PROGRAM_BYTES + other_bytes,
        }
    }

    fn threads_with(&self, memory: u64) -> usize {
        self.threads
            .map_or((memory / MEMORY_PER_THREAD).clamp(1, self.cores as u64) as usize, NonZeroUsize::get)
    }

    /// What the program itself takes of so much `memory`.
    fn overhead_with(&self, memory: u64) -> u64 {
        self.program_bytes.saturating_add((self.threads_with(memory) as u64).saturating_mul(THREAD_BYTES))
    }

    /// The library's budget.
    pub fn budget(&self) -> u64 {
        self.memory.saturating_sub(self.overhead_with(self.memory))
    }

    /// Starts rayon's global pool. The calling thread is one of its threads if it `will_work`.
    pub fn start_threads(&self, will_work: bool) -> Result<(), Failure> {
        // With no budget the work is refused at once, and the stacks might not fit.
        let threads = if self.budget() == 0 { 1 } else { self.threads_with(self.memory) };
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads);
        let pool = if will_work { pool.use_current_thread() } else { pool };
        pool.build_global().map_err(|error| cannot_start(threads, error))
    }

    /// Restates a refusal for memory as one of the whole process, with the `--memory` that settles it.
    pub fn restate(&self, failure: Failure) -> Failure {
        let Failure::Library(Error::Read(ReadError::Budget { task, needed, budget })) = failure else {
            return failure;
        };
        let library = self.budget().saturating_add(needed.saturating_sub(budget));
        let in_mebibytes = |bytes: u64| bytes.checked_next_multiple_of(1 << 20).unwrap_or(u64::MAX);
        let mut needed = in_mebibytes(library);
        // More memory may bring more threads, which take some of it.
        while needed < library.saturating_add(self.overhead_with(needed)) {
            needed = in_mebibytes(library.saturating_add(self.overhead_with(needed)));
        }
        let refusal = ReadError::Budget { task, needed, budget: self.memory };
        Failure::Failed(ErrorKind::Memory, format!("{refusal}; try --memory {}M", needed.div_ceil(1 << 20)))
    }
}

pub fn cannot_start(threads: usize, error: rayon::ThreadPoolBuildError) -> Failure {
    Failure::Failed(ErrorKind::Io, format!("cannot start {threads} threads: {error}"))
}

pub struct Resources<'a> {
    pub host: Arc<dyn Host>,
    pub cluster: &'a Cluster,
    /// The library's budget.
    pub memory: u64,
    pub gpu_memory: Option<u64>,
}

impl Resources<'_> {
    /// Checks that there is room for a command whose work does not say what it needs.
    pub fn check_floor(&self) -> Result<(), Failure> {
        const LEAST_WORK: u64 = 8 << 20;
        spt_volume::core::Budget::new("this command", self.memory).need("buffers", LEAST_WORK).rest()?;
        Ok(())
    }

    pub fn say(&self, message: impl Display) {
        self.host.say(&message.to_string());
    }

    pub fn note(&self, message: impl Display) {
        self.host.note(&message.to_string());
    }

    /// Prints a line of the command's result.
    pub fn print(&self, result: impl Display) -> Result<(), Failure> {
        Ok(self.host.print(&result.to_string()).map_err(|error| ReadError::io("standard output", error))?)
    }

    /// The library's progress callback for a `task`.
    pub fn progress(
        &self,
        task: &'static str,
        unit: Unit,
    ) -> impl Fn(u64, u64) -> ControlFlow<()> + Sync + use<> {
        let host = self.host.clone();
        move |done, total| host.progress(task, unit, done, total)
    }
}

/// Reads a size such as `512M`, `1.5G` or `2GiB`, in powers of 1024.
fn parse_bytes(text: &str) -> Result<u64, String> {
    let upper = text.trim().to_ascii_uppercase();
    let (number, unit) = upper.split_at(upper.find(|c: char| c.is_ascii_alphabetic()).unwrap_or(upper.len()));
    let prefix = unit.strip_suffix("IB").or(unit.strip_suffix('B')).unwrap_or(unit);
    let power = ["", "K", "M", "G", "T"].iter().position(|&known| known == prefix);
    let number = number.trim().parse::<f64>().ok().filter(|&number| number > 0.0);
    let bytes = number.zip(power).map(|(number, power)| (number * 1024f64.powi(power as i32)) as u64);
    bytes.ok_or_else(|| format!("`{text}` is not a size such as 512M or 4G"))
}

#[cfg(test)]
mod tests {
    use super::parse_bytes;

    #[test]
    fn sizes_are_in_powers_of_1024() {
        let sizes = ["256M", "1.5g", "2 GiB", "64KB", "100"].map(|text| parse_bytes(text).unwrap());
        assert_eq!(sizes, [256 << 20, 3 << 29, 2 << 30, 64 << 10, 100]);
        assert!(["", "M", "-1G", "0", "12X", "1e9"].iter().all(|text| parse_bytes(text).is_err()));
    }
}
