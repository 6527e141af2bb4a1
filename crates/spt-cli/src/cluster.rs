//! Running as one of the ranks that `mpirun` or `srun` started.

use crate::host::Host;
use spt_volume::Part;
use std::ffi::OsString;

/// The other ranks, if there are any.
#[derive(Default)]
pub struct Cluster {
    #[cfg(feature = "mpi")]
    ranks: Option<spt_volume::Ranks>,
}

/// Whether a launcher started several processes. Starting MPI to ask would slow every lone command.
fn is_launched() -> bool {
    let size = ["OMPI_COMM_WORLD_SIZE", "PMI_SIZE"].into_iter().find_map(std::env::var_os);
    size.map_or(std::env::var_os("PMIX_RANK").is_some(), |size| size != "1")
}

#[cfg(feature = "mpi")]
impl Cluster {
    /// Joins the ranks that were given the same command in the same folder.
    pub fn join(words: &[OsString], _: &dyn Host) -> Self {
        let job = format!("{:?} {words:?}", std::env::current_dir().ok());
        Self { ranks: is_launched().then(|| spt_volume::Ranks::join(job.as_bytes())).flatten() }
    }

    pub fn part(&self) -> Option<Part> {
        self.ranks.as_ref().map(spt_volume::Ranks::part)
    }

    pub fn on_this_node(&self) -> usize {
        self.ranks.as_ref().map_or(1, spt_volume::Ranks::on_this_node)
    }

    pub fn number_on_this_node(&self) -> usize {
        self.ranks.as_ref().map_or(0, spt_volume::Ranks::number_on_this_node)
    }

    /// Waits for all ranks. The first gets the `bytes` of them all, in order.
    pub fn gather(&self, bytes: &[u8]) -> Option<Vec<u8>> {
        self.ranks.as_ref().map_or(Some(bytes.into()), |ranks| ranks.gather(bytes))
    }

    /// Ends the other ranks, and this one with them.
    pub fn abort(&self, status: u8) {
        if let Some(ranks) = &self.ranks {
            ranks.abort(status);
        }
    }
}

#[cfg(not(feature = "mpi"))]
impl Cluster {
    pub fn join(_: &[OsString], host: &dyn Host) -> Self {
        if is_launched() {
            host.note(
                "this spt lacks the feature `mpi`, so each rank works alone; --part shares a job without it",
            );
        }
        Self {}
    }

    pub fn part(&self) -> Option<Part> {
        None
    }

    pub fn on_this_node(&self) -> usize {
        1
    }

    pub fn number_on_this_node(&self) -> usize {
        0
    }

    pub fn gather(&self, bytes: &[u8]) -> Option<Vec<u8>> {
        Some(bytes.into())
    }

    pub fn abort(&self, _: u8) {}
}
