//! A client's connection: one call at a time, each with a deadline.

use std::io;
use std::time::Duration;

use tokio::io::{AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio::time::timeout;

use crate::detour::{CARRIER, Carrier};
use crate::{Call, Error, FRAME_BYTES_DEFAULT, Result, frame};

#[derive(Clone, Copy, Debug)]
pub struct ClientOptions {
    pub frame_bytes_max: usize,
    pub connect_timeout: Duration,
    pub call_timeout: Duration,
}

impl Default for ClientOptions {
    fn default() -> Self {
        Self {
            frame_bytes_max: FRAME_BYTES_DEFAULT,
            connect_timeout: Duration::from_secs(10),
            // A stock nimbus may take five minutes over a submit.
            call_timeout: Duration::from_secs(330),
        }
    }
}

/// After a failed or cancelled call, the next one dials again. No call is repeated.
#[derive(Debug)]
pub struct Connection {
    pub address: String,
    pub options: ClientOptions,
    /// Taken for the length of a call, so that a late reply is never read as the next one.
    stream: Option<BufReader<TcpStream>>,
}

impl Connection {
    pub async fn open(address: &str, options: ClientOptions) -> Result<Self> {
        let mut connection = Self { address: address.to_owned(), options, stream: None };
        if CARRIER.get().is_none() {
            connection.stream = Some(connection.dial().await?);
        }
        Ok(connection)
    }

    pub async fn exchange(&mut self, request: Vec<u8>) -> Result<Vec<u8>> {
        self.check_size(frame::payload_bytes(&request))?;
        if let Some(carrier) = CARRIER.get() {
            return self.exchange_by(*carrier, request).await;
        }
        let mut stream = match self.stream.take().filter(is_open) {
            Some(stream) => stream,
            None => self.dial().await?,
        };
        let exchange = async {
            stream.write_all(&request).await.map_err(|cause| self.lost(cause))?;
            let length = frame::read_length(&mut stream).await.map_err(|cause| self.lost(cause))?;
            self.check_size(length)?;
            frame::read_payload(&mut stream, length).await.map_err(|cause| self.lost(cause))
        };
        let reply = timeout(self.options.call_timeout, exchange)
            .await
            .map_err(|late| self.lost(late.into()))??;
        self.stream = Some(stream);
        Ok(reply)
    }

    async fn exchange_by(&self, carrier: Carrier, request: Vec<u8>) -> Result<Vec<u8>> {
        let call = Call::parse(request[frame::LENGTH_BYTES..].to_vec())?;
        let reply = timeout(self.options.call_timeout, carrier(self.address.clone(), call)).await;
        let reply = reply.unwrap_or_else(|late| Err(late.into()));
        Ok(reply.map_err(|cause| self.lost(cause))?.split_off(frame::LENGTH_BYTES))
    }

    async fn dial(&self) -> Result<BufReader<TcpStream>> {
        let dial = async {
            let stream =
                timeout(self.options.connect_timeout, TcpStream::connect(&self.address)).await??;
            stream.set_nodelay(true)?;
            Ok(BufReader::new(stream))
        };
        dial.await.map_err(|cause| self.lost(cause))
    }

    fn check_size(&self, bytes: usize) -> Result<()> {
        let limit = self.options.frame_bytes_max;
        if bytes > limit { Err(Error::TooLarge { bytes, limit }) } else { Ok(()) }
    }

    fn lost(&self, cause: io::Error) -> Error {
        let cause = match cause.kind() {
            kind @ io::ErrorKind::UnexpectedEof => io::Error::new(kind, "it closed the connection"),
            _ => cause,
        };
        Error::Transport { address: self.address.clone(), cause }
    }
}

/// A server sends nothing between calls, so anything to read means that it has hung up.
fn is_open(stream: &BufReader<TcpStream>) -> bool {
    stream
        .get_ref()
        .try_read(&mut [0])
        .is_err_and(|error| error.kind() == io::ErrorKind::WouldBlock)
}
