//! A supervisor's copy of one topology: `supervisor/stormdist/<id>/`.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use jstorm_thrift::types::StormTopology;

use super::files::{self, At};
use crate::conf::Conf;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TopologyDir(PathBuf);

impl TopologyDir {
    pub fn new(path: PathBuf) -> TopologyDir {
        TopologyDir(path)
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn jar(&self) -> PathBuf {
        self.0.join("stormjar.jar")
    }

    pub fn code(&self) -> PathBuf {
        self.0.join("stormcode.ser")
    }

    pub fn conf(&self) -> PathBuf {
        self.0.join("stormconf.ser")
    }

    /// The jar's `resources` folder, unpacked.
    pub fn resources(&self) -> PathBuf {
        self.0.join("resources")
    }

    pub fn libs(&self) -> PathBuf {
        self.0.join("lib")
    }

    pub fn lib(&self, name: &str) -> PathBuf {
        self.libs().join(name)
    }

    /// The library jars that a topology was submitted with.
    pub fn lib_names(conf: &Conf) -> io::Result<Vec<String>> {
        let names = conf.strings("topology.lib.name").map_err(io::Error::other)?;
        match names.iter().find(|name| Path::new(name).file_name() != Some(name.as_ref())) {
            Some(name) => {
                Err(io::Error::other(format!("topology.lib.name: {name:?} is no file name")))
            }
            None => Ok(names),
        }
    }

    /// The user's part of a worker's class path: `topology.classpath`, the libraries, the jar.
    pub fn class_path(&self, conf: &Conf) -> io::Result<Vec<PathBuf>> {
        let extra = conf.strings("topology.classpath").map_err(io::Error::other)?;
        let extra = extra.iter().flat_map(|path| path.split(':')).map(str::trim);
        let extra = extra.filter(|entry| !entry.is_empty()).map(PathBuf::from);
        let libs = TopologyDir::lib_names(conf)?;
        Ok(extra.chain(libs.iter().map(|name| self.lib(name))).chain([self.jar()]).collect())
    }

    /// The topology's own conf, to be laid over the cluster's.
    pub fn read_conf(&self) -> io::Result<Conf> {
        files::read_java(&self.conf())
    }

    /// The user's components, without the system's.
    pub fn read_code(&self) -> io::Result<StormTopology> {
        files::read_java(&self.code())
    }

    /// The time of the assignment that the files belong to. Workers reload when it grows.
    pub fn read_timestamp(&self) -> io::Result<Option<i64>> {
        let path = self.timestamp();
        let Some(bytes) = files::if_present(fs::read(&path)).at(&path)? else { return Ok(None) };
        let bytes = bytes.first_chunk().ok_or(ErrorKind::UnexpectedEof.into()).at(&path)?;
        Ok(Some(i64::from_be_bytes(*bytes)))
    }

    pub fn write_timestamp(&self, timestamp_ms: i64) -> io::Result<()> {
        files::replace(&self.timestamp(), &timestamp_ms.to_be_bytes())
    }

    fn timestamp(&self) -> PathBuf {
        self.0.join("timestamp")
    }
}
