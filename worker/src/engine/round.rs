//! Counts one round of calls to a spout, and says when it is over.

use super::backoff::Polled;

pub struct Round {
    pub polled: Polled,
    opened_max: u64,
    hits_max: u32,
    patience: u32,
    misses: u32,
}

impl Round {
    /// Takes the trees opened so far, and the limits of an `Event::Emit`.
    pub fn new(opened: u64, roots: usize, hits: u32, patience: u32) -> Self {
        let opened_max = opened + roots as u64;
        Self { polled: Polled::default(), opened_max, hits_max: hits, patience, misses: 0 }
    }

    /// Notes a call, and tells whether the limits allow another.
    #[inline]
    pub fn goes_on(&mut self, emitted: bool, opened: u64) -> bool {
        let polled = &mut self.polled;
        if emitted {
            polled.hits += 1;
            self.misses = 0;
        } else {
            polled.misses_before_hit += u32::from(polled.hits == 0);
            self.misses += 1;
            polled.ran_dry = self.misses > self.patience;
        }
        !polled.ran_dry && polled.hits < self.hits_max && opened < self.opened_max
    }
}
