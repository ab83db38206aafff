//! What must hold for any input to each parser that we wrote. The fuzzer and the seeded tests in
//! `tests/access/` run these same checks.

mod meter;
mod seeds;

use std::task::{Context, Poll, Waker};

use jstorm_common::cluster::{
    Assignment, AssignmentBackup, GrayUpgrade, StormBase, SupervisorInfo, TaskError, Tasks,
};
use jstorm_common::conf::{self, Conf, Document};
use jstorm_common::java_serial::{self, FromJava, Java};
use jstorm_common::local::{LocalAssignment, WorkerHeartbeat};
use jstorm_thrift::types::{StormTopology, TopologyTaskHbInfo};
use jstorm_thrift::{
    Call, Drpc, DrpcInvocations, DrpcInvocationsService, DrpcService, Nimbus, NimbusService,
    Service,
};
use jstorm_worker::fuzzing;

/// Room for a map of one entry, which is a few bytes as input and a whole tree node in memory.
const HEAP_PER_BYTE_MAX: usize = 256;

pub struct Parser {
    pub name: &'static str,
    /// Valid inputs, to damage.
    pub seeds: fn() -> Vec<Vec<u8>>,
    /// Tells whether the input was accepted.
    read: fn(&[u8]) -> bool,
    /// The heap that even a short input may take: buffers, and what references may expand to.
    allowance: usize,
}

pub static PARSERS: [Parser; 5] = [
    Parser { name: "java", seeds: seeds::java, read: java, allowance: 64 << 20 },
    Parser { name: "yaml", seeds: seeds::yaml, read: yaml, allowance: 256 << 20 },
    Parser { name: "thrift", seeds: seeds::thrift, read: thrift, allowance: 32 << 10 },
    Parser { name: "worker", seeds: seeds::worker, read: fuzzing::frame, allowance: 32 << 10 },
    Parser {
        name: "multilang",
        seeds: seeds::multilang,
        read: fuzzing::child_output,
        allowance: 512 << 10,
    },
];

impl Parser {
    /// Panics if the parser does, or takes more memory than the input's size explains.
    pub fn check(&self, bytes: &[u8]) -> bool {
        let (accepted, peak) = meter::peak_of(|| (self.read)(bytes));
        let peak_max = self.allowance + HEAP_PER_BYTE_MAX * bytes.len();
        assert!(peak <= peak_max, "{} bytes of input took {peak} of memory", bytes.len());
        accepted
    }
}

fn java(bytes: &[u8]) -> bool {
    fn is<T: FromJava>(tree: &Java) -> bool {
        T::from_java(tree).is_ok()
    }
    let Ok(tree) = java_serial::from_bytes::<Java>(bytes) else { return false };
    // As `zktool read` prints it.
    drop(tree.to_string());
    let stored_types = [
        is::<Conf>,
        is::<Assignment>,
        is::<AssignmentBackup>,
        is::<StormBase>,
        is::<SupervisorInfo>,
        is::<Tasks>,
        is::<TaskError>,
        is::<GrayUpgrade>,
        is::<LocalAssignment>,
        is::<WorkerHeartbeat>,
        is::<StormTopology>,
        is::<TopologyTaskHbInfo>,
    ];
    stored_types.map(|is| is(&tree)).contains(&true)
}

fn yaml(bytes: &[u8]) -> bool {
    let text = String::from_utf8_lossy(bytes);
    drop(conf::unmask_text(&conf::mask_text(&text), &text));
    let Ok(document) = Document::parse(bytes, "storm.yaml") else { return false };
    drop((document.conf.masked().to_json(), document.conf.to_yaml()));
    true
}

fn thrift(bytes: &[u8]) -> bool {
    /// Has no methods, which dispatch finds out only once it has read a call's arguments.
    struct Hollow;
    impl Nimbus for Hollow {}
    impl Drpc for Hollow {}
    impl DrpcInvocations for Hollow {}

    let services: [&dyn Service; 3] =
        [&NimbusService(Hollow), &DrpcService(Hollow), &DrpcInvocationsService(Hollow)];
    let was_read = |service: &dyn Service| {
        let Ok(call) = Call::parse(bytes.to_vec()) else { return false };
        let name = call.name().to_owned();
        let mut context = Context::from_waker(Waker::noop());
        let Poll::Ready(reply) = service.dispatch(call).as_mut().poll(&mut context) else {
            panic!("the call got no reply");
        };
        assert_eq!(Call::parse(reply[4..].to_vec()).unwrap().name(), name);
        String::from_utf8_lossy(&reply).contains("has no method")
    };
    services.into_iter().all(was_read)
}
