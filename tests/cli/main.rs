//! Every verb, run as a user would.

mod check;
mod daemons;
mod local;
mod repair;
mod settings;
mod stock_output;
mod verbs;

#[track_caller]
fn assert_contains(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is missing from:\n{text}");
    }
}
