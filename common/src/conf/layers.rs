//! Finds `storm.yaml` and stacks the layers: defaults, the file, then `-c` options.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use super::{Conf, ConfError, Document, Result, Value, yaml};

const FILE_BYTES_MAX: u64 = 1 << 20;
pub const HOME_PLACEHOLDER: &str = "%JSTORM_HOME%";
/// Pairs of our key and stock's. Ours has a shorter default, but takes stock's value if only that
/// one is set.
const HEIRS: [(&str, &str); 1] =
    [("supervisor.native.worker.timeout.secs", "supervisor.worker.timeout.secs")];

static DEFAULTS: LazyLock<Conf> = LazyLock::new(|| {
    let text = include_str!("../../../conf/defaults.yaml");
    yaml::parse(text, "defaults.yaml", &Conf::new()).expect("the built-in defaults parse").conf
});

impl Conf {
    /// The built-in `conf/defaults.yaml`.
    pub fn defaults() -> Conf {
        DEFAULTS.clone()
    }

    /// Parses `key=value` options. A value is JSON if it parses as such, and text otherwise.
    pub fn from_options(options: &[String]) -> Result<Conf> {
        let parse = |option: &String| {
            let pair = option.split_once('=').filter(|(key, _)| !key.trim().is_empty());
            let (key, text) = pair.ok_or_else(|| ConfError::Option(option.clone()))?;
            let json = serde_json::from_str(text);
            Ok((key.trim().to_owned(), json.map_or(text.into(), |json| Value::from_json(&json))))
        };
        options.iter().map(parse).collect()
    }
}

impl Document {
    /// Parses YAML. Bytes that are not UTF-8 are tolerated in comments only.
    pub fn parse(bytes: &[u8], file: &str) -> Result<Document> {
        yaml::parse(&String::from_utf8_lossy(bytes), file, &DEFAULTS)
    }

    pub fn read(file: &Path) -> Result<Document> {
        Document::parse(&read_settings_file(file)?, &file.display().to_string())
    }
}

/// Reads a settings file of at most 1 MiB.
pub fn read_settings_file(file: &Path) -> Result<Vec<u8>> {
    let unreadable = |cause: String| ConfError::Unreadable { file: file.to_owned(), cause };
    let mut bytes = Vec::new();
    File::open(file)
        .and_then(|opened| opened.take(FILE_BYTES_MAX + 1).read_to_end(&mut bytes))
        .map_err(|error| unreadable(error.to_string()))?;
    if bytes.len() as u64 > FILE_BYTES_MAX {
        return Err(unreadable("it is over 1 MiB, too large for a settings file".to_owned()));
    }
    Ok(bytes)
}

/// A process's settings, and where they came from.
#[derive(Debug)]
pub struct Layers {
    pub home: PathBuf,
    pub conf_dir: PathBuf,
    pub file: Option<PathBuf>,
    pub document: Document,
    pub options: Conf,
    /// All layers merged. It also holds `jstorm.home`, `jstorm.conf.dir` and `storm.conf.file`,
    /// and its `storm.local.dir` and `jstorm.log.dir` are absolute.
    pub conf: Conf,
}

impl Layers {
    /// Loads from `$JSTORM_CONF_DIR` and `$JSTORM_HOME`, or from `file` when given.
    pub fn load(file: Option<&Path>, options: &[String]) -> Result<Layers> {
        let home = directory_from_env("JSTORM_HOME")?.or_else(home_around_binary);
        let home = absolute(&home.unwrap_or_else(|| ".".into()))?;
        let conf_dir = directory_from_env("JSTORM_CONF_DIR")?.unwrap_or_else(|| home.join("conf"));
        let file = match file {
            // Stock also looks for the name on the class path, which holds the conf folder.
            Some(file) if !file.exists() && conf_dir.join(file).exists() => {
                Some(conf_dir.join(file))
            }
            Some(file) => Some(file.to_owned()),
            None => [conf_dir.join("storm.yaml"), "storm.yaml".into()]
                .into_iter()
                // What cannot be examined is tried, so that the reason is reported.
                .find(|file| file.try_exists().unwrap_or(true)),
        };
        let file = file.as_deref().map(absolute).transpose()?;
        Layers::stack(home, conf_dir, file, Conf::from_options(options)?)
    }

    fn stack(
        home: PathBuf,
        conf_dir: PathBuf,
        file: Option<PathBuf>,
        options: Conf,
    ) -> Result<Layers> {
        let document = file.as_deref().map(Document::read).transpose()?.unwrap_or_default();
        let mut layers = Layers { home, conf_dir, file, document, options, conf: Conf::new() };
        let mut conf = layers.as_written();
        let local_dir = conf.require("storm.local.dir", Conf::path)?;
        let log_dir = conf.path("jstorm.log.dir")?.unwrap_or_else(|| layers.home.join("logs"));
        conf.set("storm.local.dir", absolute(&local_dir)?.as_path());
        conf.set("jstorm.log.dir", absolute(&log_dir)?.as_path());
        conf.set("jstorm.home", layers.home.as_path());
        conf.set("jstorm.conf.dir", layers.conf_dir.as_path());
        conf.set("storm.conf.file", layers.file.as_deref());
        layers.conf = conf;
        Ok(layers)
    }

