//! Bounds the elements of a whole message. The `thrift` crate bounds only each container.

use thrift::protocol::{
    TFieldIdentifier, TInputProtocol, TListIdentifier, TMapIdentifier, TMessageIdentifier,
    TSetIdentifier, TStructIdentifier,
};
use thrift::{ProtocolErrorKind, Result, new_protocol_error};

/// An element can be one byte on the wire and hundreds in memory.
const ELEMENTS_MAX: usize = 1 << 20;

pub struct Budgeted<P> {
    pub inner: P,
    elements_left: usize,
}

impl<P> Budgeted<P> {
    pub fn new(inner: P) -> Self {
        Self { inner, elements_left: ELEMENTS_MAX }
    }

    fn spend(&mut self, elements: i32) -> Result<()> {
        let left = self.elements_left.checked_sub(elements as usize).ok_or_else(|| {
            let cause = format!("its lists and maps hold over {ELEMENTS_MAX} elements; send fewer");
            new_protocol_error(ProtocolErrorKind::SizeLimit, cause)
        })?;
        self.elements_left = left;
        Ok(())
    }
}

macro_rules! pass_on {
    ($($method:ident -> $value:ty,)*) => {$(
        fn $method(&mut self) -> Result<$value> {
            self.inner.$method()
        }
    )*};
}

macro_rules! charge {
    ($($method:ident -> $header:ty,)*) => {$(
        fn $method(&mut self) -> Result<$header> {
            let header = self.inner.$method()?;
            self.spend(header.size).map(|()| header)
        }
    )*};
}

impl<P: TInputProtocol> TInputProtocol for Budgeted<P> {
    charge! {
        read_list_begin -> TListIdentifier,
        read_set_begin -> TSetIdentifier,
        read_map_begin -> TMapIdentifier,
    }

    pass_on! {
        read_message_begin -> TMessageIdentifier,
        read_message_end -> (),
        read_struct_begin -> Option<TStructIdentifier>,
        read_struct_end -> (),
        read_field_begin -> TFieldIdentifier,
        read_field_end -> (),
        read_list_end -> (),
        read_set_end -> (),
        read_map_end -> (),
        read_bool -> bool,
        read_byte -> u8,
        read_i8 -> i8,
        read_i16 -> i16,
        read_i32 -> i32,
        read_i64 -> i64,
        read_double -> f64,
        read_uuid -> uuid::Uuid,
        read_bytes -> Vec<u8>,
        read_string -> String,
        skip_binary -> (),
    }
}
