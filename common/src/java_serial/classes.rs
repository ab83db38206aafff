//! Every class that a stream may hold, with the descriptor we write for it.
//!
//! Fields are in stream order: primitives by name, then objects by name. Misspelt names are
//! JStorm's, and part of the format.

/// How a class lays out its data, and so which [`Java`](super::Java) value it reads as.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Shape {
    Fields,
    Boxed,
    Enum,
    List,
    Set,
    /// Like a set, after a comparator.
    SortedSet,
    Map,
    SortedMap,
    /// A generated struct. It declares fields, but writes only compact Thrift as block data.
    Thrift,
    Date,
    BigInteger,
    Bytes,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Class {
    pub(super) name: &'static str,
    pub(super) uid: i64,
    pub(super) shape: Shape,
    /// Names with their JVM type signatures.
    pub(super) fields: &'static [(&'static str, &'static str)],
    pub(super) parent: Option<&'static Class>,
}

impl Class {
    pub fn simple_name(&self) -> &'static str {
        self.name.rsplit(['.', '$']).next().unwrap_or(self.name)
    }

    pub(super) fn find(name: &str) -> Option<&'static Class> {
        WRITTEN.iter().copied().chain(READ_ONLY).find(|class| class.name == name)
    }
}

macro_rules! classes {
    ($($id:ident: $shape:ident $name:literal, $uid:literal $(, extends $parent:ident)?
        { $($field:literal: $signature:expr),* })*) => {
        $(pub static $id: Class = Class {
            name: $name,
            uid: $uid,
            shape: Shape::$shape,
            fields: &[$(($field, $signature)),*],
            parent: classes!(@parent $($parent)?),
        };)*
        static WRITTEN: &[&Class] = &[$(&$id),*];
    };
    (@parent) => { None };
    (@parent $parent:ident) => { Some(&$parent) };
}

const TEXT: &str = "Ljava/lang/String;";
const BOXED_INT: &str = "Ljava/lang/Integer;";
const MAP: &str = "Ljava/util/Map;";
const SET: &str = "Ljava/util/Set;";
const STATUS: &str = "Lcom/alibaba/jstorm/cluster/StormStatus;";

