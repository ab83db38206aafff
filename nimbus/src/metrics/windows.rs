//! Time in periods, of which the running one and the last full one are kept.

/// Stock's windows, in seconds.
pub const WINDOWS: [i32; 4] = [60, 600, 7200, 86400];

/// Which period of one of stock's windows holds `age_ms`.
pub fn period(window: usize, age_ms: i64) -> i64 {
    age_ms / (i64::from(WINDOWS[window]) * 1000)
}

#[derive(Debug, Default)]
pub struct Window<T> {
    period: i64,
    open: T,
    closed: T,
}

impl<T: Default> Window<T> {
    /// What gathers the values of `period`.
    pub fn open(&mut self, period: i64) -> &mut T {
        if period > self.period {
            let ended = std::mem::take(&mut self.open);
            self.closed = if period == self.period + 1 { ended } else { T::default() };
            self.period = period;
        }
        &mut self.open
    }

    /// As in stock: the last full period, or what there is so far while the first one runs.
    pub fn shown(&self, period: i64) -> Option<&T> {
        self.of((period - 1).max(0))
    }

    /// The last full period and the running one.
    pub fn recent(&self, period: i64) -> impl Iterator<Item = &T> {
        [period - 1, period].into_iter().filter_map(|period| self.of(period))
    }

    pub fn both(&self) -> [&T; 2] {
        [&self.closed, &self.open]
    }

    fn of(&self, period: i64) -> Option<&T> {
        match period - self.period {
            0 => Some(&self.open),
            -1 => Some(&self.closed),
            _ => None,
        }
    }
}
