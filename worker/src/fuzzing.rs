//! The fuzzer's way in to the parsers that are private to this crate. Each function panics if a
//! rule is broken, and tells whether the input was accepted.

use crate::engine::Payload;
use crate::multilang::frames::{Frames, READ_BYTES};
use crate::multilang::message::Message;
use crate::transport::frame::Frame;
use crate::tuple::{Records, Value};

/// Reads what follows a frame's length, down to the values of its tuples.
pub fn frame(bytes: &[u8]) -> bool {
    let Ok(frame) = Frame::decode(bytes) else { return false };
    let mut accepted = true;
    if let Frame::Batch(_, batch) = &frame
        && let Payload::Bytes(records) = &batch.payload
    {
        accepted = Records::new(records).all(|record| {
            let read = record.and_then(|record| Ok((record.anchor(), record.values()?)));
            read.map(|(_, values)| Value::List(values).to_string()).is_ok()
        });
    }
    assert!(bytes.starts_with(&frame.encode().concat()[4..]), "it is written differently");
    accepted
}

/// Reads what a multilang child has printed.
pub fn child_output(output: &[u8]) -> bool {
    let whole = messages(output, READ_BYTES);
    assert_eq!(messages(output, 1 + output.len() % 7), whole, "the pipe's cuts matter");
    whole.is_some_and(|messages| !messages.is_empty())
}

fn messages(output: &[u8], piece_bytes: usize) -> Option<Vec<String>> {
    let (mut frames, mut found) = (Frames::default(), Vec::new());
    for mut piece in output.chunks(piece_bytes) {
        frames.fill(&mut piece).ok()?;
        while let Some(frame) = frames.next().ok()? {
            let message = Message::parse(frame).inspect_err(|fault| {
                assert!(!fault.to_string().contains(char::is_control), "{fault:?}");
            });
            let message = message.ok()?;
            let parts = (message.input_id(), message.anchors(), message.text(), message.level());
            found.push(format!("{parts:?} {:?}", message.tuple));
        }
    }
    Some(found)
}
