//! Runs the tasks of one slot.
