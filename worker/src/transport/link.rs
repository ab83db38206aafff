//! The way to one other worker. It outlives connections, and holds what could not yet be sent.
//!
//! The sending thread writes to the socket itself when there is room, which saves a wake-up on
//! every hop. The transport thread writes the rest.

use std::collections::VecDeque;
use std::io::{self, IoSlice};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};

use foldhash::HashMap;
use jstorm_common::cluster::TaskId;
use parking_lot::Mutex;
use tokio::net::tcp::OwnedWriteHalf;
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

use super::frame::Frame;
use crate::engine::credit::Charge;
use crate::engine::{AckRecord, Batch, Slot};
use crate::metrics::process;

pub(crate) enum Outgoing {
    Batch(TaskId, Batch, Charge),
    /// For one spout task.
    Acks(Vec<AckRecord>),
}

pub(crate) struct Link {
    pub(super) peer: Slot,
    pub(super) host: String,
    pub(super) retired: CancellationToken,
    /// The socket is full, or broken: the transport thread has to look.
    pub(super) backlog: Notify,
    up: AtomicBool,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// Acks and control tuples, which overtake data.
    urgent: VecDeque<Outgoing>,
    data: VecDeque<Outgoing>,
    /// The layout that this worker is ready for.
    layout: Option<u64>,
    session: Option<Session>,
}

/// What means nothing beyond one connection.
struct Session {
    socket: Arc<OwnedWriteHalf>,
    /// The unwritten end of a frame.
    rest: VecDeque<u8>,
    notes: VecDeque<Frame>,
    /// Charges for sent batches, oldest first.
    unpaid: HashMap<TaskId, VecDeque<Charge>>,
    peer_layout: Option<u64>,
}

impl Link {
    pub(super) fn new(peer: Slot, host: String) -> Arc<Self> {
        let (retired, backlog) = (CancellationToken::new(), Notify::new());
        Arc::new(Self {
            peer,
            host,
            retired,
            backlog,
            up: AtomicBool::new(false),
            state: Mutex::default(),
        })
    }

    pub fn is_up(&self) -> bool {
        self.up.load(Ordering::Relaxed)
    }

    pub fn send(&self, outgoing: Outgoing) {
        self.change(|state| match &outgoing {
            Outgoing::Batch(_, batch, _) if !batch.urgent => state.data.push_back(outgoing),
            _ => state.urgent.push_back(outgoing),
        });
    }

    /// Tells the peer, now and on every later connection, that this worker is ready.
    pub fn announce(&self, layout: u64) {
        self.change(|state| {
            if state.layout.replace(layout) != Some(layout) {
                state.note(Frame::Ready(layout));
            }
        });
    }

    pub fn peer_layout(&self) -> Option<u64> {
        self.state.lock().session.as_ref()?.peer_layout
    }

    pub fn report_loss(&self) {
        self.change(|state| state.note(Frame::Loss));
    }

    /// Ends the link, and gives back what it has not sent.
    pub fn retire(&self) -> Vec<Outgoing> {
        self.retired.cancel();
        let State { urgent, data, .. } = std::mem::take(&mut *self.state.lock());
        urgent.into_iter().chain(data).collect()
    }

    pub(super) fn begin_session(&self, socket: Arc<OwnedWriteHalf>) {
        self.change(|state| {
            let notes = state.layout.map(Frame::Ready).into_iter().collect();
            state.session = Some(Session {
                socket,
                rest: VecDeque::new(),
                notes,
                unpaid: HashMap::default(),
                peer_layout: None,
            });
        });
        self.up.store(true, Ordering::Relaxed);
    }

    /// Frees the credit of everything that was in flight.
    pub(super) fn end_session(&self) {
        self.up.store(false, Ordering::Relaxed);
        self.state.lock().session = None;
    }

    pub(super) fn ping(&self) {
        self.change(|state| state.note(Frame::Ping));
    }

    pub(super) fn set_peer_layout(&self, layout: u64) {
        self.state.lock().session.iter_mut().for_each(|session| session.peer_layout = Some(layout));
    }

    pub(super) fn repaid(&self, task: TaskId, amount: u64, window: Option<u64>) {
        let mut state = self.state.lock();
        let (mut funds, window) = (amount as usize, window.map(|size| size as usize));
        if let Some(charges) = state.session.as_mut().and_then(|it| it.unpaid.get_mut(&task)) {
            while charges.pop_front_if(|charge| charge.repay_from(&mut funds, window)).is_some() {}
        }
    }

    /// Sends `note` only over `socket`, since a later connection started with a clean account.
    pub(super) fn note_on(&self, socket: &Weak<OwnedWriteHalf>, note: Frame) {
        self.change(|state| {
            let current = state.session.as_ref().map(|session| Arc::as_ptr(&session.socket));
            if current == Some(socket.as_ptr()) {
                state.note(note);
            }
        });
    }

    /// Writes until nothing is left. A full socket is `WouldBlock`.
    pub(super) fn write(&self) -> io::Result<()> {
        self.state.lock().write()
    }

    fn change(&self, change: impl FnOnce(&mut State)) {
        let mut state = self.state.lock();
        change(&mut state);
        if state.write().is_err() {
            self.backlog.notify_one();
        }
    }
}

impl State {
    fn note(&mut self, frame: Frame) {
        let Some(session) = &mut self.session else { return };
        let repeats = |queued: &Frame| {
            matches!((queued, &frame), (Frame::Loss, Frame::Loss) | (_, Frame::Ping))
        };
        if !session.notes.iter().any(repeats) {
            session.notes.push_back(frame);
        }
    }

    fn write(&mut self) -> io::Result<()> {
        let Some(session) = &mut self.session else { return Ok(()) };
        loop {
            while !session.rest.is_empty() {
                let written = session.socket.try_write(session.rest.as_slices().0)?;
                session.rest.drain(..written);
            }
            let frame = match session.notes.pop_front() {
                Some(note) => note,
                None => match self.urgent.pop_front().or_else(|| self.data.pop_front()) {
                    Some(Outgoing::Acks(records)) => Frame::Acks(records),
                    Some(Outgoing::Batch(task, batch, charge)) => {
                        session.unpaid.entry(task).or_default().push_back(charge);
                        Frame::Batch(task, batch)
                    }
                    None => {
                        session.rest = VecDeque::new();
                        return Ok(());
                    }
                },
            };
            let [head, body] = frame.encode();
            process::note_sent(head.len() + body.len());
            // An error shows again when the rest is written.
            let written = session
                .socket
                .try_write_vectored(&[IoSlice::new(&head), IoSlice::new(&body)])
                .unwrap_or(0);
            session.rest.extend(&head[written.min(head.len())..]);
            session.rest.extend(&body[written.saturating_sub(head.len())..]);
        }
    }
}
