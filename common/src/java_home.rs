//! Finds the JVM and the JStorm jars, and hands a JVM our settings.

use std::env;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};

use crate::conf::Conf;

const JAVA_KEY: &str = "storm.java.home";
const API_KEY: &str = "jstorm.api.path";

/// An installed JDK or JRE.
#[derive(Clone, Debug)]
pub struct Java {
    pub home: PathBuf,
    pub program: PathBuf,
    /// 8 for 1.8.0, 17 for 17.0.2.
    pub major: u32,
}

impl Java {
    /// `storm.java.home`, else the `java` on `PATH` as in stock, else `$JAVA_HOME`.
    pub fn find(conf: &Conf) -> Result<Java> {
        if let Some(home) = conf.path(JAVA_KEY)? {
            let program = home.join("bin/java");
            ensure!(
                program.is_file(),
                "there is no Java at {}; set {JAVA_KEY} to a folder that holds bin/java",
                home.display()
            );
            return Java::at(&program);
        }
        let path = env::var_os("PATH").unwrap_or_default();
        let java_home = env::var_os("JAVA_HOME").map(|home| Path::new(&home).join("bin"));
        let mut programs = env::split_paths(&path).chain(java_home).map(|dir| dir.join("java"));
        match programs.find(|program| program.is_file()) {
            Some(program) => Java::at(&program),
            None => bail!("there is no java on PATH; install Java 8 or later, or set {JAVA_KEY}"),
        }
    }

    fn at(program: &Path) -> Result<Java> {
        let program = program.canonicalize()?;
        Java::from_release_file(&program).or_else(|| Java::from_running(&program)).with_context(
            || format!("{} is not a working Java; repair it, or set {JAVA_KEY}", program.display()),
        )
    }

    /// Java 8 keeps its runtime in `jre/`, one level below the `release` file.
    fn from_release_file(program: &Path) -> Option<Java> {
        let home = program.parent()?.parent()?;
        let home = if home.ends_with("jre") { home.parent()? } else { home };
        let release = fs::read_to_string(home.join("release")).ok()?;
        let major = major_version(property(&release, "JAVA_VERSION")?)?;
        Some(Java { home: home.to_owned(), program: program.to_owned(), major })
    }

    /// For the wrapper scripts of version managers, which only the JVM can see through.
    fn from_running(program: &Path) -> Option<Java> {
        let output = Command::new(program).args(["-XshowSettings:properties", "-version"]).output();
        let settings = String::from_utf8_lossy(&output.ok()?.stderr).into_owned();
        let home = PathBuf::from(property(&settings, "java.home")?);
        let major = major_version(property(&settings, "java.version")?)?;
        Some(Java { program: home.join("bin/java"), home, major })
    }

    /// The library that embeds this JVM in a process.
    pub fn libjvm(&self) -> Result<PathBuf> {
        let arch = if env::consts::ARCH == "x86_64" { "amd64" } else { env::consts::ARCH };
        let name = format!("server/{}jvm{}", env::consts::DLL_PREFIX, env::consts::DLL_SUFFIX);
        let folders = ["lib", "jre/lib"].map(|lib| self.home.join(lib));
        let mut places =
            folders.iter().flat_map(|lib| [lib.join(&name), lib.join(arch).join(&name)]);
        places.find(|library| library.is_file()).with_context(|| {
            format!("the Java at {} has no {name}; set {JAVA_KEY} to another", self.home.display())
        })
    }
}

fn property<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    let mut pairs = text.lines().filter_map(|line| line.split_once('='));
    pairs.find(|(key, _)| key.trim() == name).map(|(_, value)| value.trim().trim_matches('"'))
}

fn major_version(version: &str) -> Option<u32> {
    let version = version.strip_prefix("1.").unwrap_or(version);
    version.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}

/// `jstorm-core`, which is the API that Java topologies are written against, and its libraries.
#[derive(Clone, Debug)]
pub struct ApiJars {
    pub core: PathBuf,
    /// The class path: `core`, then the other jars beside it and in `lib/`.
    pub jars: Vec<PathBuf>,
}

