//! The Rust side of `Native.java`, which documents each call.
#![allow(clippy::too_many_arguments)]

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use jni::objects::{JByteArray, JByteBuffer, JClass, JIntArray, JLongArray, JObject, JString};
use jni::refs::Global;
use jni::sys::{jboolean, jint, jlong};
use jni::{Env, JValue, NativeMethod, jni_sig, jni_str, native_method};
use jstorm_common::java_serial;
use parking_lot::RwLock;

use super::published::Surroundings;
use crate::engine::{AckRecord, Event, Payload, Polled, Severity, Task, Turn};
use crate::metrics::Draw;

/// Thrown in Java as a `RuntimeException`.
#[derive(Debug, thiserror::Error)]
enum Error {
    #[error(transparent)]
    Jni(#[from] jni::errors::Error),
    #[error("{0:#}")]
    Plan(anyhow::Error),
}

type Result<T> = std::result::Result<T, Error>;

/// By handle. A stopped task stays, because threads that it started may still call.
static TASKS: RwLock<Vec<Arc<Task>>> = RwLock::new(Vec::new());
static SURROUNDINGS: OnceLock<Surroundings> = OnceLock::new();

const METHODS: &[NativeMethod] = &[
    native_method! { static fn next(task: jint, event: jlong[], dirty: jboolean, opened: jlong, hits: jint, misses: jint, ran_dry: jboolean) -> JObject },
    native_method! { static fn interrupt(task: jint, event: jlong[], dirty: jboolean) -> JObject },
    native_method! { static fn next_for_acker(task: jint, event: jlong[]) -> JObject },
    native_method! { static fn use_two_threads(task: jint) },
    native_method! { static fn attention(task: jint) -> JByteBuffer },
    native_method! { static fn ship_bytes(task: jint, target: jint, count: jint, urgent: jboolean, bytes: jbyte[], from: jint, to: jint) -> jboolean },
    native_method! { static fn ship_heap(task: jint, target: jint, count: jint, urgent: jboolean, slice: JObject, bytes: jlong) -> jboolean },
    native_method! { static fn ship_acks(task: jint, records: jlong[], from: jint, to: jint) },
    native_method! { static fn await_credit(task: jint) },
    native_method! { static fn flush_soon(task: jint) },
    native_method! { static fn flush_now(task: jint) },
    native_method! { static fn sampled(task: jint, execute: jlong, process: jlong, weight: jint) -> jlong },
    native_method! { static fn processed(task: jint, nanos: jlong, weight: jint) },
    native_method! { static fn lease_roots(task: jint, roots: jlong[]) -> jint },
    native_method! { static fn shuffle_picks(task: jint, table: jint[], picks: jint[]) -> jint },
    native_method! { static fn plan_serial(task: jint) -> jlong },
    native_method! { static fn plan(task: jint) -> jbyte[] },
    native_method! { static fn code(task: jint) -> jbyte[] },
    native_method! { static fn status(task: jint) -> JString },
    native_method! { static fn report(task: jint, severity: jint, message: JString) },
    native_method! { static fn finish(task: jint) },
    native_method! { static fn allocate(of: JClass) -> JObject },
    native_method! { static fn open_package(module: JObject, name: JString) },
];

#[allow(unsafe_code)]
pub fn bind(env: &mut Env) -> jni::errors::Result<()> {
    // SAFETY: `native_method!` derives each signature from the same types as the function's, and
    // the JVM refuses one that `Native` does not declare. All of them are static there.
    unsafe { env.register_native_methods(jni_str!("jstorm/bridge/Native"), METHODS) }
}

pub fn set_surroundings(surroundings: Surroundings) {
    let _ = SURROUNDINGS.set(surroundings);
}

/// Returns the task's handle.
pub fn register(task: &Arc<Task>) -> jint {
    let mut tasks = TASKS.write();
    tasks.push(task.clone());
    tasks.len() as jint - 1
}

fn task(handle: jint) -> Arc<Task> {
    TASKS.read()[handle as usize].clone()
}

fn next<'j>(
    env: &mut Env<'j>,
    _: JClass,
    handle: jint,
    out: JLongArray,
    dirty: jboolean,
    opened: jlong,
    hits: jint,
    misses: jint,
    ran_dry: jboolean,
) -> Result<JObject<'j>> {
    let polled = Polled { hits: hits as u32, misses_before_hit: misses as u32, ran_dry };
    let task = task(handle);
    hand_over(env, &out, &task, Some(task.next(Turn { dirty, opened: opened as u64, polled })))
}

