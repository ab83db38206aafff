//! Why a child cannot go on.

use std::time::Duration;

const EXCERPT_BYTES_MAX: usize = 400;

/// Each message continues a sentence that starts with the child's command.
#[derive(Debug, thiserror::Error)]
pub enum Fault {
    #[error("wrote a message that cannot be used ({cause}): {text}")]
    Malformed { cause: String, text: String },
    #[error(
        "wrote text that is no multilang message ({STDOUT_FIX}): {0}",
        STDOUT_FIX = "standard output carries the protocol, so print to standard error"
    )]
    Stray(String),
    #[error("closed its standard output")]
    Closed,
    #[error("does not read the task ids that answer its emits; set need_task_ids to false")]
    Deaf,
    #[error(
        "has not answered for {} s; if it needs that long, raise topology.subprocess.timeout.secs",
        .0.as_secs()
    )]
    Silent(Duration),
    #[error("could not be served: {0:#}")]
    Host(#[from] anyhow::Error),
    /// No fault of the child's: its task is ending, or needs a child with a new context.
    #[error("was stopped")]
    Stopped,
}

impl Fault {
    pub fn malformed(cause: impl ToString, text: &[u8]) -> Self {
        Self::Malformed { cause: excerpt(cause.to_string().as_bytes()), text: excerpt(text) }
    }

    pub fn stray(text: &[u8]) -> Self {
        Self::Stray(excerpt(text.split(|&byte| byte == b'\n').next().unwrap_or(text)))
    }
}

/// The start of a child's text, on one line.
pub fn excerpt(text: &[u8]) -> String {
    let text = text.trim_ascii();
    let (shown, cut) = text.split_at(text.len().min(EXCERPT_BYTES_MAX));
    let mut line = String::new();
    for c in String::from_utf8_lossy(shown).chars() {
        if c.is_control() { line.extend(c.escape_default()) } else { line.push(c) }
    }
    if cut.is_empty() { line } else { format!("{line}... and {} more bytes", cut.len()) }
}