impl ApiJars {
    /// Looks at `jstorm.api.path`, which names the jar or its folder, else in the JStorm home.
    pub fn find(conf: &Conf) -> Result<ApiJars> {
        let place = conf.path(API_KEY)?.or(conf.path("jstorm.home")?).unwrap_or_else(|| ".".into());
        let place = std::path::absolute(place)?;
        let folder = if place.is_file() { place.parent().unwrap_or(&place) } else { &place };
        let all = [jars_in(folder)?, jars_in(&folder.join("lib"))?].concat();
        let (cores, others): (Vec<_>, Vec<_>) = all.into_iter().partition(|jar| is_core(jar));
        let core = match &cores[..] {
            _ if place.is_file() => place.clone(),
            [core] => core.clone(),
            [] => bail!(
                "there is no jstorm-core jar in {}; set JSTORM_HOME or {API_KEY} to the folder \
                 of a JStorm release, or run `jstorm fetch_jars`",
                place.display()
            ),
            _ => bail!("{} holds several jstorm-core jars; name one in {API_KEY}", place.display()),
        };
        let others = others.into_iter().filter(|jar| *jar != core);
        Ok(ApiJars { jars: std::iter::once(core.clone()).chain(others).collect(), core })
    }
}

fn is_core(jar: &Path) -> bool {
    let name = jar.file_stem().unwrap_or_default().to_string_lossy();
    name.starts_with("jstorm-core") && !name.ends_with("-sources") && !name.ends_with("-javadoc")
}

/// The jars of a folder, sorted; none if it does not exist.
pub fn jars_in(folder: &Path) -> Result<Vec<PathBuf>> {
    if !folder.is_dir() {
        return Ok(Vec::new());
    }
    let entries = fs::read_dir(folder).and_then(|dir| dir.map(|entry| Ok(entry?.path())).collect());
    let mut jars: Vec<PathBuf> =
        entries.with_context(|| format!("cannot list {}", folder.display()))?;
    jars.retain(|path| path.extension().is_some_and(|extension| extension == "jar"));
    jars.sort();
    Ok(jars)
}

/// Writes `conf` to a private `storm.yaml` in `dir`, and returns the `-D` options that make
/// stock's classes read it. A file, unlike `-Dstorm.options`, stays out of `ps` and is not
/// submitted as topology conf. The caller has resolved `storm.zookeeper.root`.
pub fn write_jvm_conf(conf: &Conf, dir: &Path) -> Result<Vec<String>> {
    let path = dir.join("storm.yaml");
    // These describe this process, and a submitter may copy its whole conf into a topology.
    let mut shared = conf.clone();
    for key in ["jstorm.home", "jstorm.conf.dir", "storm.conf.file"] {
        shared.remove(key);
    }
    let write = || -> std::io::Result<()> {
        fs::create_dir_all(dir)?;
        let mut file = tempfile::NamedTempFile::new_in(dir)?;
        file.write_all(shared.to_yaml().as_bytes())?;
        file.persist(&path)?;
        Ok(())
    };
    write().with_context(|| format!("cannot write {}", path.display()))?;
    Ok(vec![
        format!("-Dstorm.conf.file={}", path.display()),
        format!("-Djstorm.home={}", conf.string_or("jstorm.home", ".")?),
    ])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_installed_java_describes_itself_the_same_both_ways() {
        let java = Java::find(&Conf::new()).unwrap();
        let asked = Java::from_running(&java.program).unwrap();
        assert_eq!(asked.major, java.major);
        assert_eq!(asked.libjvm().unwrap(), java.libjvm().unwrap());
        assert_eq!(["1.8.0_412", "17.0.2", "25-ea"].map(major_version), [8, 17, 25].map(Some));
    }

    #[test]
    fn one_core_jar_leads_the_class_path() {
        let home = tempfile::tempdir().unwrap();
        let home = home.path();
        fs::create_dir(home.join("lib")).unwrap();
        let touch = |name| fs::write(home.join(name), "").map(|()| home.join(name)).unwrap();
        let conf = Conf::new().with("jstorm.home", home);
        let library = touch("lib/clojure.jar");
        assert!(ApiJars::find(&conf).unwrap_err().to_string().contains("no jstorm-core jar"));
        let old = touch("jstorm-core-2.2.1.jar");
        assert_eq!(ApiJars::find(&conf).unwrap().jars, [old, library.clone()]);
        let new = touch("jstorm-core-2.4.0.jar");
        assert!(ApiJars::find(&conf).unwrap_err().to_string().contains("several"));
        assert_eq!(ApiJars::find(&conf.with(API_KEY, new.as_path())).unwrap().jars, [new, library]);
    }
}