fn interrupt<'j>(
    env: &mut Env<'j>,
    _: JClass,
    handle: jint,
    out: JLongArray,
    dirty: jboolean,
) -> Result<JObject<'j>> {
    let task = task(handle);
    hand_over(env, &out, &task, task.interrupt(dirty))
}

fn next_for_acker<'j>(
    env: &mut Env<'j>,
    _: JClass,
    handle: jint,
    out: JLongArray,
) -> Result<JObject<'j>> {
    let task = task(handle);
    hand_over(env, &out, &task, Some(task.next_for_acker()))
}

fn hand_over<'j>(
    env: &mut Env<'j>,
    out: &JLongArray,
    task: &Task,
    event: Option<Event>,
) -> Result<JObject<'j>> {
    let mut payload = JObject::null();
    let mut details = [0; 4];
    let kind = match event {
        None => 0,
        Some(Event::Tuples(batch)) => {
            let draw = packed(task.metrics().timing().draw());
            details = [batch.source.into(), batch.count.into(), batch.sent_ms, draw];
            payload = match batch.payload {
                Payload::Bytes(bytes) => env.byte_array_from_slice(&bytes)?.into(),
                Payload::Heap { values, .. } => env.new_local_ref(
                    values.downcast_ref::<Global<JObject>>().expect("only Java tasks share a heap"),
                )?,
            };
            1
        }
        Some(Event::Tick) => 2,
        Some(Event::Flush) => 3,
        Some(Event::Replan(_)) => 4,
        Some(Event::Activate) => 5,
        Some(Event::Deactivate) => 6,
        Some(Event::Outcomes(outcomes)) => {
            let longs: Vec<_> = outcomes.into_iter().map(|outcome| outcome.0 as jlong).collect();
            let array = JLongArray::new(env, longs.len())?;
            array.set_region(env, 0, &longs)?;
            payload = array.into();
            7
        }
        Some(Event::Emit { roots, hits, patience }) => {
            details = [roots as jlong, hits.into(), patience.into(), 0];
            8
        }
        Some(Event::Stop) => 9,
    };
    out.set_region(env, 0, &[kind, details[0], details[1], details[2], details[3]])?;
    Ok(payload)
}

fn use_two_threads(_: &mut Env, _: JClass, handle: jint) -> Result<()> {
    task(handle).use_two_threads();
    Ok(())
}

#[allow(unsafe_code)]
fn attention<'j>(env: &mut Env<'j>, _: JClass, handle: jint) -> Result<JByteBuffer<'j>> {
    // SAFETY: `TASKS` keeps the flag alive for good. Java only reads it, one byte at a time, which
    // is the same machine load as a relaxed atomic one.
    Ok(unsafe { env.new_direct_byte_buffer(task(handle).attention().as_ptr().cast(), 1) }?)
}

fn ship_bytes(
    env: &mut Env,
    _: JClass,
    handle: jint,
    target: jint,
    count: jint,
    urgent: jboolean,
    array: JByteArray,
    from: jint,
    to: jint,
) -> Result<jboolean> {
    let mut bytes = vec![0; (to - from) as usize];
    array.get_region(env, from, &mut bytes)?;
    // Collecting in place reuses the allocation.
    let bytes = bytes.into_iter().map(i8::cast_unsigned).collect();
    Ok(task(handle).ship(target, count as u32, urgent, Payload::Bytes(bytes)))
}

fn ship_heap(
    env: &mut Env,
    _: JClass,
    handle: jint,
    target: jint,
    count: jint,
    urgent: jboolean,
    slice: JObject,
    bytes: jlong,
) -> Result<jboolean> {
    let payload =
        Payload::Heap { values: Box::new(env.new_global_ref(slice)?), bytes: bytes as usize };
    Ok(task(handle).ship(target, count as u32, urgent, payload))
}

fn ship_acks(
    env: &mut Env,
    _: JClass,
    handle: jint,
    array: JLongArray,
    from: jint,
    to: jint,
) -> Result<()> {
    let mut longs = vec![0; (to - from) as usize];
    array.get_region(env, from, &mut longs)?;
    let records = longs
        .as_chunks()
        .0
        .iter()
        .map(|&[root, edges]| AckRecord { root: root as u64, edges: edges as u64 });
    task(handle).ship_acks(&mut records.collect());
    Ok(())
}

