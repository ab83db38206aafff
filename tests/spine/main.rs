//! An unchanged jar, from submit to kill, on real processes.

mod on_stock;
