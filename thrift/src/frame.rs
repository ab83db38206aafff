//! The framed transport: a four-byte length, then that many bytes.

use std::io;

use tokio::io::{AsyncRead, AsyncReadExt};

pub const LENGTH_BYTES: usize = 4;

/// Memory beyond this follows the bytes that arrive, not the length a peer claims.
const PREALLOCATED_BYTES_MAX: usize = 64 << 10;

pub fn build(write: impl FnOnce(&mut Vec<u8>)) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(256);
    bytes.extend([0; LENGTH_BYTES]);
    write(&mut bytes);
    let length = payload_bytes(&bytes) as u32;
    bytes[..LENGTH_BYTES].copy_from_slice(&length.to_be_bytes());
    bytes
}

pub fn payload_bytes(frame: &[u8]) -> usize {
    frame.len() - LENGTH_BYTES
}

pub async fn read_length(stream: &mut (impl AsyncRead + Unpin)) -> io::Result<usize> {
    Ok(stream.read_u32().await? as usize)
}

pub async fn read_payload(
    stream: &mut (impl AsyncRead + Unpin),
    length: usize,
) -> io::Result<Vec<u8>> {
    let mut payload = Vec::with_capacity(length.min(PREALLOCATED_BYTES_MAX));
    if stream.take(length as u64).read_to_end(&mut payload).await? < length {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    Ok(payload)
}
