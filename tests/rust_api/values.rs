//! An author's own types as fields.

use jstorm::value::{FromValue, ToValue, TypeMismatch, Value};
use jstorm::{Result, TopologyBuilder, bolt};

use crate::silent;

#[derive(Debug, PartialEq)]
struct UserId(i64);

impl ToValue for UserId {
    fn to_value(&self) -> impl ToValue {
        self.0
    }
}

impl FromValue<'_> for UserId {
    fn from_value(value: Value<'_>) -> Result<Self, TypeMismatch> {
        i64::from_value(value).map(Self)
    }
}

#[test]
fn an_own_type_is_sent_and_grouped_as_what_it_stands_for() -> Result<()> {
    let mut builder = TopologyBuilder::new("own-types");
    builder.set_spout("in", silent).fields(["user"]);
    let report = builder.set_bolt("report", |context| {
        let index = context.task_index();
        Ok(bolt::from_fn(move |input, out| {
            let [user]: [UserId; 1] = input.values()?;
            out.emit(([user], index));
            Ok(())
        }))
    });
    report.parallelism(7).fields(["users", "index"]).fields_grouping("in", ["user"]);
    let mut test = builder.build()?.simulate()?;
    test.send("in", [UserId(12)])?;
    test.send("in", [12_i64])?;
    let expected = || ([UserId(12)], 5);
    assert_eq!(test.emitted::<([UserId; 1], usize)>("report"), [expected(), expected()]);
    Ok(())
}
