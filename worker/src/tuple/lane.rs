//! A buffer that one thread appends to without a lock, while another may take what is complete.
//!
//! The owner writes only past the published length and a [`Tap`] reads only before it, so they
//! never touch the same byte. The length falls, and the buffer moves, only under the lock that a
//! tap holds while it reads.
#![allow(unsafe_code)]

use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;

use crate::engine::BATCH_BYTES_MAX;

/// A lane that one large tuple has grown past this is given back.
const KEPT_BYTES_MAX: usize = 4 * BATCH_BYTES_MAX;

pub struct Lane {
    tap: Tap,
    /// The same as the one in the store.
    buffer: Buffer,
    end: Mark,
}

#[derive(Clone)]
pub struct Tap(Arc<Shared>);

/// Aligned so that lanes of different threads share no cache line.
#[repr(align(64))]
struct Shared {
    published: AtomicU64,
    store: Mutex<Store>,
}

/// Owns the buffer.
struct Store {
    buffer: Buffer,
    taken: Mark,
}

/// A leaked `Box<[u8]>`.
#[derive(Clone, Copy)]
struct Buffer(NonNull<[u8]>);

// SAFETY: it points to plain bytes on the heap, and the module's rule keeps threads apart in them.
unsafe impl Send for Buffer {}

/// A position, as bytes and as items.
#[derive(Clone, Copy, Default)]
struct Mark {
    bytes: u32,
    items: u32,
}

impl Lane {
    pub fn new() -> Self {
        let buffer = Buffer::leak(Vec::new());
        let store = Mutex::new(Store { buffer, taken: Mark::default() });
        let tap = Tap(Arc::new(Shared { published: AtomicU64::new(0), store }));
        Self { tap, buffer, end: Mark::default() }
    }

    pub fn tap(&self) -> Tap {
        self.tap.clone()
    }

    #[inline]
    pub fn items(&self) -> usize {
        self.end.items as usize
    }

    #[inline]
    pub fn bytes(&self) -> usize {
        self.end.bytes as usize
    }

    /// Appends one item. `write` is given `room` bytes and says how many it used.
    #[inline(always)]
    pub fn append(&mut self, room: usize, write: impl FnOnce(&mut [u8]) -> usize) {
        if room > self.buffer.0.len() - self.bytes() {
            self.grow(room);
        }
        // SAFETY: the range is inside the buffer, which is initialised and which only `&mut self`
        // can replace. It lies past the published length, where no tap reads.
        let spare =
            unsafe { std::slice::from_raw_parts_mut(self.buffer.start().add(self.bytes()), room) };
        let used = write(spare);
        assert!(used <= room);
        self.end = Mark { bytes: self.end.bytes + used as u32, items: self.end.items + 1 };
        self.tap.0.published.store(self.end.pack(), Ordering::Release);
    }

    /// Hands over what no tap has taken, if anything, and starts afresh.
    pub fn take<R>(&mut self, ship: impl FnOnce(&[u8], u32) -> R) -> Option<R> {
        if self.end.items == 0 {
            return None;
        }
        let mut store = self.tap.0.store.lock();
        let shipped = self.tap.take_from(&mut store, ship);
        (store.taken, self.end) = Default::default();
        self.tap.0.published.store(0, Ordering::Relaxed);
        if self.buffer.0.len() > KEPT_BYTES_MAX {
            self.buffer = Buffer::leak(Vec::new());
            *store = Store { buffer: self.buffer, taken: store.taken };
        }
        shipped
    }

    #[cold]
    fn grow(&mut self, room: usize) {
        let needed = self.bytes().checked_add(room).filter(|&bytes| bytes < 1 << 31);
        let needed = needed.expect("a lane is shipped long before it holds 2 GiB");
        let mut larger = vec![0; needed.max(self.bytes() * 2).max(256)];
        let mut store = self.tap.0.store.lock();
        // SAFETY: these bytes are inside the buffer, and only this thread writes to it.
        let used = unsafe { std::slice::from_raw_parts(self.buffer.start(), self.bytes()) };
        larger[..used.len()].copy_from_slice(used);
        self.buffer = Buffer::leak(larger);
        *store = Store { buffer: self.buffer, taken: store.taken };
    }
}

impl Tap {
    /// Hands over the complete items not yet taken, if any. `ship` runs under the lock, so that
    /// batches leave in order.
    pub fn take<R>(&self, ship: impl FnOnce(&[u8], u32) -> R) -> Option<R> {
        self.take_from(&mut self.0.store.lock(), ship)
    }

    fn take_from<R>(&self, store: &mut Store, ship: impl FnOnce(&[u8], u32) -> R) -> Option<R> {
        let end = Mark::unpack(self.0.published.load(Ordering::Acquire));
        let start = std::mem::replace(&mut store.taken, end);
        // SAFETY: the lock keeps the buffer in place and the published length from falling, so
        // `start <= end <= len`. The acquire load has made those bytes visible, and the owner
        // writes only past them.
        let bytes = unsafe {
            let first = store.buffer.start().add(start.bytes as usize);
            std::slice::from_raw_parts(first, (end.bytes - start.bytes) as usize)
        };
        (end.items > start.items).then(|| ship(bytes, end.items - start.items))
    }
}

impl Buffer {
    fn leak(bytes: Vec<u8>) -> Self {
        Self(NonNull::from(Box::leak(bytes.into_boxed_slice())))
    }

    #[inline]
    fn start(self) -> *mut u8 {
        self.0.as_ptr().cast()
    }
}

impl Drop for Store {
    fn drop(&mut self) {
        // SAFETY: the buffer came from `Box::leak`, and its lane has moved to another or is gone.
        drop(unsafe { Box::from_raw(self.buffer.0.as_ptr()) });
    }
}

impl Mark {
    #[inline]
    fn pack(self) -> u64 {
        u64::from(self.items) << 32 | u64::from(self.bytes)
    }

    fn unpack(packed: u64) -> Self {
        Self { bytes: packed as u32, items: (packed >> 32) as u32 }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::AtomicBool;

    use super::*;

    #[test]
    fn a_tap_and_the_owner_ship_every_item_once_and_in_order() {
        let (mut lane, mut expected) = (Lane::new(), Vec::new());
        let (tap, done) = (lane.tap(), AtomicBool::new(false));
        let shipped = Mutex::new((Vec::new(), 0));
        let ship = |bytes: &[u8], items| {
            let mut shipped = shipped.lock();
            shipped.0.extend_from_slice(bytes);
            shipped.1 += items;
        };
        std::thread::scope(|scope| {
            scope.spawn(|| {
                while !done.load(Ordering::Relaxed) {
                    tap.take(ship);
                }
            });
            let mut dice = fastrand::Rng::with_seed(1);
            for number in 0..50_000 {
                let size = if number % 5000 == 0 { 2 * KEPT_BYTES_MAX } else { dice.usize(1..40) };
                expected.resize(expected.len() + size, number as u8);
                lane.append(size + 3, |spare| {
                    spare.fill(number as u8);
                    size
                });
                if dice.u8(..) == 0 {
                    lane.take(ship);
                }
            }
            lane.take(ship);
            done.store(true, Ordering::Relaxed);
        });
        assert!(shipped.into_inner() == (expected, 50_000));
    }
}
