//! Dividing a memory budget among the parts of a task.

use crate::ReadError;
use std::sync::Arc;

/// The memory for one task. Its parts state their needs by name, and share the rest.
///
/// A refusal is a [`ReadError::Budget`] whose `needed` is the least budget that would have served.
///
/// ```
/// use spt_core::{Budget, Claim, ReadError};
///
/// let claims = [Claim::new("bricks", 3).at_least(50), Claim::new("the plan", 1).at_most(30)];
/// let divide = |bytes| Budget::new("a picture", bytes).need("pixels", 20).share(claims);
///
/// assert_eq!(divide(100)?.map(|grant| grant.bytes()), [60, 20]);
/// assert_eq!(divide(70)?.map(|grant| grant.bytes()), [50, 0]);
/// assert!(matches!(divide(69), Err(ReadError::Budget { needed: 70, .. })));
/// # Ok::<(), ReadError>(())
/// ```
#[derive(Clone, Debug)]
pub struct Budget {
    task: String,
    bytes: u64,
    /// Each has a weight of 0, so it gets just its floor.
    needs: Vec<Claim>,
}

/// What one part asks of a [`Budget`]: a share by weight, between a floor and a ceiling.
#[derive(Clone, Copy, Debug)]
pub struct Claim {
    name: &'static str,
    weight: u32,
    least: u64,
    most: u64,
}

/// What a [`Claim`] was given.
#[derive(Clone, Debug)]
pub struct Grant {
    bytes: u64,
    claim: Claim,
    /// The bytes of the whole budget.
    budget: u64,
    /// All that it was divided among.
    claims: Arc<[Claim]>,
}

impl Budget {
    /// `bytes` for a `task`, which is named as the subject of "needs", such as `a 640x480 picture`.
    pub fn new(task: impl Into<String>, bytes: u64) -> Self {
        Self { task: task.into(), bytes, needs: Vec::new() }
    }

    /// Sets aside `bytes` for a part that needs just so many.
    #[must_use]
    pub fn need(mut self, name: &'static str, bytes: u64) -> Self {
        self.needs.push(Claim::new(name, 0).at_least(bytes));
        self
    }

    /// The least budget that covers the needs and the floors of `claims`.
    pub fn least(&self, claims: &[Claim]) -> u64 {
        total(&self.needs, Level::ZERO).saturating_add(total(claims, Level::ZERO))
    }

    /// What the needs leave.
    ///
    /// # Errors
    /// [`ReadError::Budget`] if they are not covered.
    pub fn rest(&self) -> Result<u64, ReadError> {
        self.bytes.checked_sub(self.least(&[])).ok_or_else(|| self.refusal(&[]))
    }

    /// Divides what the needs leave in proportion to the weights of `claims`, as far as their floors and ceilings allow.
    /// No grant shrinks when the budget grows.
    ///
    /// # Errors
    /// [`ReadError::Budget`] if the needs and the floors are not covered.
    pub fn share<const N: usize>(&self, claims: [Claim; N]) -> Result<[Grant; N], ReadError> {
        if self.least(&claims) > self.bytes {
            return Err(self.refusal(&claims));
        }
        let all: Arc<[Claim]> = self.needs.iter().chain(&claims).copied().collect();
        // The total grows with the level, so the highest that fits is found a bit at a time.
        let mut level = Level::ZERO;
        for bit in (0..u64::BITS).rev() {
            let higher = Level(level.0 | 1 << bit);
            if total(&all, higher) <= self.bytes {
                level = higher;
            }
        }
        Ok(claims.map(|claim| Grant {
            bytes: claim.at(level),
            claim,
            budget: self.bytes,
            claims: all.clone(),
        }))
    }

    fn refusal(&self, claims: &[Claim]) -> ReadError {
        let large = self.needs.iter().chain(claims).filter(|claim| claim.least >= 1 << 20);
        let parts: Vec<_> =
            large.map(|claim| format!("{} MiB for {}", claim.least >> 20, claim.name)).collect();
        let task = match parts.len() {
            0 | 1 => self.task.clone(),
            _ => format!("{}, with {},", self.task.trim_end_matches(','), parts.join(" and ")),
        };
        ReadError::Budget { task, needed: self.least(claims), budget: self.bytes }
    }
}

