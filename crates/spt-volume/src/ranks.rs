//! The processes that an MPI launcher started together.

use crate::Part;
use mpi::datatype::PartitionMut;
use mpi::environment::Universe;
use mpi::traits::{Communicator, CommunicatorCollectives, Root};

/// This process among the ranks of one job. Only the thread that joined may use it.
///
/// The ranks exchange no voxels: each builds a [`Part`] or draws its share of a movie on the shared file system.
pub struct Ranks {
    universe: Universe,
    part: Part,
    on_this_node: usize,
    number_on_this_node: usize,
}

impl Ranks {
    /// Starts MPI, which must not have been started yet. It gives nothing if this is the only rank, if there are
    /// more than there can be parts, or if the ranks were given different `job`s, so that each must work alone.
    pub fn join(job: &[u8]) -> Option<Self> {
        let (universe, _) = mpi::initialize_with_threading(mpi::Threading::Funneled)?;
        let world = universe.world();
        let own = xxhash_rust::xxh3::xxh3_64(job);
        let mut all = vec![0; world.size() as usize];
        world.all_gather_into(&own, &mut all[..]);
        let node = world.split_shared(world.rank());
        let on_this_node = node.size() as usize;
        let number_on_this_node = node.rank() as usize;
        // It must be freed before MPI ends, as that does if the ranks work alone.
        drop(node);
        let part = Part::new(u16::try_from(world.rank() + 1).ok()?, u16::try_from(world.size()).ok()?)?;
        (all.len() > 1 && all.iter().all(|&other| other == own)).then_some(Self {
            universe,
            part,
            on_this_node,
            number_on_this_node,
        })
    }

    /// This rank's share.
    pub fn part(&self) -> Part {
        self.part
    }

    /// How many ranks share this machine's memory and cores.
    pub fn on_this_node(&self) -> usize {
        self.on_this_node
    }

    /// Which of those it is, from 0. They take the machine's GPUs in turns.
    pub fn number_on_this_node(&self) -> usize {
        self.number_on_this_node
    }

    /// Waits until every rank has called this. The first gets the `bytes` of them all, in order.
    pub fn gather(&self, bytes: &[u8]) -> Option<Vec<u8>> {
        let world = self.universe.world();
        // An empty slice may have the address 1, which Open MPI takes for `MPI_IN_PLACE`.
        let bytes = &[bytes, &[0]].concat()[..bytes.len()];
        let first = world.process_at_rank(0);
        let mut counts = vec![0; world.size() as usize];
        world.all_gather_into(&(bytes.len() as mpi::Count), &mut counts[..]);
        if world.rank() != 0 {
            first.gather_varcount_into(bytes);
            return None;
        }
        let starts: Vec<_> =
            counts.iter().scan(0, |end, count| Some(std::mem::replace(end, *end + count))).collect();
        let mut all = vec![0; 1 + counts.iter().map(|&count| count as usize).sum::<usize>()];
        first.gather_varcount_into_root(bytes, &mut PartitionMut::new(&mut all[..], counts, starts));
        all.pop();
        Some(all)
    }

    /// Ends every rank with `status`. A rank that fails must, or the others would wait for it for ever.
    pub fn abort(&self, status: u8) -> ! {
        self.universe.world().abort(status.into())
    }
}
