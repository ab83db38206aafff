//! The secret that a change through HTTP has to carry.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use jstorm_common::local::LocalDir;
use jstorm_common::local::files::{self, At};
use uuid::Uuid;

const LENGTH_MIN: usize = 16;

pub struct Token(String);

impl Token {
    /// Makes the token at the first start. The caller holds nimbus's pid file, so none races it.
    pub fn read_or_make(local: &LocalDir) -> Result<Token> {
        let file = path(local);
        if !file.try_exists().at(&file)? {
            files::replace(&file, format!("{}\n", Uuid::new_v4().simple()).as_bytes())?;
        }
        Token::read(local)
    }

    /// The token of the nimbus that keeps its files in `local`.
    pub fn read(local: &LocalDir) -> Result<Token> {
        let file = path(local);
        let text = fs::read_to_string(&file).at(&file).context(
            "cannot read the token, which nimbus makes at its first start; run this on its host, \
             as its user and with its storm.yaml",
        )?;
        let token = text.trim();
        ensure!(
            token.len() >= LENGTH_MIN && token.bytes().all(|byte| byte.is_ascii_graphic()),
            "{} must hold {LENGTH_MIN} or more visible ASCII characters and nothing else; delete \
             it, and nimbus makes a new token when it starts",
            file.display()
        );
        Ok(Token(token.to_owned()))
    }

    pub fn reveal(&self) -> &str {
        &self.0
    }

    /// Looks at every byte, so that the time taken does not tell how many were right.
    pub fn is(&self, offered: &str) -> bool {
        let difference = self.0.bytes().zip(offered.bytes()).fold(0, |all, (a, b)| all | (a ^ b));
        std::hint::black_box(difference) == 0 && offered.len() == self.0.len()
    }
}

fn path(local: &LocalDir) -> PathBuf {
    local.nimbus().join("http.token")
}
