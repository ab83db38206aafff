//! Uploads and downloads: where they may write, and when they expire.

use std::fs;

use jstorm_common::cluster::blob_key;
use jstorm_common::nimbus_client;
use jstorm_testkit::{Cluster, wait_until};

use crate::rig::{Rig, assert_refused, two_steps};

#[test]
fn uploads_stay_in_the_inbox_and_do_not_linger() {
    let builder = Cluster::builder()
        .conf("nimbus.file.copy.expiration.secs", 8)
        .conf("nimbus.thrift.max_buffer_size", 100_000);
    let rig = Rig::without_workers(
        builder
            .conf("nimbus.cleanup.inbox.freq.secs", 1)
            .conf("nimbus.inbox.jar.expiration.secs", 8),
        1,
        1,
    );
    let empty = rig.footprint();
    let jar_of = |location: &str| {
        format!("{location}/stormjar-{}.jar", location.rsplit('/').next().unwrap())
    };

    let precious = rig.cluster.sandbox().write("precious/a.jar", "mine");
    let folder = precious.strip_suffix("/a.jar").unwrap();
    let location = call!(rig, begin_file_upload()).unwrap();
    for path in [
        precious.clone(),
        format!("{location}/lib/../../../../../precious/a.jar"),
        format!("{location}/../x"),
    ] {
        assert_refused(call!(rig, begin_lib_upload(&path)), "not a location");
        assert_refused(call!(rig, begin_file_download(&path)), "not a location");
        assert_refused(call!(rig, upload_chunk(&path, b"theirs")), "no transfer");
    }
    assert_refused(
        call!(rig, submit_topology("t", Some(folder), "{}", &two_steps(1))),
        "not a location",
    );
    assert_refused(call!(rig, begin_create_blob("../../x", None)), "cannot name a blob");
    assert_eq!(fs::read_to_string(&precious).unwrap(), "mine");

    let half = call!(rig, begin_file_upload()).unwrap();
    call!(rig, upload_chunk(&jar_of(&half), b"half a jar")).unwrap();
    assert_refused(
        call!(rig, submit_topology("t", Some(&half), "{}", &two_steps(1))),
        "was not finished",
    );

    let jar: Vec<u8> = (0..1_000_003u32).map(|index| (index % 251) as u8).collect();
    let libs = [("a.jar".to_owned(), precious.into())];
    let upload =
        || rig.run(nimbus_client::upload(&mut rig.leader(), &jar[..], &libs, |_| {})).unwrap();
    let location = upload();
    let id = call!(
        rig,
        submit_topology("t", Some(&location), r#"{"topology.lib.name": ["a.jar"]}"#, &two_steps(1))
    )
    .unwrap();
    assert!(rig.blob(0, &blob_key::jar(&id)).unwrap() == jar);
    assert_eq!(rig.blob(0, &blob_key::lib(&id, "a.jar")).unwrap(), b"mine");
    assert_refused(call!(rig, delete_blob(&blob_key::jar(&id))), "belongs to a running topology");

    // One upload is finished and never submitted; the others are abandoned half way.
    upload();
    let download = call!(rig, begin_blob_download(&blob_key::jar(&id))).unwrap().session;
    let session = call!(rig, begin_create_blob("abandoned", None)).unwrap();
    call!(rig, upload_blob_chunk(&session, b"half a blob")).unwrap();
    rig.kill("t", 0);
    wait_until("everything to expire", || rig.footprint() == empty);
    assert_refused(call!(rig, finish_blob_upload(&session)), "nimbus.file.copy.expiration.secs");
    assert_refused(call!(rig, download_blob_chunk(&download)), "no transfer");
}
