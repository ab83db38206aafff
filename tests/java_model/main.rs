//! The Java programming model: the same jar on stock's worker and on ours.
//!
//! A run submits several scenarios as one topology, and its tasks note what they see in a
//! journal. `stock/` holds the journals of stock 2.2.1, and `differences.txt` every line in which
//! ours departs from them. To record stock again:
//!
//! ```sh
//! JSTORM_TEST_RECORD=1 cargo test --test java_model differential -- --test-threads 1
//! ```

mod api;
mod differential;
mod faults;
mod fixtures;
mod old_jar;
mod rescale;
mod run;
