//! What a topology's graph may hold. Builders check it early, and nimbus checks it again.

/// An assignment takes 30 bytes for each task, and has to fit one ZooKeeper node.
pub const TASKS_MAX: u32 = 30_000;
/// [`is_valid_id`] as advice.
pub const ID_ADVICE: &str =
    "use letters, digits and - _ / . $ < > ( ) # :, and do not start with __";

/// Whether a component or a stream is the system's own.
pub fn is_system(id: &str) -> bool {
    id.starts_with("__")
}

/// Whether a user may give this id to a component or a stream.
pub fn is_valid_id(id: &str) -> bool {
    let allowed = |c: char| c.is_ascii_alphanumeric() || "-_/.$<>()#:".contains(c);
    !id.is_empty() && !is_system(id) && id.chars().all(allowed)
}
