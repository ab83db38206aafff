//! A topology's files on this host: its jar, libraries, components and conf.

mod download;
mod install;

use anyhow::{Result, ensure};
use jstorm_common::conf::Conf;
use jstorm_common::local::TopologyDir;

pub use self::download::{Sources, refresh};
pub use self::install::blames_jar;

/// Returns the topology's conf if its files are whole.
pub fn check_files(directory: &TopologyDir) -> Result<Conf> {
    directory.read_code()?;
    let conf = directory.read_conf()?;
    let libs = TopologyDir::lib_names(&conf)?;
    for jar in libs.iter().map(|name| directory.lib(name)).chain([directory.jar()]) {
        ensure!(jar.is_file(), "{} is missing", jar.display());
    }
    Ok(conf)
}
