//! Single structs as bytes: compact inside Java streams, binary in blob metadata.

use thrift::TConfiguration;
pub use thrift::protocol::TSerializable;
use thrift::protocol::{
    TBinaryInputProtocol, TBinaryOutputProtocol, TCompactInputProtocol, TCompactOutputProtocol,
    TOutputProtocol,
};

use crate::Result;
use crate::budget::Budgeted;

pub fn to_compact(value: &impl TSerializable) -> Vec<u8> {
    let mut bytes = Vec::new();
    written(value.write_to_out_protocol(&mut TCompactOutputProtocol::new(&mut bytes)));
    bytes
}

pub fn from_compact<T: TSerializable>(bytes: &[u8]) -> Result<T> {
    let input = TCompactInputProtocol::with_config(bytes, limits(bytes, None));
    Ok(T::read_from_in_protocol(&mut Budgeted::new(input))?)
}

pub fn to_binary(value: &impl TSerializable) -> Vec<u8> {
    let mut bytes = Vec::new();
    append(&mut bytes, |output| value.write_to_out_protocol(output));
    bytes
}

pub fn from_binary<T: TSerializable>(bytes: &[u8]) -> Result<T> {
    Ok(T::read_from_in_protocol(&mut reader(bytes))?)
}

/// Lenient about the message header, as stock is.
pub(crate) fn reader(bytes: &[u8]) -> Budgeted<TBinaryInputProtocol<&[u8]>> {
    Budgeted::new(TBinaryInputProtocol::with_config(bytes, false, limits(bytes, Some(bytes.len()))))
}

pub(crate) fn append(
    bytes: &mut Vec<u8>,
    write: impl FnOnce(&mut dyn TOutputProtocol) -> thrift::Result<()>,
) {
    written(write(&mut TBinaryOutputProtocol::new(bytes, true)));
}

fn written(result: thrift::Result<()>) {
    result.expect("writing to memory cannot fail");
}

/// Nothing inside `bytes` may claim to be longer than they are.
fn limits(bytes: &[u8], message_bytes: Option<usize>) -> TConfiguration {
    TConfiguration::builder()
        .max_frame_size(None)
        .max_message_size(message_bytes)
        .max_string_size(Some(bytes.len()))
        .max_container_size(Some(bytes.len()))
        .build()
        .expect("only a frame limit can conflict")
}
