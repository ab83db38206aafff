//! What this worker owes a peer for the batches that one task has taken.

use std::sync::{Arc, Weak};

use jstorm_common::cluster::TaskId;
use parking_lot::Mutex;
use tokio::net::tcp::OwnedWriteHalf;

use super::frame::Frame;
use super::link::Link;
use crate::engine::credit::{Advice, Creditor};
use crate::engine::window::Window;

pub(super) struct Debt {
    link: Arc<Link>,
    socket: Weak<OwnedWriteHalf>,
    task: TaskId,
    account: Mutex<Account>,
}

struct Account {
    owed: usize,
    window: Window,
    /// The window as the peer knows it.
    told: usize,
}

impl Debt {
    pub fn new(
        link: Arc<Link>,
        socket: &Arc<OwnedWriteHalf>,
        task: TaskId,
        window: Window,
    ) -> Arc<Self> {
        let account = Mutex::new(Account { owed: 0, window, told: window.size() });
        Arc::new(Self { link, socket: Arc::downgrade(socket), task, account })
    }

    pub fn pay(&self) {
        // Held while the note is queued, so that windows arrive in order.
        let mut account = self.account.lock();
        if account.owed > 0 {
            account.told = account.window.size();
            let (amount, window) = (std::mem::take(&mut account.owed) as u64, account.told as u64);
            let note = Frame::Credit { task: self.task, amount, window: Some(window) };
            self.link.note_on(&self.socket, note);
        }
    }
}

impl Creditor for Debt {
    fn window(&self) -> usize {
        self.account.lock().window.size()
    }

    fn repay(&self, amount: usize, advice: Advice) {
        let mut account = self.account.lock();
        account.owed += amount;
        if let Advice::Pace(pace) = advice {
            account.window.adapt(amount, pace);
        }
        // Less than half the peer's window, which is where it stops waiting.
        let due = account.owed >= account.told.min(account.window.size()) / 4;
        drop(account);
        if due {
            self.pay();
        }
    }
}
