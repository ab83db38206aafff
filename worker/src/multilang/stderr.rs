//! Copies a child's standard error to the log, and keeps its end to explain a death.

use std::collections::VecDeque;
use std::io::{self, BufRead, BufReader, PipeReader, Read};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Duration;

use parking_lot::Mutex;

/// Longer lines are logged in pieces.
const LINE_BYTES_MAX: u64 = 8 << 10;
const TAIL_BYTES_MAX: usize = 2 << 10;
/// A process that has left the child's group may hold the pipe open for ever.
const LAST_WORDS_WAIT: Duration = Duration::from_secs(1);

pub struct Stderr {
    tail: Arc<Mutex<VecDeque<u8>>>,
    /// Hangs up at the end of the pipe.
    open: mpsc::Receiver<()>,
}

impl Stderr {
    pub fn copy_to_log(pipe: PipeReader, label: &str) -> io::Result<Self> {
        let (still_open, open) = mpsc::channel();
        let stderr = Self { tail: Arc::default(), open };
        let (tail, label) = (stderr.tail.clone(), label.to_owned());
        thread::Builder::new().name("shell-stderr".into()).spawn(move || {
            let _still_open = still_open;
            let (mut pipe, mut line) = (BufReader::new(pipe), Vec::new());
            while let Ok(1..) = pipe.by_ref().take(LINE_BYTES_MAX).read_until(b'\n', &mut line) {
                log::info!(target: "shell", "{label}: {}", String::from_utf8_lossy(line.trim_ascii_end()));
                let mut tail = tail.lock();
                tail.extend(line.drain(..));
                let excess = tail.len().saturating_sub(TAIL_BYTES_MAX);
                tail.drain(..excess);
            }
        })?;
        Ok(stderr)
    }

    /// Call once the child is dead.
    pub fn last_words(&self) -> String {
        let _ = self.open.recv_timeout(LAST_WORDS_WAIT);
        String::from_utf8_lossy(self.tail.lock().make_contiguous().trim_ascii()).into_owned()
    }
}
