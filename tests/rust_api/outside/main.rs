//! Copies numbers from a source that can replay into files: `outside FOLDER [miswired | itself]`.
//!
//! The source ends once `FOLDER/stop` exists. When all is acked it writes `FOLDER/total`.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;
use std::time::Duration;

use jstorm::{Next, Result, Spout, SpoutOutput, TopologyBuilder, bolt, spout};

/// Resumes at the first number that was not acked, as a queue's consumer would.
struct Numbers {
    folder: PathBuf,
    next: u64,
    open: BTreeSet<u64>,
    failed: Vec<u64>,
}

impl Numbers {
    fn write(&self, name: &str, number: u64) -> Result<()> {
        fs::write(self.folder.join("draft"), number.to_string())?;
        Ok(fs::rename(self.folder.join("draft"), self.folder.join(name))?)
    }
}

impl Spout for Numbers {
    type Id = u64;

    fn next_tuple(&mut self, out: &mut SpoutOutput<u64>) -> Result<Next> {
        if self.next < 100 || !self.folder.join("stop").exists() {
            self.open.insert(self.next);
            self.failed.push(self.next);
            self.next += 1;
        } else if self.open.is_empty() {
            self.write("total", self.next)?;
            return Ok(Next::Done);
        }
        self.failed.drain(..).for_each(|number| out.emit_with_id([number], number));
        Ok(Next::After(Duration::from_millis(1)))
    }

    fn ack(&mut self, number: u64) -> Result<()> {
        self.open.remove(&number);
        self.write("offset", self.open.first().copied().unwrap_or(self.next))
    }

    fn fail(&mut self, number: u64) -> Result<()> {
        self.failed.push(number);
        Ok(())
    }
}

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let folder = PathBuf::from(&arguments[0]);
    let mode = arguments.get(1).map(String::as_str);
    let mut builder = TopologyBuilder::new("outside");
    builder.workers(2).max_spout_pending(50).resources(folder.join("shipped"));
    let source = folder.clone();
    builder
        .set_spout("numbers", move |_| {
            let next =
                fs::read_to_string(source.join("offset")).map_or(Ok(0), |text| text.parse())?;
            Ok(Numbers { folder: source.clone(), next, open: BTreeSet::new(), failed: Vec::new() })
        })
        .fields(["number"]);
    let shares = folder.clone();
    builder.set_spout("share", move |context| {
        fs::write(
            shares.join(format!("share-{}-of-{}", context.task_index(), context.task_count())),
            "",
        )?;
        Ok(spout::from_iter([[0]; 0]))
    });
    builder
        .set_bolt("store", move |context| {
            let prefix = fs::read_to_string(context.resources().join("prefix"))?;
            let name = format!(
                "{prefix}{}.{}",
                context.task_index(),
                context.config().get_or("suffix", "none".to_owned())?
            );
            let mut file = File::options().create(true).append(true).open(folder.join(name))?;
            Ok(bolt::from_fn(move |input, _| {
                // Slow enough that a kill finds numbers in the queue.
                std::thread::sleep(Duration::from_millis(5));
                Ok(file.write_all(format!("{}\n", input.get::<u64>("number")?).as_bytes())?)
            }))
        })
        .parallelism(2)
        .fields_grouping("numbers", [if mode == Some("miswired") { "numbr" } else { "number" }]);
    let topology = builder.build()?;
    if mode == Some("itself") { topology.submit().map(drop) } else { topology.run() }
}