    /// The merged layers with `%JSTORM_HOME%` filled in, before paths are made absolute.
    pub fn as_written(&self) -> Conf {
        let home = self.home.to_string_lossy();
        let mut written = self.document.conf.overlaid(&self.options);
        for (heir, stocks) in HEIRS {
            if let (None, Some(value)) = (written.get(heir), written.get(stocks).cloned()) {
                written.set(heir, value);
            }
        }
        let merged = Conf::defaults().overlaid(&written);
        let fill = |(key, value): (String, Value)| {
            let value = match value {
                Value::String(text) => retyped(&key, text.replace(HOME_PLACEHOLDER, &home)),
                other => other,
            };
            (key, value)
        };
        merged.into_iter().map(fill).collect()
    }
}

/// Gives text the type of the key's default. Our getters would not mind, but Java code casts.
fn retyped(key: &str, text: String) -> Value {
    let trimmed = text.trim();
    let typed = match DEFAULTS.get(key) {
        Some(Value::List(_)) => Some(Vec::from_iter(trimmed.split(',').map(str::trim)).into()),
        Some(Value::Bool(_)) => trimmed.to_lowercase().parse().ok().map(Value::Bool),
        Some(Value::Int(_)) => trimmed.parse().ok().map(Value::Int),
        Some(Value::Long(_)) => trimmed.parse().ok().map(Value::Long),
        Some(Value::Double(_)) => trimmed.parse().ok().map(Value::Double),
        _ => None,
    };
    typed.unwrap_or(Value::String(text))
}

fn directory_from_env(variable: &str) -> Result<Option<PathBuf>> {
    let Some(dir) = std::env::var_os(variable).filter(|dir| !dir.is_empty()) else {
        return Ok(None);
    };
    let dir = absolute(Path::new(&dir))?;
    if !dir.is_dir() {
        let cause = format!("${variable} names it, but it is not a folder; correct the variable");
        return Err(ConfError::Unreadable { file: dir, cause });
    }
    Ok(Some(dir))
}

/// The home of a binary that took the place of stock's `<home>/bin/jstorm`.
fn home_around_binary() -> Option<PathBuf> {
    let binary = std::env::current_exe().ok()?;
    let home = binary.parent().filter(|dir| dir.ends_with("bin"))?.parent()?;
    (home.join("conf/storm.yaml").exists() || home.join("RELEASE").exists()).then(|| home.into())
}

fn absolute(path: &Path) -> Result<PathBuf> {
    std::path::absolute(path)
        .map_err(|error| ConfError::Unreadable { file: path.to_owned(), cause: error.to_string() })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn options_beat_the_file_which_beats_the_defaults() {
        let shipped = Path::new(env!("CARGO_MANIFEST_DIR")).join("../conf/storm.yaml");
        let options = ["storm.zookeeper.servers=[\"a\", \"b\"]", "x=1,y=2", "topology.workers=3"];
        let options = Conf::from_options(&options.map(String::from)).unwrap();
        let conf =
            Layers::stack("/opt/j".into(), "/etc/j".into(), Some(shipped), options).unwrap().conf;
        assert_eq!(conf.strings("storm.zookeeper.servers").unwrap(), ["a", "b"]);
        assert_eq!(conf.get("storm.local.dir"), Some(&"/opt/j/data".into()));
        assert_eq!(conf.get("jstorm.log.dir"), Some(&"/opt/j/logs".into()));
        assert_eq!(conf.get("nimbus.thrift.port"), Some(&Value::Int(8627)));
        assert_eq!(conf.get("topology.workers"), Some(&Value::Long(3)));
        assert_eq!(conf.get("x"), Some(&"1,y=2".into()));
    }

    #[test]
    fn text_takes_the_type_of_its_default() {
        let written =
            Conf::new().with("drpc.servers", "a, b").with("drpc.port", "1").with("x", "1");
        let conf = Layers::stack("/j".into(), "/j".into(), None, written).unwrap().conf;
        assert_eq!(conf.get("drpc.servers"), Some(&vec!["a", "b"].into()));
        assert_eq!((conf.get("drpc.port"), conf.get("x")), (Some(&1.into()), Some(&"1".into())));
    }

    #[test]
    fn stocks_worker_timeout_holds_for_native_workers_only_if_it_is_set() {
        let [(heir, stocks)] = HEIRS;
        let secs = |written| {
            let conf = Layers::stack("/j".into(), "/j".into(), None, written).unwrap().conf;
            [heir, stocks].map(|key| conf.int_or(key, 0).unwrap())
        };
        assert_eq!(secs(Conf::new()), [20, 240]);
        assert_eq!(secs(Conf::new().with(stocks, 240)), [240, 240]);
        assert_eq!(secs(Conf::new().with(stocks, 90).with(heir, 30)), [30, 90]);
    }

    #[test]
    fn the_defaults_set_each_key_once() {
        let defaults = Document::parse(include_bytes!("../../../conf/defaults.yaml"), "").unwrap();
        assert_eq!(defaults.warnings, [""; 0]);
    }
}
