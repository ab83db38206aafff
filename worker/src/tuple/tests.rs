use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::json;

use super::encode::Unfit;
use super::*;

fn encoded(stream: StreamRef<'_>, anchor: &mut Anchor, values: &impl Values) -> Vec<u8> {
    let mut bytes = vec![0; record::room(stream, anchor, values.measure_fields(0).unwrap())];
    let size = record::write(&mut bytes, stream, anchor, 0x0b, values);
    bytes[..size].to_vec()
}

fn plain(values: &impl Values) -> Vec<u8> {
    encoded(StreamRef::Declared(0), &mut Anchor::default(), values)
}

fn first(bytes: &[u8]) -> Record<'_> {
    Records::new(bytes).next().unwrap().unwrap()
}

fn nested(depth: usize) -> serde_json::Value {
    (0..depth).fold(json!(1), |inner, _| json!([inner]))
}

#[test]
fn the_bytes_are_those_of_the_protocol() {
    let mut anchor = Anchor::of_root(crate::engine::Root(0x0a));
    let bytes = encoded(StreamRef::Declared(2), &mut anchor, &("é", -2_i16, None::<i32>, [true]));
    let edge = [0x0a, 0, 0, 0, 0, 0, 0, 0, 0x0b, 0, 0, 0, 0, 0, 0, 0];
    let values = [4, 10, 2, 0xc3, 0xa9, 4, 0xfe, 0xff, 0, 13, 1, 2];
    assert_eq!(bytes, [&[30, 0, 0, 0, 3, 1], &edge[..], &values].concat());

    let bytes = encoded(StreamRef::Undeclared("x"), &mut Anchor::default(), &[&b"y"[..]]);
    assert_eq!(bytes, [8, 0, 0, 0, 0, 1, b'x', 0, 1, 12, 1, b'y']);
    assert_eq!(first(&bytes).stream, StreamRef::Undeclared("x"));
}

#[test]
fn every_type_reads_back_and_passes_on_unchanged() {
    let map = BTreeMap::from([("k".to_owned(), vec![Some(1.5), None])]);
    let values = (
        -1_i8,
        300_i16,
        -7,
        u32::MAX,
        0.1_f32,
        '😀',
        "x".repeat(200),
        vec![0_u8, 255],
        map,
        (false, 2_u64),
    );
    let bytes = plain(&values);
    let schema = Arc::new(Schema { component: "a".into(), stream: "b".into(), fields: Vec::new() });
    let tuple = Tuple::new(&schema, 1, &first(&bytes));
    assert_eq!(tuple.values().as_ref(), Ok(&values));
    assert_eq!((tuple.get::<f64>(1), tuple.get::<i64>(0)), (Ok(300.0), Ok(-1)));
    assert!(
        tuple.get::<i8>(1).is_err() && tuple.get::<u64>(2).is_err() && tuple.get::<i8>(10).is_err()
    );

    let list = tuple.list().unwrap();
    assert_eq!(plain(&list), bytes);
    assert!((0..11).all(|field| list.field_hash(field) == values.field_hash(field)));
    assert_eq!(tuple.get::<serde_json::Value>(4), Ok(json!(0.1)));
}

#[test]
fn json_hashes_as_its_java_objects_do() {
    let hashes =
        [json!(-7), json!(1.5), json!(true), json!(["a", null]), json!({"a": 1, "b": "c"})];
    assert_eq!(hashes.map(|json| json.java_hash()), [6, 1_073_217_536, 1231, 3968, 97]);
}

#[test]
fn nesting_stops_at_the_limit_both_ways() {
    let bytes = plain(&[nested(64)]);
    assert_eq!(first(&bytes).values().unwrap().iter().next().unwrap().to_json(), nested(64));
    assert_eq!([nested(65)].measure_fields(0), Err(Unfit::Depth));

    let body = [&[1, 0, 1][..], &[13, 1].repeat(100_000), &[0]].concat();
    let bytes = [&(body.len() as u32).to_le_bytes()[..], &body].concat();
    assert_eq!(first(&bytes).values().err(), Some(Malformed::TooDeep));
}

#[test]
fn damaged_bytes_are_an_error_and_never_a_panic() {
    let whole = plain(&("héllo", 5_i64, json!({"a": [1, 2.5, null]})));
    let mut refused = 0;
    for seed in 0..5000 {
        let (mut dice, mut bytes) = (fastrand::Rng::with_seed(seed), whole.clone());
        for _ in 0..dice.usize(1..4) {
            bytes[dice.usize(..whole.len())] = dice.u8(..);
        }
        for record in Records::new(&bytes) {
            match record.and_then(|record| record.values()) {
                Ok(list) => assert!(Value::List(list).to_json().is_array(), "seed {seed}"),
                Err(_) => refused += 1,
            }
        }
    }
    assert!(refused > 2500);
}