classes! {
    NUMBER: Fields "java.lang.Number", -8742448824652078965 {}
    BOOLEAN: Boxed "java.lang.Boolean", -3665804199014368530 { "value": "Z" }
    INTEGER: Boxed "java.lang.Integer", 1360826667806852920, extends NUMBER { "value": "I" }
    LONG: Boxed "java.lang.Long", 4290774380558885855, extends NUMBER { "value": "J" }
    DOUBLE: Boxed "java.lang.Double", -9172774392245257468, extends NUMBER { "value": "D" }
    ENUM: Enum "java.lang.Enum", 0 {}
    ARRAY_LIST: List "java.util.ArrayList", 8683452581122892189 { "size": "I" }
    HASH_SET: Set "java.util.HashSet", -5024744406713321676 {}
    HASH_MAP: Map "java.util.HashMap", 362498820763181265 { "loadFactor": "F", "threshold": "I" }
    TREE_MAP: SortedMap "java.util.TreeMap", 919286545866124006 {
        "comparator": "Ljava/util/Comparator;"
    }

    ASSIGNMENT: Fields "com.alibaba.jstorm.schedule.Assignment", 6087667851333314069 {
        "timeStamp": "J", "masterCodeDir": TEXT, "nodeHost": MAP, "taskStartTimeSecs": MAP,
        "type": "Lcom/alibaba/jstorm/schedule/Assignment$AssignmentType;", "workers": SET
    }
    ASSIGNMENT_TYPE: Enum "com.alibaba.jstorm.schedule.Assignment$AssignmentType", 0,
        extends ENUM {}
    ASSIGNMENT_BAK: Fields "com.alibaba.jstorm.schedule.AssignmentBak", 7633746649144483965 {
        "assignment": "Lcom/alibaba/jstorm/schedule/Assignment;", "componentTasks": MAP
    }
    WORKER_SLOT: Fields "backtype.storm.scheduler.WorkerSlot", -4451854497340313268 {
        "port": "I", "nodeId": TEXT
    }
    RESOURCE_WORKER_SLOT: Fields "com.alibaba.jstorm.schedule.default_assign.ResourceWorkerSlot",
        9138386287559932411, extends WORKER_SLOT {
        "cpu": "I", "memSize": "J", "hostname": TEXT, "jvm": TEXT, "tasks": SET
    }
    STORM_BASE: Fields "com.alibaba.jstorm.cluster.StormBase", -3013095336395395213 {
        "enableMonitor": "Z", "lanchTimeSecs": "I", "group": TEXT, "status": STATUS,
        "stormName": TEXT
    }
    STORM_STATUS: Fields "com.alibaba.jstorm.cluster.StormStatus", -2276901070967900100 {
        "delaySecs": "I", "killTimeSecs": "I", "oldStatus": STATUS,
        "type": "Lcom/alibaba/jstorm/daemon/nimbus/StatusType;"
    }
    STATUS_TYPE: Enum "com.alibaba.jstorm.daemon.nimbus.StatusType", 0, extends ENUM {}
    SUPERVISOR_INFO: Fields "com.alibaba.jstorm.daemon.supervisor.SupervisorInfo",
        -8384417078907518922 {
        "buildTs": TEXT, "errorMessage": TEXT, "hostName": TEXT, "port": BOXED_INT,
        "supervisorConf": MAP, "supervisorId": TEXT, "timeSecs": BOXED_INT,
        "uptimeSecs": BOXED_INT, "version": TEXT, "workerPorts": SET
    }
    TASK_INFO: Fields "com.alibaba.jstorm.task.TaskInfo", 5625165079055837777 {
        "componentId": TEXT, "componentType": TEXT
    }
    TASK_ERROR: Fields "com.alibaba.jstorm.task.error.TaskError", 5028789764629555542 {
        "code": "I", "durationSecs": "I", "timSecs": "I", "error": TEXT, "level": TEXT
    }
    GRAY_UPGRADE_CONFIG: Fields "com.alibaba.jstorm.task.upgrade.GrayUpgradeConfig", 1 {
        "completeTime": "J", "continueUpgrade": "Z", "rollback": "Z", "upgradeExpireTime": "J",
        "workerNum": "I", "component": TEXT, "workers": SET
    }
    LOCAL_ASSIGNMENT: Fields "com.alibaba.jstorm.daemon.worker.LocalAssignment",
        4054639727225043554 {
        "cpu": "I", "mem": "J", "timeStamp": "J", "jvm": TEXT, "taskIds": SET,
        "topologyId": TEXT, "topologyName": TEXT
    }
    WORKER_HEARTBEAT: Fields "com.alibaba.jstorm.daemon.worker.WorkerHeartbeat",
        -914166726205534892 {
        "timeSecs": "I", "port": BOXED_INT, "taskIds": SET, "topologyId": TEXT
    }

    // These two declare no UID. Java computes one from the class file; ours are the released jar's.
    STORM_TOPOLOGY: Thrift "backtype.storm.generated.StormTopology", -2544495108867997039 {
        "bolts": MAP, "spouts": MAP, "state_spouts": MAP
    }
    TOPOLOGY_TASK_HB_INFO: Thrift "backtype.storm.generated.TopologyTaskHbInfo",
        2406964642286980112 {
        "__isset_bitfield": "B", "topologyMasterId": "I", "taskHbs": MAP, "topologyId": TEXT
    }
}

const fn read_only(shape: Shape, name: &'static str) -> Class {
    Class { name, uid: 0, shape, fields: &[], parent: None }
}

/// What stock's YAML and JSON parsers put into a conf, and the relatives of our collections.
static READ_ONLY: &[Class] = &[
    read_only(Shape::Boxed, "java.lang.Byte"),
    read_only(Shape::Boxed, "java.lang.Short"),
    read_only(Shape::Boxed, "java.lang.Float"),
    read_only(Shape::BigInteger, "java.math.BigInteger"),
    read_only(Shape::Date, "java.util.Date"),
    read_only(Shape::Bytes, "[B"),
    read_only(Shape::List, "java.util.LinkedList"),
    read_only(Shape::List, "org.json.simple.JSONArray"),
    read_only(Shape::List, "shade.storm.org.json.simple.JSONArray"),
    read_only(Shape::Set, "java.util.LinkedHashSet"),
    read_only(Shape::SortedSet, "java.util.TreeSet"),
    read_only(Shape::Map, "java.util.LinkedHashMap"),
    read_only(Shape::Map, "org.json.simple.JSONObject"),
    read_only(Shape::Map, "shade.storm.org.json.simple.JSONObject"),
];
