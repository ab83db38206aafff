//! The host for Java components: a JVM inside the worker, started by its first Java task.
//!
//! The classes in `worker/java` run the user's code on Java threads and call back in `natives`.

mod flags;
mod jvm;
mod natives;
mod options;
mod published;

use std::sync::{Arc, mpsc};
use std::thread;

use jni::objects::{JByteArray, JObject};
use jni::refs::Global;
use jni::{Env, JValue, JavaVM, jni_sig, jni_str};
use jstorm_common::cluster::WorkerSlot;
use jstorm_common::launch::Launch;

pub(crate) use self::jvm::{exit, load as jvm_load};
use self::options::Options;
use crate::engine::{Executor, Host, Severity, Task};
use crate::metrics::Registry;

/// File name and content of each class of the bridge. Empty in a build made without `javac`.
pub(crate) const BRIDGE_CLASSES: &[(&str, &[u8])] =
    include!(concat!(env!("OUT_DIR"), "/bridge_classes.rs"));

pub(crate) struct JavaHost {
    starts: mpsc::Sender<Arc<Task>>,
}

struct JavaExecutor {
    vm: JavaVM,
    object: Global<JObject<'static>>,
}

impl JavaHost {
    /// The JVM is made on a thread of its own, since every call into it can wait for the collector.
    pub fn new(launch: &Launch, slot: &WorkerSlot) -> std::io::Result<Self> {
        let (starts, tasks) = mpsc::channel::<Arc<Task>>();
        let (launch, slot) = (launch.clone(), slot.clone());
        thread::Builder::new().name("jvm".into()).spawn(move || {
            let Ok(first) = tasks.recv() else { return };
            let options = match Options::new(&launch, &slot, &first.plan().topology_conf) {
                Ok(options) => options,
                Err(error) => return first.report(Severity::Fatal, format!("{error:#}")),
            };
            let vm = jvm::start(&options).unwrap_or_else(|error| {
                // The JVM has printed the cause itself. The supervisor stores the end of our output.
                log::error!("{error:#}");
                exit(1, false)
            });
            natives::set_surroundings(published::Surroundings::new(
                &launch,
                options.isolated_class_path,
            ));
            for task in std::iter::once(first).chain(tasks) {
                if let Err(error) = vm.attach_current_thread(|env| start_task(env, &vm, &task)) {
                    task.report(
                        Severity::Fatal,
                        format!("the Java bridge does not fit this jstorm-core jar: {error}"),
                    );
                }
            }
        })?;
        Ok(Self { starts })
    }
}

impl Host for JavaHost {
    fn start(&self, task: Arc<Task>) {
        // The thread is gone only after a fatal error.
        let _ = self.starts.send(task);
    }
}

fn start_task(env: &mut Env, vm: &JavaVM, task: &Arc<Task>) -> jni::errors::Result<()> {
    let component = env.new_string(task.component())?;
    let arguments = [
        JValue::Int(natives::register(task)),
        JValue::Int(task.id()),
        JValue::Object(&component),
        JValue::Bool(task.is_spout()),
    ];
    let signature = jni_sig!("(IILjava/lang/String;Z)Ljstorm/bridge/Executor;");
    let object =
        env.call_static_method(jvm::BRIDGE, jni_str!("create"), signature, &arguments)?.l()?;
    task.attach(Box::new(JavaExecutor { vm: vm.clone(), object: env.new_global_ref(&object)? }));
    env.call_method(&object, jni_str!("start"), jni_sig!("()V"), &[])?.v()
}

impl JavaExecutor {
    fn call<T: Default>(
        &self,
        call: impl FnOnce(&mut Env, &JObject) -> jni::errors::Result<T>,
    ) -> T {
        let result = self.vm.attach_current_thread(|env| call(env, &self.object));
        result
            .inspect_err(|error| log::error!("a call into the Java bridge failed: {error}"))
            .unwrap_or_default()
    }
}

impl Executor for JavaExecutor {
    fn rescue(&self) -> bool {
        self.call(|env, object| {
            env.call_method(object, jni_str!("rescue"), jni_sig!("()Z"), &[])?.z()
        })
    }

    fn abandon(&self) {
        self.call(|env, object| {
            env.call_method(object, jni_str!("abandon"), jni_sig!("()V"), &[])?.v()
        });
    }

    fn refresh_metrics(&self, metrics: &Registry) {
        let json = self.call(|env, object| {
            let json = env.call_method(object, jni_str!("metrics"), jni_sig!("()[B"), &[])?.l()?;
            let json = env.cast_local::<JByteArray>(json)?;
            (!json.is_null()).then(|| env.convert_byte_array(&json)).transpose()
        });
        if let Some(Err(error)) = json.map(|json| metrics.absorb_java(&json)) {
            log::error!("the Java bridge gave unreadable metrics: {error}");
        }
    }
}