impl Claim {
    /// A part that can do with nothing, and use any amount.
    pub const fn new(name: &'static str, weight: u32) -> Self {
        Self { name, weight, least: 0, most: u64::MAX }
    }

    /// The part cannot work with fewer `bytes`.
    #[must_use]
    pub const fn at_least(self, bytes: u64) -> Self {
        Self { least: bytes, ..self }
    }

    /// The part has no use for more `bytes`, unless its floor is higher.
    #[must_use]
    pub const fn at_most(self, bytes: u64) -> Self {
        Self { most: bytes, ..self }
    }

    fn at(&self, level: Level) -> u64 {
        level.0.saturating_mul(self.weight.into()).min(self.most).max(self.least)
    }
}

impl Grant {
    /// The bytes that the part may use.
    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    /// The least budget of which this part would get `bytes`, if it had no ceiling below that.
    pub fn budget_for(&self, bytes: u64) -> u64 {
        let is_in_floor = bytes <= self.claim.least;
        let level = match self.claim.weight {
            weight if weight > 0 && !is_in_floor => Level(bytes.div_ceil(weight.into())),
            _ => Level::ZERO,
        };
        total(&self.claims, level).saturating_add(bytes.saturating_sub(self.claim.at(level)))
    }

    /// Turns a refusal for memory from inside this part into one of the whole budget. Other errors stay as they are.
    pub fn restate(&self, error: ReadError) -> ReadError {
        let ReadError::Budget { task, needed, budget } = error else { return error };
        let lacking = needed.saturating_sub(budget);
        let needed = self.budget_for(self.bytes.saturating_add(lacking));
        ReadError::Budget { task, needed, budget: self.budget }
    }
}

/// The bytes that each unit of weight gets.
#[derive(Clone, Copy)]
struct Level(u64);

impl Level {
    const ZERO: Self = Self(0);
}

fn total(claims: &[Claim], level: Level) -> u64 {
    claims.iter().map(|claim| claim.at(level)).fold(0, u64::saturating_add)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn divide(bytes: u64) -> Result<[Grant; 3], ReadError> {
        Budget::new("a test", bytes).need("tables", 11).share([
            Claim::new("a cache", 2).at_least(40).at_most(90),
            Claim::new("the work", 3).at_least(7),
            Claim::new("a spare", 1),
        ])
    }

    #[test]
    fn grants_stay_inside_the_budget_and_never_shrink_as_it_grows() {
        let mut before = [0; 3];
        for bytes in 58..600 {
            let grants = divide(bytes).unwrap().map(|grant| grant.bytes());
            let unused = bytes - 11 - grants.iter().sum::<u64>();
            assert!(unused < 6, "{unused} of {bytes} are unused");
            assert!((40..=90).contains(&grants[0]) && grants[1] >= 7);
            assert!(grants.iter().zip(before).all(|(&now, before)| now >= before));
            before = grants;
        }
        assert!(matches!(divide(57), Err(ReadError::Budget { needed: 58, budget: 57, .. })));
    }

    #[test]
    fn a_refusal_from_inside_a_part_is_restated_as_the_least_budget_that_serves() {
        let [_, work, _] = divide(60).unwrap();
        for wanted in work.bytes() + 1..400 {
            let refusal = ReadError::Budget { task: "it".into(), needed: wanted, budget: work.bytes() };
            let ReadError::Budget { needed, budget: 60, .. } = work.restate(refusal) else { panic!() };
            assert!(divide(needed).unwrap()[1].bytes() >= wanted);
            assert!(divide(needed - 1).unwrap()[1].bytes() < wanted);
        }
    }

    #[test]
    fn a_refusal_names_the_total_and_its_large_parts() {
        let budget = Budget::new("a picture", 4 << 20).need("pixels", 6 << 20).need("tables", 100);
        let refusal = budget.share([Claim::new("bricks", 1).at_least(2 << 20)]).unwrap_err();
        assert_eq!(
            refusal.to_string(),
            "a picture, with 6 MiB for pixels and 2 MiB for bricks, needs 9 MiB of memory in all, and has 4 MiB"
        );
    }
}
