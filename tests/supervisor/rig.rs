//! A real supervisor whose workers are shell scripts. The test plays nimbus.

use std::collections::HashMap;
use std::fs;
use std::io::{Cursor, Write};
use std::sync::{Arc, Mutex};

use jstorm_common::cluster::*;
use jstorm_common::conf::Conf;
use jstorm_common::java_serial;
use jstorm_common::launch::{PROGRAM_KEY, RUNTIME_KEY};
use jstorm_common::local::LocalDir;
use jstorm_supervisor::{ProcessLauncher, Supervisor, SupervisorOptions};
use jstorm_testkit::{Sandbox, files_under, is_running, wait_for};
use jstorm_thrift::types::{BeginDownloadResult, ReadableBlobMeta, StormTopology};
use jstorm_thrift::{Exception, FRAME_BYTES_DEFAULT, Nimbus, NimbusService, Server};
use tokio::runtime::Runtime;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

pub const ID: &str = "my-name-1-2";
/// Stays until it is ended, or the test's process is gone.
pub const IDLE: &str = "while kill -0 $PPID; do sleep 1 & wait $!; done";

#[derive(Default)]
pub struct Blobs {
    stored: HashMap<String, (Vec<u8>, i64)>,
    sessions: Vec<Vec<u8>>,
    /// The key of each download.
    pub downloads: Vec<String>,
    /// Downloads end a byte short.
    pub truncating: bool,
}

struct BlobServer(Arc<Mutex<Blobs>>);

impl Nimbus for BlobServer {
    async fn get_blob_meta(&self, key: String) -> jstorm_thrift::Result<ReadableBlobMeta> {
        let blobs = self.0.lock().unwrap();
        let (_, version) = blobs.stored.get(&key).ok_or(Exception::KeyNotFound.with(&key))?;
        Ok(ReadableBlobMeta::new(Default::default(), *version))
    }

    async fn begin_blob_download(&self, key: String) -> jstorm_thrift::Result<BeginDownloadResult> {
        let mut blobs = self.0.lock().unwrap();
        let (bytes, version) = blobs.stored[&key].clone();
        let begun =
            BeginDownloadResult::new(version, blobs.sessions.len().to_string(), bytes.len() as i64);
        let sent = bytes[usize::from(blobs.truncating)..].to_vec();
        blobs.sessions.push(sent);
        blobs.downloads.push(key);
        Ok(begun)
    }

    async fn download_blob_chunk(&self, session: String) -> jstorm_thrift::Result<Vec<u8>> {
        let rest = &mut self.0.lock().unwrap().sessions[session.parse::<usize>().unwrap()];
        Ok(rest.drain(..rest.len().min(200)).collect())
    }
}

pub struct Rig {
    pub conf: Conf,
    /// The test's own session.
    pub cluster: ClusterState,
    pub memory: MemoryStore,
    pub blobs: Arc<Mutex<Blobs>>,
    pub local: LocalDir,
    pub supervisor_id: String,
    pub supervisor_session: i64,
    running: Option<(CancellationToken, JoinHandle<anyhow::Result<()>>)>,
    holder: String,
    dead_port: u16,
    runtime: Runtime,
    pub sandbox: Sandbox,
}

impl Rig {
    pub fn start() -> Rig {
        Rig::start_with(|_| Conf::new())
    }

    pub fn start_with(extra: impl FnOnce(&Sandbox) -> Conf) -> Rig {
        let (sandbox, runtime, memory) =
            (Sandbox::new(), Runtime::new().unwrap(), MemoryStore::new());
        let _within = runtime.enter();
        let blobs = Arc::new(Mutex::default());
        let server =
            Server::bind(([127, 0, 0, 1], 0).into(), FRAME_BYTES_DEFAULT, |_| true).unwrap();
        let holder = server.local_addr().unwrap().to_string();
        let service = Arc::new(NimbusService(BlobServer(Arc::clone(&blobs))));
        runtime.spawn(server.serve(service, CancellationToken::new()));
        let local = LocalDir::new(sandbox.dir("local dir"));
        // With timers this slow, only watches and the kernel can drive the supervisor.
        let conf = Conf::defaults()
            .with("storm.local.dir", local.root())
            .with("jstorm.log.dir", sandbox.dir("logs").as_path())
            .with("supervisor.slots.ports", vec![1, 2, 3])
            .with("supervisor.monitor.frequency.secs", 3600)
            .with("supervisor.heartbeat.frequency.secs", 3600)
            .overlaid(&extra(&sandbox));
        let cluster = ClusterState::in_memory(&memory);
        let mut rig = Rig {
            conf,
            cluster,
            memory,
            blobs,
            local,
            supervisor_id: String::new(),
            supervisor_session: 0,
            running: None,
            holder,
            dead_port: sandbox.port(),
            runtime,
            sandbox,
        };
        rig.start_supervisor(false);
        rig
    }

    pub fn start_supervisor(&mut self, stop_workers: bool) {
        let _within = self.runtime.enter();
        let cluster = ClusterState::in_memory(&self.memory);
        // Another test's fork can share the directory's lock until it executes its program.
        let supervisor =
            wait_for("the supervisor to start", || self.try_start(&cluster, stop_workers).ok());
        self.supervisor_id = self.local.supervisor_id().unwrap().unwrap();
        self.supervisor_session = cluster.store().session_id();
        let shutdown = CancellationToken::new();
        self.running = Some((shutdown.clone(), self.runtime.spawn(supervisor.run(shutdown))));
    }

