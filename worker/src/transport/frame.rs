//! The frames that two workers exchange after the handshake. See `docs/worker-protocol.md`.

use bytes::{Buf, BufMut, TryGetError};
use jstorm_common::cluster::TaskId;
use tokio_util::codec::LengthDelimitedCodec;

use crate::engine::{AckRecord, BATCH_BYTES_MAX, Batch, Payload, TUPLE_BYTES_MAX};

/// A lane may be just short of full when the largest tuple is added to it.
const FRAME_BYTES_MAX: usize = TUPLE_BYTES_MAX + 2 * BATCH_BYTES_MAX;

const DATA: u8 = 1;
const URGENT_DATA: u8 = 2;
const ACKS: u8 = 3;
const CREDIT: u8 = 4;
const READY: u8 = 5;
const LOSS: u8 = 6;
const PING: u8 = 7;

pub enum Frame {
    Batch(TaskId, Batch),
    Acks(Vec<AckRecord>),
    Credit {
        task: TaskId,
        amount: u64,
        /// What the task's queue may hold from now on. Without it, the most.
        window: Option<u64>,
    },
    /// The sender's bolts are prepared for this layout.
    Ready(u64),
    /// The sender has lost tuples, or a peer.
    Loss,
    Ping,
}

#[derive(Debug, thiserror::Error)]
pub enum FrameError {
    #[error("a frame ends too early")]
    Short(#[from] TryGetError),
    #[error("a frame is of the unknown kind {0}")]
    Unknown(u8),
}

pub fn codec() -> LengthDelimitedCodec {
    LengthDelimitedCodec::builder().little_endian().max_frame_length(FRAME_BYTES_MAX).new_codec()
}

impl Frame {
    /// The frame's bytes in two parts, so that a batch is written without being copied.
    pub fn encode(self) -> [Vec<u8>; 2] {
        let mut head = Vec::with_capacity(32);
        let mut body = Vec::new();
        head.put_u32_le(0);
        match self {
            Self::Batch(task, batch) => {
                head.put_u8(if batch.urgent { URGENT_DATA } else { DATA });
                head.put_i32_le(task);
                head.put_i32_le(batch.source);
                head.put_u32_le(batch.count);
                head.put_i64_le(batch.sent_ms);
                let Payload::Bytes(bytes) = batch.payload else {
                    unreachable!("the router keeps heap batches local")
                };
                body = bytes;
            }
            Self::Acks(records) => {
                head.put_u8(ACKS);
                body.reserve(records.len() * size_of::<AckRecord>());
                for record in records {
                    body.put_u64_le(record.root);
                    body.put_u64_le(record.edges);
                }
            }
            Self::Credit { task, amount, window } => {
                head.put_u8(CREDIT);
                head.put_i32_le(task);
                head.put_u64_le(amount);
                window.inspect(|&size| head.put_u64_le(size));
            }
            Self::Ready(layout) => {
                head.put_u8(READY);
                head.put_u64_le(layout);
            }
            Self::Loss => head.put_u8(LOSS),
            Self::Ping => head.put_u8(PING),
        }
        let length = (head.len() - 4 + body.len()) as u32;
        head[..4].copy_from_slice(&length.to_le_bytes());
        [head, body]
    }

    /// Reads what follows a frame's length.
    pub fn decode(mut bytes: &[u8]) -> Result<Self, FrameError> {
        Ok(match bytes.try_get_u8()? {
            kind @ (DATA | URGENT_DATA) => {
                let (task, source) = (bytes.try_get_i32_le()?, bytes.try_get_i32_le()?);
                let (count, sent_ms) = (bytes.try_get_u32_le()?, bytes.try_get_i64_le()?);
                // Copied, or a small batch in a slow queue would pin the whole read buffer.
                let payload = Payload::Bytes(bytes.to_vec());
                Self::Batch(
                    task,
                    Batch { source, count, sent_ms, urgent: kind == URGENT_DATA, payload },
                )
            }
            ACKS => {
                let mut records = Vec::with_capacity(bytes.len() / size_of::<AckRecord>());
                while bytes.has_remaining() {
                    records.push(AckRecord {
                        root: bytes.try_get_u64_le()?,
                        edges: bytes.try_get_u64_le()?,
                    });
                }
                Self::Acks(records)
            }
            CREDIT => Self::Credit {
                task: bytes.try_get_i32_le()?,
                amount: bytes.try_get_u64_le()?,
                window: bytes.try_get_u64_le().ok(),
            },
            READY => Self::Ready(bytes.try_get_u64_le()?),
            LOSS => Self::Loss,
            PING => Self::Ping,
            kind => return Err(FrameError::Unknown(kind)),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_bytes_are_refused_or_read_as_the_frame_that_writes_them() {
        let mut dice = fastrand::Rng::with_seed(1);
        let mut read = 0;
        for _ in 0..20_000 {
            let mut bytes: Vec<u8> = (0..dice.usize(1..40)).map(|_| dice.u8(..)).collect();
            bytes[0] %= 9;
            if let Ok(frame) = Frame::decode(&bytes) {
                assert!(bytes.starts_with(&frame.encode().concat()[4..]), "{bytes:?}");
                read += 1;
            }
        }
        assert!(read > 5_000);
    }
}
