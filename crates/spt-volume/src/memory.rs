//! How much memory to use when nobody says.

use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};

/// Half of the memory that this process may have, within its cgroup's limit, and at most 8 GiB.
pub fn default_memory() -> u64 {
    available().map_or(1 << 30, |bytes| (bytes / 2).min(8 << 30))
}

fn available() -> Option<u64> {
    let (mut system, own) = (System::new().ok()?, sysinfo::get_current_pid().ok()?);
    system.refresh_memory();
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[own]), false, ProcessRefreshKind::nothing());
    let limit =
        system.process(own).and_then(|process| process.cgroup_limits()).map(|limits| limits.total_memory);
    [system.total_memory()].into_iter().chain(limit).filter(|&bytes| bytes > 0).min()
}
