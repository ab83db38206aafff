//! The framed transport: a four-byte length, then that many bytes.

use std::io;

use tokio::io::{AsyncRead, AsyncReadExt};

pub const LENGTH_BYTES: usize = 4;

/// Memory beyond this follows the bytes that arrive, not the length a peer claims.
const PREALLOCATED_BYTES_MAX: usize = 8 << 10;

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
    let mut payload = Vec::new();
    while payload.len() < length {
        make_room(&mut payload, length);
        read_more(stream, &mut payload, length).await?;
    }
    Ok(payload)
}

/// Doubles a full buffer, up to the frame's length.
pub fn make_room(payload: &mut Vec<u8>, length: usize) {
    if payload.len() == payload.capacity() {
        let more = payload.len().max(PREALLOCATED_BYTES_MAX);
        payload.reserve_exact(more.min(length - payload.len()));
    }
}

pub async fn read_more(
    stream: &mut (impl AsyncRead + Unpin),
    payload: &mut Vec<u8>,
    length: usize,
) -> io::Result<()> {
    match stream.take((length - payload.len()) as u64).read_buf(payload).await? {
        0 => Err(io::ErrorKind::UnexpectedEof.into()),
        _ => Ok(()),
    }
}
