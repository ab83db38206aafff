//! Stock's journals, and ours as they follow from the deliberate differences.

use std::fs;
use std::path::PathBuf;

use crate::api::folder;

fn path(run: &str) -> PathBuf {
    folder("stock").join(format!("{run}.txt"))
}

pub fn record(run: &str, lines: &[String]) {
    fs::write(path(run), lines.join("\n") + "\n").unwrap();
}

/// The sorted lines that our workers must note.
pub fn expected(run: &str) -> Vec<String> {
    let stock = fs::read_to_string(path(run)).unwrap();
    let mut lines: Vec<String> = stock.lines().map(String::from).collect();
    let mut applies = false;
    for line in include_str!("differences.txt").lines() {
        match line.split_once(' ') {
            Some(("@", runs)) => applies = runs.split(' ').any(|name| name == run),
            Some(("+", ours)) if applies => lines.push(ours.to_owned()),
            Some(("-", stocks)) if applies => {
                let position = lines.iter().position(|line| line == stocks);
                lines.remove(position.unwrap_or_else(|| panic!("stock's {run} lacks {stocks}")));
            }
            _ => {}
        }
    }
    lines.sort();
    lines
}

/// What `seen` lacks and what it has in excess, in the notation of `differences.txt`.
pub fn difference(expected: &[String], seen: &[String]) -> String {
    let mut excess = seen.to_vec();
    let mut text = String::new();
    for line in expected {
        match excess.iter().position(|other| other == line) {
            Some(position) => drop(excess.remove(position)),
            None => text += &format!("- {line}\n"),
        }
    }
    excess.iter().fold(text, |text, line| text + "+ " + line + "\n")
}
