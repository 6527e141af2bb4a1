//! Choosing among a machine's GPUs.

use crate::{Device, DeviceKind, Facts, GpuError};
use std::cmp::Reverse;
use std::sync::Arc;

/// A device that a graphics API has found, and that is not open yet.
pub struct Adapter {
    /// What it is.
    pub facts: Facts,
    /// Opens it.
    pub open: Box<dyn FnOnce() -> Result<Arc<dyn Device>, GpuError> + Send + Sync>,
}

/// Which of a machine's GPUs to use.
///
/// GPUs are numbered from 0, the best first: discrete before integrated, and then by their memory.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum GpuChoice {
    /// The best, or the next if that fails.
    #[default]
    Best,
    /// For the process with this number among those on one machine. They take the best kind of GPU in turns.
    Turn(usize),
    /// Only the one with this number.
    Index(usize),
    /// Only those whose names have this text in them, in any case.
    Name(String),
}

impl GpuChoice {
    /// Whether a user has picked the device, so that nothing else may stand in for it.
    pub fn is_explicit(&self) -> bool {
        matches!(self, Self::Index(_) | Self::Name(_))
    }

    /// The `adapters` that will do, in the order in which to try them.
    ///
    /// # Errors
    /// If an index or a name fits none. The message lists those that there are.
    pub fn order(&self, mut adapters: Vec<Adapter>) -> Result<Vec<Adapter>, GpuError> {
        adapters.sort_by_key(|adapter| Reverse((adapter.facts.kind, adapter.facts.memory)));
        let listed =
            adapters.iter().enumerate().map(|(index, adapter)| format!("{index}: {}", adapter.facts.name));
        let listed = listed.collect::<Vec<_>>().join(", ");
        let wanted = match self {
            Self::Best => return Ok(adapters),
            Self::Turn(turn) => {
                let best =
                    adapters.iter().take_while(|other| other.facts.kind == adapters[0].facts.kind).count();
                adapters[..best].rotate_left(turn % best.max(1));
                return Ok(adapters);
            }
            Self::Index(index) => {
                adapters = Vec::from_iter(adapters.into_iter().nth(*index));
                index.to_string()
            }
            Self::Name(name) => {
                adapters.retain(|adapter| adapter.facts.name.to_lowercase().contains(&name.to_lowercase()));
                format!("`{name}`")
            }
        };
        match adapters.is_empty() {
            true => Err(GpuError::Unavailable(format!("there is no GPU {wanted}; the choices are {listed}"))),
            false => Ok(adapters),
        }
    }
}

impl std::str::FromStr for GpuChoice {
    type Err = std::convert::Infallible;

    /// An index if `text` is a number under 100, and else a name, such as `4090`.
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Ok(text
            .parse()
            .ok()
            .filter(|&index| index < 100)
            .map_or_else(|| Self::Name(text.into()), Self::Index))
    }
}

impl Facts {
    /// Apple's number as a [vendor](Facts::vendor).
    pub const APPLE: u32 = 0x106b;

    /// Whether the SIMD ray caster on so many `threads` is likely to be the faster.
    ///
    /// The GPU inside a processor with very many cores is there to show a desktop. Apple's are the exception.
    pub fn is_weaker_than_cpu(&self, threads: usize) -> bool {
        const MANY_THREADS: usize = 24;
        match self.kind {
            DeviceKind::Software => true,
            DeviceKind::Integrated => threads >= MANY_THREADS && self.vendor != Self::APPLE,
            DeviceKind::Discrete => false,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Format;

    fn machine() -> Vec<Adapter> {
        let adapter = |(name, kind, memory): (&str, _, _)| Adapter {
            facts: Facts {
                name: name.into(),
                kind,
                vendor: 0,
                memory,
                max_allocation: 0,
                max_binding: 0,
                max_storage_buffers: 0,
                pool_format: Format::Paired,
                max_pool_size: [0; 3],
                subgroup_size: 0,
                has_clock: false,
            },
            open: Box::new(|| Err(GpuError::NeverRan)),
        };
        let devices = [
            ("soft", DeviceKind::Software, 64),
            ("Card 3060", DeviceKind::Discrete, 8),
            ("built in", DeviceKind::Integrated, 32),
            ("Card 4090", DeviceKind::Discrete, 24),
        ];
        devices.map(adapter).into()
    }

    fn names(choice: GpuChoice) -> String {
        match choice.order(machine()) {
            Ok(adapters) => {
                adapters.into_iter().map(|adapter| adapter.facts.name).collect::<Vec<_>>().join("|")
            }
            Err(error) => error.to_string(),
        }
    }

    #[test]
    fn the_best_comes_first_and_processes_take_turns_among_the_best_kind() {
        assert_eq!(names(GpuChoice::Best), "Card 4090|Card 3060|built in|soft");
        assert_eq!(names(GpuChoice::Turn(1)), "Card 3060|Card 4090|built in|soft");
        assert_eq!(names(GpuChoice::Turn(2)), names(GpuChoice::Best));
    }

    #[test]
    fn a_users_choice_is_the_only_one_and_a_wrong_one_lists_the_rest() {
        let chosen = |text: &str| names(text.parse().unwrap());
        assert_eq!([chosen("2"), chosen("3060"), chosen("BUILT")], ["built in", "Card 3060", "built in"]);
        assert!(
            chosen("4")
                .ends_with("no GPU 4; the choices are 0: Card 4090, 1: Card 3060, 2: built in, 3: soft")
        );
    }

    #[test]
    fn only_an_integrated_gpu_beside_many_cores_is_left_to_the_cpu() {
        let weak =
            |threads| machine().iter().map(|gpu| gpu.facts.is_weaker_than_cpu(threads)).collect::<Vec<_>>();
        assert_eq!(weak(8), [true, false, false, false]);
        assert_eq!(weak(64), [true, false, true, false]);
    }
}
