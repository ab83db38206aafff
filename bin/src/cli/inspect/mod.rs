//! The verbs that only look.

pub mod list;
mod list_json;
pub mod logs;
pub mod setting;
pub mod top;
mod web_api;
