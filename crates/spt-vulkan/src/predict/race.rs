//! Finding out whether an unbuilt input plays faster through the live encoder, by timing both ways.

use std::time::Duration;

/// The steps that are timed each way, after one that is not, since it compiles shaders or is a key frame.
const LAPS: usize = 4;

/// How a step reaches the device.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Route {
    /// As bricks that the host has made.
    Whole,
    /// As packets.
    Encoded,
}

#[derive(Debug, Default)]
pub(super) struct Race {
    /// How long each step took to load, by route.
    laps: [Vec<Duration>; 2],
    pub winner: Option<Route>,
}

impl Race {
    /// The route of the next step.
    pub fn route(&self) -> Route {
        self.winner.unwrap_or(if self.laps[0].len() > LAPS { Route::Encoded } else { Route::Whole })
    }

    /// Takes how long that step took.
    pub fn record(&mut self, took: Duration) {
        self.laps[self.route() as usize].push(took);
        let [Some(whole), Some(encoded)] =
            self.laps.each_ref().map(|laps| laps.iter().skip(1).min().copied())
        else {
            return;
        };
        if self.laps[1].len() > LAPS || encoded > 2 * whole {
            self.winner = Some(if encoded < whole { Route::Encoded } else { Route::Whole });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The winner, and the steps that it took to find, if the first step of each route is very slow.
    fn run(millis: [u64; 2]) -> (Route, usize) {
        let (mut race, mut seen) = (Race::default(), [false; 2]);
        for steps in 1.. {
            let route = race.route() as usize;
            let is_warm = std::mem::replace(&mut seen[route], true);
            race.record(Duration::from_millis(if is_warm { millis[route] } else { 1000 }));
            if let Some(winner) = race.winner {
                assert_eq!(race.route(), winner);
                return (winner, steps);
            }
        }
        unreachable!()
    }

    #[test]
    fn the_faster_route_wins_and_a_hopeless_one_is_soon_given_up() {
        assert_eq!(run([10, 9]), (Route::Encoded, 10));
        assert_eq!(run([10, 11]), (Route::Whole, 10));
        assert_eq!(run([10, 30]), (Route::Whole, 7));
    }
}
