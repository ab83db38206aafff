//! A jar that was compiled against an older JStorm, on the oldest JDK at hand.

use jstorm_testkit::{Jdk, maven};

use crate::api::Scenarios;
use crate::differential::{LIBRARIES, MODEL};
use crate::run::{Run, our_cluster};

#[test]
fn a_jar_compiled_against_2_1_1_does_the_same() {
    let old_api = maven::fetch_alone(&[
        "com.alibaba.jstorm:jstorm-core:2.1.1",
        "com.esotericsoftware.kryo:kryo:2.21",
        "com.googlecode.json-simple:json-simple:1.1",
        "org.apache.thrift:libthrift:0.9.2",
        "org.clojure:clojure:1.6.0",
        "org.slf4j:log4j-over-slf4j:1.6.6",
        "org.slf4j:slf4j-api:1.7.5",
    ]);
    let jar = Scenarios::compile(&old_api);
    let cluster = our_cluster().jdk(Jdk::oldest()).start();
    Run::start(&cluster, &jar, "model-1", MODEL, &["topology.workers=1"]).finish();
    Run::start(&cluster, &jar, "libraries-1", LIBRARIES, &["topology.workers=1"]).finish();
}
