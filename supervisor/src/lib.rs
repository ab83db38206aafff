//! Makes one host match its assignments.
