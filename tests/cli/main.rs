//! Every verb, run as a user would, and the settings that they read.

mod check;
mod daemons;
mod keys;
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
