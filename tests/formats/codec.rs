//! The codec on input that stock would never write. Every case is seeded.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use fastrand::Rng;
use jstorm_common::cluster::{Assignment, GrayUpgrade};
use jstorm_common::conf::{Conf, Value};
use jstorm_common::java_serial::{DEPTH_MAX, Error, Java, from_bytes, to_bytes};
use jstorm_thrift::types::{StormTopology, TopologyTaskHbInfo};

use crate::sample;

thread_local! {
    static LARGEST_ALLOCATION: Cell<usize> = const { Cell::new(0) };
}

struct Measuring;

#[global_allocator]
static ALLOCATOR: Measuring = Measuring;

#[allow(unsafe_code)]
// SAFETY: every call goes unchanged to the system's allocator.
unsafe impl GlobalAlloc for Measuring {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        LARGEST_ALLOCATION.set(LARGEST_ALLOCATION.get().max(layout.size()));
        // SAFETY: the caller keeps the contract of `alloc`.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the pointer came from `System.alloc` with this layout.
        unsafe { System.dealloc(pointer, layout) }
    }
}

fn text(dice: &mut Rng) -> String {
    let character = |dice: &mut Rng| match dice.u8(..4) {
        0 => dice.char(..),
        1 => dice.char('\0'..='\u{900}'),
        _ => dice.char('a'..='b'),
    };
    (0..dice.usize(..5)).map(|_| character(dice)).collect()
}

fn value(dice: &mut Rng, depth: u32) -> Value {
    match dice.u8(..if depth == 0 { 6 } else { 9 }) {
        0 => Value::Null,
        1 => dice.bool().into(),
        2 => dice.i32(..).into(),
        3 => dice.i64(..).into(),
        4 => (dice.f64() * 1e300 - 5e299).into(),
        5 => text(dice).into(),
        6 => Value::List((0..dice.usize(..6)).map(|_| value(dice, depth - 1)).collect()),
        _ => {
            Value::Map((0..dice.usize(..6)).map(|_| (text(dice), value(dice, depth - 1))).collect())
        }
    }
}

fn streams() -> Vec<Vec<u8>> {
    let conf = sample::conf().with("long text", "");
    let (backup, supervisor) = (sample::backup(), sample::supervisor());
    vec![to_bytes(&backup), to_bytes(&supervisor), to_bytes(&conf), to_bytes(&sample::topology())]
}

fn nested(depth: usize) -> Value {
    (1..depth).fold(Value::Null, |inner, _| Value::List(vec![inner]))
}

#[test]
fn any_conf_value_comes_back_as_it_was() {
    for seed in 0..500 {
        let value = value(&mut Rng::with_seed(seed), 4);
        assert_eq!(from_bytes(&to_bytes(&value)), Ok(value), "seed {seed}");
    }
    let upgrade =
        GrayUpgrade { workers: ["h:1".into()].into(), rollback: true, ..Default::default() };
    assert_eq!(from_bytes(&to_bytes(&upgrade)), Ok(upgrade));
}

#[test]
fn a_stream_cut_anywhere_is_an_error() {
    for stream in streams() {
        for length in 0..stream.len() {
            let expected = if length < 4 { Error::NotJava } else { Error::Truncated };
            assert_eq!(from_bytes::<Java>(&stream[..length]), Err(expected), "{length} bytes");
        }
    }
}

