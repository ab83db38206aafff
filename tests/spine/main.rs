//! An unchanged jar, from submit to kill, on real processes.

mod clear_errors;
mod flow;
mod on_stock;
mod word_count;
