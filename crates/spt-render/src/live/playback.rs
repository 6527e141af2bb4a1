//! Which step to ask for next.

use super::request::Request;
use std::time::{Duration, Instant};

/// What gives way when steps cannot be had in time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pace {
    /// Time keeps its rate. Steps are coarse or are left out when they cannot be had in time.
    Steady,
    /// Each step is finished before the next is asked for.
    InFull,
}

/// The clock of a player.
#[derive(Clone, Debug)]
pub struct Playback {
    /// The step that is asked for.
    pub step: usize,
    /// What gives way.
    pub pace: Pace,
    /// The rate. Time stands still unless it is above 0.
    pub steps_a_second: f64,
    /// If it is playing, when the step was due.
    since: Option<Instant>,
}

impl Playback {
    /// Paused at `step`.
    pub fn new(step: usize) -> Self {
        Self { step, pace: Pace::Steady, steps_a_second: 10.0, since: None }
    }

    /// Whether time is running.
    pub fn is_playing(&self) -> bool {
        self.since.is_some()
    }

    /// Plays or pauses.
    pub fn toggle(&mut self, now: Instant) {
        self.since = self.since.xor(Some(now));
    }

    /// Makes `request` ask for its step at its pace, in a volume of so many `steps`.
    pub fn apply_to(&self, request: &mut Request, steps: usize) {
        /// The part of a step's time that is for reading. The rest is for rays.
        const READING: f64 = 0.7;
        request.step = self.step;
        if self.is_playing() {
            request.playing = Some(0..steps);
            request.time_budget = Duration::try_from_secs_f64(READING / self.steps_a_second)
                .ok()
                .filter(|_| self.pace == Pace::Steady);
        }
    }

    /// Moves on, round and round `steps`. `finished` is the step of the picture, if that is finished.
    /// Returns how long it is until the next is due.
    pub fn advance(&mut self, now: Instant, steps: usize, finished: Option<usize>) -> Option<Duration> {
        let since = self.since.as_mut()?;
        let interval = Duration::try_from_secs_f64(1.0 / self.steps_a_second).ok()?;
        let steps = steps.max(1);
        let due = now.duration_since(*since).div_duration_f64(interval) as u32;
        match self.pace {
            Pace::Steady => {
                self.step = (self.step + due as usize) % steps;
                *since += interval * due;
            }
            Pace::InFull if due > 0 && finished == Some(self.step) => {
                self.step = (self.step + 1) % steps;
                *since = now;
            }
            // The picture's arrival wakes the window.
            Pace::InFull if due > 0 => return None,
            Pace::InFull => {}
        }
        Some((*since + interval).duration_since(now))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The steps at these milliseconds, if pictures are finished only at the last.
    fn played(pace: Pace, times: [u64; 3]) -> [usize; 3] {
        let start = Instant::now();
        let mut playback = Playback { pace, ..Playback::new(0) };
        playback.toggle(start);
        times.map(|time| {
            playback.advance(
                start + Duration::from_millis(time),
                8,
                (time == times[2]).then_some(playback.step),
            );
            playback.step
        })
    }

    #[test]
    fn a_steady_pace_keeps_time_and_the_other_keeps_every_step() {
        assert_eq!(played(Pace::Steady, [50, 350, 950]), [0, 3, 1]);
        assert_eq!(played(Pace::InFull, [50, 350, 950]), [0, 0, 1]);
    }
}
