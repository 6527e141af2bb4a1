//! How much of the machine to use when nobody says, and sharing a job among processes.

pub use crate::movie::Rank;

use std::num::NonZeroUsize;
use sysinfo::{CpuRefreshKind, ProcessRefreshKind, ProcessesToUpdate, System};

/// For one of so many `processes`, its share of half the memory that its cgroup or its Slurm job allows, and at most 8 GiB.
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
    let mut system = System::new().ok()?;
    let own = sysinfo::get_current_pid().ok()?;
    system.refresh_memory();
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[own]), false, ProcessRefreshKind::nothing());
    let limit =
        system.process(own).and_then(|process| process.cgroup_limits()).map(|limits| limits.total_memory);
    [system.total_memory()]
        .into_iter()
        .chain(limit)
        .chain(slurm_limit(number_in))
        .filter(|&bytes| bytes > 0)
        .min()
}

fn number_in(variable: &str) -> Option<u64> {
    std::env::var(variable).ok()?.trim().parse().ok()
}

/// The bytes that a Slurm job has on this node. Many sites enforce that by polling, with no cgroup.
fn slurm_limit(number_in: impl Fn(&str) -> Option<u64>) -> Option<u64> {
    let each = |memory: &str, count: &str| Some(number_in(memory)?.saturating_mul(number_in(count)?));
    let mebibytes = number_in("SLURM_MEM_PER_NODE")
        .or_else(|| each("SLURM_MEM_PER_CPU", "SLURM_CPUS_ON_NODE"))
        .or_else(|| each("SLURM_MEM_PER_CPU", "SLURM_CPUS_PER_TASK"))
        .or_else(|| number_in("SLURM_MEM_PER_CPU"))
        .or_else(|| each("SLURM_MEM_PER_GPU", "SLURM_GPUS_ON_NODE"))?;
    Some(mebibytes.saturating_mul(1 << 20))
}

#[cfg(test)]
mod tests {
    #[test]
    fn slurm_gives_memory_for_a_node_or_for_each_cpu() {
        let limit = |set: &[(&str, u64)]| {
            super::slurm_limit(|name| set.iter().find(|(known, _)| *known == name).map(|&(_, number)| number))
        };
        assert_eq!(limit(&[("SLURM_MEM_PER_NODE", 2048), ("SLURM_CPUS_ON_NODE", 4)]), Some(2 << 30));
        assert_eq!(limit(&[("SLURM_MEM_PER_CPU", 1024), ("SLURM_CPUS_ON_NODE", 4)]), Some(4 << 30));
        assert_eq!(limit(&[("SLURM_CPUS_ON_NODE", 4)]), None);
    }
}