fn await_credit(_: &mut Env, _: JClass, handle: jint) -> Result<()> {
    task(handle).await_credit();
    Ok(())
}

fn flush_soon(_: &mut Env, _: JClass, handle: jint) -> Result<()> {
    task(handle).flush_soon();
    Ok(())
}

fn flush_now(_: &mut Env, _: JClass, handle: jint) -> Result<()> {
    task(handle).flush_now();
    Ok(())
}

fn sampled(
    _: &mut Env,
    _: JClass,
    handle: jint,
    execute: jlong,
    process: jlong,
    weight: jint,
) -> Result<jlong> {
    let [execute, process] =
        [execute, process].map(|nanos| nanos.try_into().ok().map(Duration::from_nanos));
    Ok(packed(task(handle).metrics().timing().sampled(execute, process, weight as u32)))
}

fn processed(_: &mut Env, _: JClass, handle: jint, nanos: jlong, weight: jint) -> Result<()> {
    let time = Duration::from_nanos(nanos.max(0) as u64);
    task(handle).metrics().timing().processed(time, weight as u32);
    Ok(())
}

fn packed(draw: Draw) -> jlong {
    jlong::from(draw.weight) << 32 | jlong::from(draw.skip)
}

fn lease_roots(env: &mut Env, _: JClass, handle: jint, out: JLongArray) -> Result<jint> {
    let mut roots = Vec::new();
    task(handle).lease_roots(out.len(env)?, &mut roots);
    let longs: Vec<_> = roots.into_iter().map(|root| root.0 as jlong).collect();
    out.set_region(env, 0, &longs)?;
    Ok(longs.len() as jint)
}

fn shuffle_picks(
    env: &mut Env,
    _: JClass,
    handle: jint,
    table: JIntArray,
    out: JIntArray,
) -> Result<jint> {
    let mut tasks = vec![0; table.len(env)?];
    table.get_region(env, 0, &mut tasks)?;
    let mut picks = Vec::new();
    task(handle).shuffle_picks(&tasks, &mut picks);
    let picks: Vec<_> = picks.into_iter().map(|pick| pick as jint).collect();
    out.set_region(env, 0, &picks)?;
    Ok(picks.len() as jint)
}

fn plan_serial(_: &mut Env, _: JClass, handle: jint) -> Result<jlong> {
    Ok(task(handle).latest_plan().serial as jlong)
}

fn plan<'j>(env: &mut Env<'j>, _: JClass, handle: jint) -> Result<JByteArray<'j>> {
    let surroundings = SURROUNDINGS.get().expect("set before any task starts");
    let bytes = surroundings.publish(&task(handle).latest_plan()).map_err(Error::Plan)?;
    Ok(env.byte_array_from_slice(&bytes)?)
}

fn code<'j>(env: &mut Env<'j>, _: JClass, handle: jint) -> Result<JByteArray<'j>> {
    Ok(env.byte_array_from_slice(&java_serial::to_bytes(&task(handle).latest_plan().topology))?)
}

fn status<'j>(env: &mut Env<'j>, _: JClass, handle: jint) -> Result<JString<'j>> {
    Ok(task(handle)
        .topology_status()
        .map(|status| env.new_string(status.as_str()))
        .transpose()?
        .unwrap_or_default())
}

fn report(env: &mut Env, _: JClass, handle: jint, severity: jint, message: JString) -> Result<()> {
    let severity =
        [Severity::Warning, Severity::Error, Severity::Grave, Severity::Fatal][severity as usize];
    task(handle).report(severity, message.try_to_string(env)?);
    Ok(())
}

fn finish(_: &mut Env, _: JClass, handle: jint) -> Result<()> {
    task(handle).finish();
    Ok(())
}

fn allocate<'j>(env: &mut Env<'j>, _: JClass, class: JClass) -> Result<JObject<'j>> {
    Ok(env.alloc_object(class)?)
}

/// `--add-opens` does this too, but needs each package named before the JVM starts.
fn open_package(env: &mut Env, _: JClass, module: JObject, name: JString) -> Result<()> {
    env.call_method(
        module,
        jni_str!("implAddOpensToAllUnnamed"),
        jni_sig!("(Ljava/lang/String;)V"),
        &[JValue::Object(&name)],
    )?;
    Ok(())
}