#[test]
fn damage_neither_panics_nor_allocates_what_the_stream_claims() {
    let streams = streams();
    for seed in 0..4000 {
        let dice = &mut Rng::with_seed(seed);
        let mut stream = dice.choice(&streams).unwrap().clone();
        for _ in 0..dice.usize(1..4) {
            let at = dice.usize(4..stream.len() - 5);
            let huge_lengths =
                [[0x7f, 0xff, 0xff, 0xff, 0], [0x7a, 0x7f, 0, 0, 0], [0x7c, 0, 0, 0, 1]];
            match dice.u8(..3) {
                0 => stream[at..at + 5].copy_from_slice(&dice.choice(huge_lengths).unwrap()),
                1 => stream[at] = dice.u8(0x70..0x80),
                _ => stream[at] = dice.u8(..),
            }
        }
        LARGEST_ALLOCATION.set(0);
        let _ = from_bytes::<Conf>(&stream);
        let _ = from_bytes::<StormTopology>(&stream);
        let _ = from_bytes::<Java>(&stream).map(|java| java.to_string());
        assert!(LARGEST_ALLOCATION.get() <= 64 * stream.len(), "seed {seed}");
    }
}

#[test]
fn nesting_is_limited_above_what_json_allows() {
    let deep = nested(130);
    assert_eq!(from_bytes(&to_bytes(&deep)), Ok(deep));
    assert_eq!(from_bytes::<Java>(&to_bytes(&nested(DEPTH_MAX + 1))), Err(Error::TooDeep));
}

/// A list of lists, each of which holds `copies` references to the one before it.
fn chain_of_references(lists: u32, copies: u32) -> Vec<u8> {
    let handle = |index: u32| [&[0x71][..], &(0x7e_0000 + index).to_be_bytes()].concat();
    let sizes = |size: u32| [&size.to_be_bytes()[..], &[0x77, 4], &size.to_be_bytes()].concat();
    let mut stream = to_bytes(&Vec::<i32>::new());
    stream.truncate(stream.len() - sizes(0).len() - 1);
    stream.extend(sizes(lists));
    for list in 0..lists {
        // Handle 0 is the class, and handle 1 the outer list.
        let items = if list == 0 { 0 } else { copies };
        let references = handle(list + 1).repeat(items as usize);
        stream.extend([vec![0x73], handle(0), sizes(items), references, vec![0x78]].concat());
    }
    stream.push(0x78);
    stream
}

#[test]
fn references_cannot_stand_for_a_huge_or_deep_tree() {
    let small = from_bytes::<Java>(&chain_of_references(3, 2)).unwrap();
    assert_eq!(small.to_string(), "[[], [[], []], [[[], []], [[], []]]]");
    assert_eq!(from_bytes::<Value>(&chain_of_references(64, 2)), Err(Error::TooExpansive));
    assert_eq!(from_bytes::<Value>(&chain_of_references(100_000, 1)), Err(Error::TooDeep));
}

#[test]
fn a_cycle_is_refused() {
    let mut stream = to_bytes(&nested(2));
    stream.splice(stream.len() - 2.., [0x71, 0, 0x7e, 0, 1, 0x78]);
    assert!(matches!(from_bytes::<Java>(&stream), Err(Error::Malformed { .. })));
}

#[test]
fn other_classes_are_refused_by_name() {
    let mut stream = to_bytes(&Conf::new());
    let at = stream.windows(7).position(|name| name == b"HashMap").unwrap();
    stream[at..at + 7].copy_from_slice(b"Scanner");
    assert_eq!(from_bytes::<Java>(&stream), Err(Error::ClassRefused("java.util.Scanner".into())));
    let error = from_bytes::<Assignment>(&to_bytes(&sample::base())).unwrap_err();
    assert_eq!(error.to_string(), "expected Assignment, found StormBase");
    assert!(from_bytes::<TopologyTaskHbInfo>(&to_bytes(&sample::topology())).is_err());
}

#[test]
fn the_largest_assignment_that_fits_a_node_is_within_the_limits() {
    let mut assignment = sample::assignment();
    assignment.task_start_secs = (1..30_000).map(|task| (task, 0)).collect();
    assignment.workers[0].tasks = (1..30_000).collect();
    assert_eq!(from_bytes(&to_bytes(&assignment)), Ok(assignment));
    let repetitive = Value::from(vec!["x".repeat(128); 200_000]);
    assert_eq!(from_bytes(&to_bytes(&repetitive)), Ok(repetitive));
}
