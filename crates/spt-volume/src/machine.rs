//! How much of the machine to use when nobody says.

use std::num::NonZeroUsize;
use sysinfo::{CpuRefreshKind, ProcessRefreshKind, ProcessesToUpdate, System};

/// For one of so many `processes`, its share of half the memory that its cgroup allows, and at most 8 GiB.
pub fn default_memory(processes: usize) -> u64 {
    available().map_or(1 << 30, |bytes| (bytes / 2 / processes.max(1) as u64).min(8 << 30))
}

/// For one of so many `processes`, the cores that it may run on, up to its share of the machine's.
pub fn default_threads(processes: usize) -> usize {
    let allowed = std::thread::available_parallelism().map_or(1, NonZeroUsize::get);
    let Some(mut system) = (processes > 1).then(System::new).and_then(Result::ok) else { return allowed };
    system.refresh_cpu_list(CpuRefreshKind::nothing());
    (system.cpus().len() / processes).clamp(1, allowed)
}

fn available() -> Option<u64> {
    let (mut system, own) = (System::new().ok()?, sysinfo::get_current_pid().ok()?);
    system.refresh_memory();
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[own]), false, ProcessRefreshKind::nothing());
    let limit =
        system.process(own).and_then(|process| process.cgroup_limits()).map(|limits| limits.total_memory);
    [system.total_memory()].into_iter().chain(limit).filter(|&bytes| bytes > 0).min()
}
