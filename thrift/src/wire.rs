//! How the types of arguments and results are read and written.

use std::collections::{BTreeMap, BTreeSet};

use thrift::Result;
use thrift::protocol::{
    TFieldIdentifier, TInputProtocol, TListIdentifier, TMapIdentifier, TOutputProtocol,
    TSerializable, TSetIdentifier, TType,
};

use crate::types::*;

pub trait Wire: Sized + 'static {
    const TYPE: TType;
    /// What a client passes: `&str` for a `String`, and so on.
    type Ref<'a>: Copy;

    fn by_ref(&self) -> Self::Ref<'_>;
    fn read(input: &mut dyn TInputProtocol) -> Result<Self>;
    fn write(value: Self::Ref<'_>, output: &mut dyn TOutputProtocol) -> Result<()>;
}

/// An argument or a result. Java leaves out a null one, which only an `Option` accepts.
pub trait Field: Sized {
    type Value: Wire;
    type Ref<'a>: Copy;

    fn from_wire(value: Option<Self::Value>) -> Option<Self>;
    fn to_wire<'a>(field: Self::Ref<'a>) -> Option<<Self::Value as Wire>::Ref<'a>>;
    fn borrowed(&self) -> Self::Ref<'_>;

    fn write_field(id: i16, field: Self::Ref<'_>, output: &mut dyn TOutputProtocol) -> Result<()> {
        let Some(value) = Self::to_wire(field) else { return Ok(()) };
        output.write_field_begin(&TFieldIdentifier::new::<_, String, _>(
            None,
            Self::Value::TYPE,
            id,
        ))?;
        Self::Value::write(value, output)?;
        output.write_field_end()
    }
}

impl<T: Wire> Field for T {
    type Value = T;
    type Ref<'a> = <T as Wire>::Ref<'a>;

    fn from_wire(value: Option<T>) -> Option<T> {
        value
    }
    fn to_wire<'a>(field: Self::Ref<'a>) -> Option<<T as Wire>::Ref<'a>> {
        Some(field)
    }
    fn borrowed(&self) -> Self::Ref<'_> {
        self.by_ref()
    }
}

impl<T: Wire> Field for Option<T> {
    type Value = T;
    type Ref<'a> = Option<<T as Wire>::Ref<'a>>;

    fn from_wire(value: Option<T>) -> Option<Self> {
        Some(value)
    }
    fn to_wire<'a>(field: Self::Ref<'a>) -> Option<<T as Wire>::Ref<'a>> {
        field
    }
    fn borrowed(&self) -> Self::Ref<'_> {
        self.as_ref().map(T::by_ref)
    }
}

/// The result of a void call. Whatever a newer server returns in its place is skipped.
impl Field for () {
    type Value = NullStruct;
    type Ref<'a> = ();

    fn from_wire(_: Option<NullStruct>) -> Option<()> {
        Some(())
    }
    fn to_wire<'a>((): Self::Ref<'a>) -> Option<<NullStruct as Wire>::Ref<'a>> {
        None
    }
    fn borrowed(&self) {}
}

macro_rules! scalars {
    ($($owned:ty, $borrowed:ty, $kind:ident, $by_ref:expr, $read:ident, $write:ident;)*) => {$(
        impl Wire for $owned {
            const TYPE: TType = TType::$kind;
            type Ref<'a> = $borrowed;

            fn by_ref(&self) -> <Self as Wire>::Ref<'_> {
                $by_ref(self)
            }
            fn read(input: &mut dyn TInputProtocol) -> Result<Self> {
                input.$read()
            }
            fn write(value: <Self as Wire>::Ref<'_>, output: &mut dyn TOutputProtocol) -> Result<()> {
                output.$write(value)
            }
        }
    )*};
}

scalars! {
    i32, i32, I32, i32::clone, read_i32, write_i32;
    i64, i64, I64, i64::clone, read_i64, write_i64;
    String, &'a str, String, String::as_str, read_string, write_string;
    Vec<u8>, &'a [u8], String, Vec::as_slice, read_bytes, write_bytes;
}

macro_rules! structs {
    ($($name:ty),* $(,)?) => {$(
        impl Wire for $name {
            const TYPE: TType = TType::Struct;
            type Ref<'a> = &'a Self;

            fn by_ref(&self) -> &Self {
                self
            }
            fn read(input: &mut dyn TInputProtocol) -> Result<Self> {
                Self::read_from_in_protocol(input)
            }
            fn write(value: &Self, output: &mut dyn TOutputProtocol) -> Result<()> {
                value.write_to_out_protocol(output)
            }
        }
    )*};
}

structs! {
    BeginDownloadResult, ClusterSummary, DRPCRequest, KillOptions, ListBlobsResult, MetricInfo, MonitorOptions,
    NullStruct, ReadableBlobMeta, RebalanceOptions, SettableBlobMeta, StormTopology, SubmitOptions,
    SupervisorWorkers, TopologyInfo, TopologyMetric, TopologyTaskHbInfo, WorkerReport,
}

impl<T: Wire> Wire for Vec<T> {
    const TYPE: TType = TType::List;
    type Ref<'a> = &'a [T];

    fn by_ref(&self) -> &[T] {
        self
    }
    fn read(input: &mut dyn TInputProtocol) -> Result<Self> {
        (0..input.read_list_begin()?.size).map(|_| T::read(input)).collect()
    }
    fn write(items: &[T], output: &mut dyn TOutputProtocol) -> Result<()> {
        output.write_list_begin(&TListIdentifier::new(T::TYPE, items.len() as i32))?;
        items.iter().try_for_each(|item| T::write(item.by_ref(), output))
    }
}

impl<T: Wire + Ord> Wire for BTreeSet<T> {
    const TYPE: TType = TType::Set;
    type Ref<'a> = &'a Self;

    fn by_ref(&self) -> &Self {
        self
    }
    fn read(input: &mut dyn TInputProtocol) -> Result<Self> {
        (0..input.read_set_begin()?.size).map(|_| T::read(input)).collect()
    }
    fn write(items: &Self, output: &mut dyn TOutputProtocol) -> Result<()> {
        output.write_set_begin(&TSetIdentifier::new(T::TYPE, items.len() as i32))?;
        items.iter().try_for_each(|item| T::write(item.by_ref(), output))
    }
}

impl<K: Wire + Ord, V: Wire> Wire for BTreeMap<K, V> {
    const TYPE: TType = TType::Map;
    type Ref<'a> = &'a Self;

    fn by_ref(&self) -> &Self {
        self
    }
    fn read(input: &mut dyn TInputProtocol) -> Result<Self> {
        (0..input.read_map_begin()?.size).map(|_| Ok((K::read(input)?, V::read(input)?))).collect()
    }
    fn write(entries: &Self, output: &mut dyn TOutputProtocol) -> Result<()> {
        output.write_map_begin(&TMapIdentifier::new(K::TYPE, V::TYPE, entries.len() as i32))?;
        entries.iter().try_for_each(|(key, value)| {
            K::write(key.by_ref(), output)?;
            V::write(value.by_ref(), output)
        })
    }
}