    pub fn try_start(
        &self,
        cluster: &ClusterState,
        stop_workers: bool,
    ) -> anyhow::Result<Supervisor> {
        let launcher = Arc::new(ProcessLauncher::new("unused"));
        let options = SupervisorOptions { stop_workers, ..SupervisorOptions::default() };
        self.runtime.block_on(Supervisor::start(
            self.conf.clone(),
            cluster.clone(),
            launcher,
            options,
        ))
    }

    pub fn stop_supervisor(&mut self) {
        self.running.as_ref().unwrap().0.cancel();
        self.supervisor_outcome().unwrap();
    }

    pub fn supervisor_outcome(&mut self) -> anyhow::Result<()> {
        let (_, task) = self.running.take().unwrap();
        wait_for("the supervisor to stop", || task.is_finished().then_some(()));
        self.runtime.block_on(task).unwrap()
    }

    pub fn run<T>(&self, call: impl Future<Output = Result<T>>) -> T {
        self.runtime.block_on(call).unwrap()
    }

    /// Stores a topology whose worker notes its pid under `edition` and its port, then runs `body`.
    /// In both scripts, `$NOTES` is a folder of the test's.
    pub fn store_script(&self, edition: &str, prelude: &str, body: &str) {
        let script = format!(
            "#!/bin/sh\nNOTES='{}'\n{prelude}\n\
             port=$(sed 's/.*\"worker_id\":\"[^\"]*\",\"port\":\\([0-9]*\\).*/\\1/' \"$JSTORM_WORKER_LAUNCH\")\n\
             echo $$ >> \"$NOTES/{edition}-$port\"\n{body}\n",
            self.sandbox.dir("notes").display()
        );
        self.store_program(script.as_bytes());
    }

    pub fn store_program(&self, program: &[u8]) {
        let mut jar = zip::ZipWriter::new(Cursor::new(Vec::new()));
        jar.start_file("resources/bin/run", zip::write::SimpleFileOptions::default()).unwrap();
        jar.write_all(program).unwrap();
        self.store_blob(&blob_key::jar(ID), jar.finish().unwrap().into_inner());
        self.store_blob(
            &blob_key::code(ID),
            java_serial::to_bytes(&StormTopology::new([].into(), [].into(), [].into())),
        );
        self.store_blob(&blob_key::lib(ID, "extra.jar"), b"library".to_vec());
        self.store_conf(&Conf::new());
        self.run(self.cluster.create_task_errors(ID));
    }

    pub fn store_conf(&self, extra: &Conf) {
        let conf = Conf::from_iter([(RUNTIME_KEY, "native"), (PROGRAM_KEY, "bin/run")]);
        let conf = conf.with("topology.lib.name", vec!["extra.jar"]).overlaid(extra);
        self.store_blob(&blob_key::conf(ID), java_serial::to_bytes(&conf));
    }

    /// A holder that is down is listed too.
    fn store_blob(&self, key: &str, bytes: Vec<u8>) {
        let sequence = self.run(self.cluster.blob_versions(key)).unwrap_or_default().issued + 1;
        self.blobs.lock().unwrap().stored.insert(key.into(), (bytes, sequence.into()));
        self.run(self.cluster.set_blob_sequence(key, sequence));
        for address in [format!("127.0.0.1:{}", self.dead_port), self.holder.clone()] {
            self.run(self.cluster.register_blob_holder(key, &BlobHolder { address, sequence }));
        }
    }

    /// The worker on port n gets task n.
    pub fn assign_as(&self, kind: AssignmentKind, timestamp_ms: i64, ports: &[u16]) {
        let worker = |port: &u16| WorkerSlot {
            node_id: self.supervisor_id.clone(),
            port: *port,
            hostname: "127.0.0.1".into(),
            memory_bytes: 64 << 20,
            tasks: [i32::from(*port)].into(),
            ..WorkerSlot::default()
        };
        let workers = ports.iter().map(worker).collect();
        let assignment = Assignment { kind, timestamp_ms, workers, ..Assignment::default() };
        self.run(self.cluster.set_assignment(ID, &assignment));
    }

    pub fn assign(&self, ports: &[u16]) {
        self.assign_as(AssignmentKind::Assign, 1, ports);
    }

    /// The pids in a note, oldest first.
    pub fn noted(&self, note: &str) -> Vec<u32> {
        let text = fs::read_to_string(self.sandbox.dir("notes").join(note)).unwrap_or_default();
        text.lines().filter_map(|line| line.parse().ok()).collect()
    }

    pub fn wait_for_pid(&self, note: &str, index: usize) -> u32 {
        wait_for(&format!("pid {index} in {note}"), || self.noted(note).get(index).copied())
    }

    pub fn errors(&self, task: TaskId) -> Vec<TaskError> {
        self.run(self.cluster.errors_of_task(ID, task))
    }

    pub fn wait_for_error(&self, task: TaskId) -> TaskError {
        wait_for("a task error", || self.errors(task).pop())
    }

    pub fn info(&self) -> Option<SupervisorInfo> {
        self.run(self.cluster.supervisor(&self.supervisor_id))
    }

    pub fn has_topology_files(&self) -> bool {
        let folders = [self.local.topologies(), self.local.workers(), self.local.supervisor_tmp()];
        folders.iter().any(|folder| fs::read_dir(folder).unwrap().next().is_some())
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        if let Some((shutdown, task)) = self.running.take() {
            shutdown.cancel();
            let _ = self.runtime.block_on(task);
        }
        for note in files_under(&self.sandbox.dir("notes")) {
            for pid in self.noted(note.to_str().unwrap()).into_iter().filter(|pid| is_running(*pid))
            {
                let _ = nix::sys::signal::killpg(
                    nix::unistd::Pid::from_raw(pid.cast_signed()),
                    jstorm_testkit::Signal::SIGKILL,
                );
            }
        }
    }
}
