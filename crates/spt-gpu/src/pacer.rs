//! Keeping dispatches short, since a driver resets a GPU that does not answer: Intel's on Linux after 640 ms.

use std::time::Duration;

/// How long a dispatch should take.
const AIM: Duration = Duration::from_millis(30);
/// The work of a dispatch before any has been timed. The slowest GPUs take a fifth of a second over it.
const FIRST_WORK: f64 = (1 << 26) as f64;
/// A small dispatch says little about a large one, so the work grows by at most this factor at a time.
const MOST_GROWTH: f64 = 16.0;

/// How much work one dispatch may have, learnt from how long earlier ones took. Work is counted in samples.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Pacer {
    allowed: f64,
}

/// How long a dispatch took.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Timing {
    pub work: f64,
    pub elapsed: Duration,
}

impl Pacer {
    /// A device that has no clock is never held back, since it could not be let go again.
    pub fn new(has_clock: bool) -> Self {
        Self { allowed: if has_clock { FIRST_WORK } else { f64::INFINITY } }
    }

    pub fn allowed(&self) -> f64 {
        self.allowed
    }

    pub fn observe(&mut self, Timing { work, elapsed }: Timing) {
        let in_time = work * AIM.div_duration_f64(elapsed);
        self.allowed = match elapsed > AIM {
            true => in_time,
            // A small dispatch cannot fill the device and makes it seem slow, so one that is in time lowers nothing.
            false => in_time.min(MOST_GROWTH * work).max(self.allowed),
        };
    }

    /// Allows less for a while, because the next samples may each cost far more than the last did.
    pub fn doubt(&mut self) {
        self.allowed = (self.allowed / 8.0).max(self.allowed.min(FIRST_WORK));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How long each of eight dispatches takes on a device that does so much work a second.
    fn paced(pacer: &mut Pacer, rate: f64) -> [f64; 8] {
        [(); 8].map(|()| {
            let work = pacer.allowed();
            pacer.observe(Timing { work, elapsed: Duration::from_secs_f64(work / rate) });
            work / rate
        })
    }

    #[test]
    fn dispatches_settle_at_the_aim_on_slow_and_fast_devices() {
        for rate in [3e8, 5e9, 2e12] {
            let seconds = paced(&mut Pacer::new(true), rate);
            assert!(seconds.iter().all(|&time| time < 0.25), "{seconds:?}");
            assert!(seconds[3..].iter().all(|time| (time - 0.03).abs() < 1e-3), "{seconds:?}");
        }
    }

    #[test]
    fn a_scene_that_turns_fifty_times_as_costly_stays_inside_the_watchdog() {
        let mut pacer = Pacer::new(true);
        paced(&mut pacer, 1e11);
        pacer.doubt();
        let seconds = paced(&mut pacer, 2e9);
        assert!(seconds[0] < 0.25 && seconds[1] < 0.031, "{seconds:?}");
    }
}
