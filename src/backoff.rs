//! Pauses that grow from one failure to the next.

use std::time::Duration;

#[derive(Clone, Copy, Debug)]
pub struct Backoff {
    pub first: Duration,
    pub longest: Duration,
}

impl Backoff {
    /// The pause after a failure that this many have come before. It doubles each time.
    pub fn pause(self, earlier_failures: u32) -> Duration {
        self.first.saturating_mul(2_u32.saturating_pow(earlier_failures)).min(self.longest)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pauses_double_and_stay_at_the_longest() {
        let backoff = Backoff { first: Duration::from_secs(1), longest: Duration::from_secs(10) };
        assert_eq!([0, 1, 3, 4, u32::MAX].map(|failures| backoff.pause(failures).as_secs()), [1, 2, 8, 10, 10]);
    }
}
