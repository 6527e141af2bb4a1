//! State that reads on `&self` keep from one call to the next.

use std::sync::{Mutex, TryLockError};

/// A buffer or decoder that is worth keeping between reads, but that no read waits for.
///
/// A caller that finds it in use gets a new one, which is dropped afterwards. So it is safe across rayon work.
#[derive(Debug, Default)]
pub struct Reusable<T>(Mutex<T>);

impl<T: Default> Reusable<T> {
    /// Lends `work` the value as the last caller left it, or else a default one.
    pub fn with<R>(&self, work: impl FnOnce(&mut T) -> R) -> R {
        self.try_with(|kept| match kept {
            Some(kept) => work(kept),
            None => work(&mut T::default()),
        })
    }

    /// Lends `work` the value, or `None` if it is in use. This is for a value that is too large to have twice.
    pub fn try_with<R>(&self, work: impl FnOnce(Option<&mut T>) -> R) -> R {
        match self.0.try_lock() {
            Ok(mut kept) => work(Some(&mut kept)),
            Err(TryLockError::WouldBlock) => work(None),
            Err(TryLockError::Poisoned(poisoned)) => {
                // A panic may have left it half changed.
                let mut kept = poisoned.into_inner();
                *kept = T::default();
                self.0.clear_poison();
                work(Some(&mut kept))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_is_kept_and_a_second_caller_gets_its_own() {
        let value = Reusable::<u32>::default();
        value.with(|kept| {
            *kept = 7;
            value.with(|other| assert_eq!(std::mem::replace(other, 9), 0));
        });
        assert_eq!(value.with(|kept| *kept), 7);
    }

    #[test]
    fn what_a_panic_left_is_not_used() {
        let value = Reusable::<u32>::default();
        let half_change = |kept: &mut u32| {
            *kept = 7;
            panic!("in the work")
        };
        assert!(std::panic::catch_unwind(|| value.with(half_change)).is_err());
        assert_eq!(value.with(|kept| std::mem::replace(kept, 8)), 0);
        assert_eq!(value.with(|kept| *kept), 8);
    }
}
