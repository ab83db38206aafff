//! The web UI in a real Chromium, and the JSON API against its OpenAPI document.

mod api;
mod browser;
mod cluster;
mod local;
mod openapi;
mod pages;
