//! The two generated structs that JStorm stores inside Java streams.

use jstorm_thrift::codec;
use jstorm_thrift::types::{StormTopology, TopologyTaskHbInfo};

use super::classes::{Class, STORM_TOPOLOGY, TOPOLOGY_TASK_HB_INFO};
use super::{Error, FromJava, Java, Result, ToJava};

fn compact_bytes<'a>(class: &Class, java: &'a Java) -> Result<&'a [u8]> {
    match java {
        Java::Thrift(found, bytes) if found.name == class.name => Ok(bytes),
        other => Err(other.is_not(class.simple_name())),
    }
}

pub(super) fn describe(java: &Java) -> Option<String> {
    let topology = StormTopology::from_java(java).map(|topology| format!("{topology:?}"));
    topology.or_else(|_| TopologyTaskHbInfo::from_java(java).map(|beats| format!("{beats:?}"))).ok()
}

macro_rules! thrift_structs {
    ($($rust:ty => $class:ident),*) => {$(
        impl ToJava for $rust {
            fn to_java(&self) -> Java {
                Java::Thrift(&$class, codec::to_compact(self).into())
            }
        }

        impl FromJava for $rust {
            fn from_java(java: &Java) -> Result<$rust> {
                codec::from_compact(compact_bytes(&$class, java)?).map_err(|cause| {
                    Error::Mismatch(format!("a damaged {}: {cause}", $class.simple_name()))
                })
            }
        }
    )*};
}

thrift_structs!(StormTopology => STORM_TOPOLOGY, TopologyTaskHbInfo => TOPOLOGY_TASK_HB_INFO);
