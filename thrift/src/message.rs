//! Calls and replies: a header, then one struct of arguments or of the outcome.
//! The binary protocol has no marks for the start of a struct or the end of a field or container.

use thrift::protocol::{
    TFieldIdentifier, TInputProtocol, TMessageIdentifier, TMessageType, TOutputProtocol, TType,
};
use thrift::{ApplicationError, ApplicationErrorKind};

use crate::wire::{Field, Wire};
use crate::{Error, Exception, Result, codec, frame};

/// The exceptions that a call declares. The first is field 1 of its reply.
pub type Throws = &'static [Exception];

/// A received call whose arguments are still encoded.
pub struct Call {
    pub(crate) name: String,
    sequence: i32,
    frame: Vec<u8>,
    arguments_at: usize,
}

impl Call {
    /// Reads the header of what follows a frame's length.
    pub fn parse(frame: Vec<u8>) -> Result<Self> {
        let mut input = codec::reader(&frame);
        let header = input.read_message_begin()?;
        let arguments_at = frame.len() - input.inner.transport.len();
        Ok(Self { name: header.name, sequence: header.sequence_number, frame, arguments_at })
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// The call as it came, in a frame of its own.
    pub(crate) fn to_frame(&self) -> Vec<u8> {
        frame::build(|bytes| bytes.extend(&self.frame))
    }

    /// The reply that fails this call with an application exception.
    pub fn refuse(&self, error: &Error) -> Vec<u8> {
        self.fail(&[], error)
    }

    /// Consumes the encoded arguments, so that a large chunk is not held twice while it is handled.
    pub(crate) fn read_arguments(&mut self, read: &mut ReadField) -> Result<()> {
        let frame = std::mem::take(&mut self.frame);
        Ok(read_fields(&mut codec::reader(&frame[self.arguments_at..]), read)?)
    }

    pub(crate) fn require<T: Field>(&self, argument: &str, value: Option<T::Value>) -> Result<T> {
        T::from_wire(value)
            .ok_or_else(|| Error::Failed(format!("{} needs a value for {argument}", self.name)))
    }

    pub(crate) fn reply<T: Field>(&self, throws: Throws, outcome: Result<T>) -> Vec<u8> {
        match outcome {
            Ok(value) => self
                .encode(TMessageType::Reply, &|output| T::write_field(0, value.borrowed(), output)),
            Err(error) => self.fail(throws, &error),
        }
    }

    fn fail(&self, throws: Throws, error: &Error) -> Vec<u8> {
        if let Some(index) = throws.iter().position(|exception| error.is(*exception)) {
            return self.encode(TMessageType::Reply, &|output| {
                output.write_field_begin(&TFieldIdentifier::new(
                    "e",
                    TType::Struct,
                    index as i16 + 1,
                ))?;
                String::write_field(1, &error.to_string(), output)?;
                output.write_field_stop()
            });
        }
        let kind = match error {
            Error::UnknownMethod(_) => ApplicationErrorKind::UnknownMethod,
            Error::Protocol(_) | Error::TooLarge { .. } => ApplicationErrorKind::ProtocolError,
            _ => ApplicationErrorKind::InternalError,
        };
        self.encode(TMessageType::Exception, &|output| {
            String::write_field(1, &error.to_string(), output)?;
            i32::write_field(2, kind as i32, output)
        })
    }

    fn encode(&self, kind: TMessageType, fields: &WriteFields) -> Vec<u8> {
        encode(&self.name, kind, self.sequence, fields)
    }
}

pub type WriteFields<'a> = dyn Fn(&mut dyn TOutputProtocol) -> thrift::Result<()> + 'a;
/// Reads the field with this id and type, or returns false to have it skipped.
pub type ReadField<'a> =
    dyn FnMut(i16, TType, &mut dyn TInputProtocol) -> thrift::Result<bool> + 'a;

/// A whole frame, its length included.
pub fn encode(name: &str, kind: TMessageType, sequence: i32, fields: &WriteFields) -> Vec<u8> {
    frame::build(|bytes| {
        codec::append(bytes, |output| {
            output.write_message_begin(&TMessageIdentifier::new(name, kind, sequence))?;
            fields(output)?;
            output.write_field_stop()
        });
    })
}

pub fn read_into<T: Wire>(
    slot: &mut Option<T>,
    kind: TType,
    input: &mut dyn TInputProtocol,
) -> thrift::Result<bool> {
    if kind == T::TYPE {
        *slot = Some(T::read(input)?);
    }
    Ok(kind == T::TYPE)
}

pub fn decode_reply<T: Field>(frame: &[u8], name: &str, throws: Throws) -> Result<T> {
    let mut value = None;
    read_outcome(frame, name, throws, &mut |_, kind, input| read_into(&mut value, kind, input))?;
    T::from_wire(value).ok_or_else(|| Error::Failed(format!("{name} returned no result")))
}

fn read_outcome(
    frame: &[u8],
    name: &str,
    throws: Throws,
    read_success: &mut ReadField,
) -> Result<()> {
    let mut input = codec::reader(frame);
    let header = input.read_message_begin()?;
    if header.message_type == TMessageType::Exception {
        let ApplicationError { kind, message } =
            thrift::Error::read_application_error_from_in_protocol(&mut input)?;
        return Err(match kind {
            ApplicationErrorKind::UnknownMethod => Error::UnknownMethod(name.to_owned()),
            _ => Error::Failed(message),
        });
    }
    if header.name != name {
        return Err(Error::Protocol(format!("the reply to {name} is for {}", header.name)));
    }
    let mut thrown = None;
    read_fields(&mut input, &mut |id, kind, input| {
        if id == 0 {
            return read_success(id, kind, input);
        }
        let Some((exception, _)) =
            throws.iter().zip(1..).find(|(_, at)| *at == id && kind == TType::Struct)
        else {
            return Ok(false);
        };
        let mut message = None::<String>;
        read_fields(input, &mut |id, kind, input| {
            Ok(id == 1 && read_into(&mut message, kind, input)?)
        })?;
        thrown = Some(exception.with(message.unwrap_or_else(|| format!("{exception:?}"))));
        Ok(true)
    })?;
    thrown.map_or(Ok(()), Err)
}

fn read_fields(input: &mut dyn TInputProtocol, read: &mut ReadField) -> thrift::Result<()> {
    loop {
        let field = input.read_field_begin()?;
        if field.field_type == TType::Stop {
            return Ok(());
        }
        if !read(field.id.unwrap_or_default(), field.field_type, input)? {
            input.skip(field.field_type)?;
        }
    }
}
