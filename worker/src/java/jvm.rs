//! The start and the end of the process's one JVM.

use std::sync::OnceLock;

use anyhow::{Context, Result};
use jni::objects::JLongArray;
use jni::strings::JNIStr;
use jni::{InitArgsBuilder, JValue, JavaVM, jni_sig, jni_str};
use jstorm_thrift::types::JvmLoad;

use super::natives;
use super::options::Options;

pub const BRIDGE: &JNIStr = jni_str!("jstorm/bridge/Bridge");

/// Set once the bridge can be called.
static STARTED: OnceLock<JavaVM> = OnceLock::new();

pub fn start(options: &Options) -> Result<JavaVM> {
    log::info!("starting Java {} from {}", options.java.major, options.java.home.display());
    let arguments = options
        .arguments
        .iter()
        .fold(InitArgsBuilder::new(), |builder, option| builder.option(option.as_str()))
        .build()?;
    let vm = JavaVM::with_libjvm(arguments, || Ok(&options.library))
        .context("the JVM did not start; check topology.worker.childopts, worker.gc.childopts and worker.memory.size")?;
    vm.attach_current_thread(|env| {
        natives::bind(env)?;
        if options.java.major > 8 {
            env.call_static_method(BRIDGE, jni_str!("openJdk"), jni_sig!("()V"), &[])?;
        }
        jni::errors::Result::Ok(())
    })?;
    Ok(STARTED.get_or_init(|| vm).clone())
}

/// Nothing in a worker without a JVM.
pub fn load() -> Option<JvmLoad> {
    let read = STARTED.get()?.attach_current_thread(|env| {
        let class = jni_str!("jstorm/bridge/JvmLoad");
        let array = env.call_static_method(class, jni_str!("read"), jni_sig!("()[J"), &[])?.l()?;
        let mut figures = [0; 5];
        env.cast_local::<JLongArray>(array)?.get_region(env, 0, &mut figures)?;
        jni::errors::Result::Ok(figures)
    });
    let [heap_used_bytes, heap_max_bytes, gc_count, full_gc_count, gc_ms] = read.ok()?;
    Some(JvmLoad { heap_used_bytes, heap_max_bytes, gc_count, full_gc_count, gc_ms })
}

/// Ends the process. An orderly exit runs Java's shutdown hooks first.
#[allow(unsafe_code)]
pub fn exit(status: i32, orderly: bool) -> ! {
    if let Some(vm) = JavaVM::singleton().ok().filter(|_| orderly) {
        let _ = vm.attach_current_thread(|env| {
            env.call_static_method(
                jni_str!("java/lang/System"),
                jni_str!("exit"),
                jni_sig!("(I)V"),
                &[JValue::Int(status)],
            )
            .map(drop)
        });
    }
    // SAFETY: `_exit` has no preconditions. Plain `exit` would run the JVM's static destructors
    // under its running threads.
    unsafe { nix::libc::_exit(status) }
}
