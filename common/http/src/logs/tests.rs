use std::fs;
use std::io::Write;
use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::time::SystemTime;

use tempfile::TempDir;

use super::page::{self, Cursor};
use super::search::Search;
use super::*;

struct Logs {
    folder: LocalFolder,
    home: TempDir,
}

impl Logs {
    fn with(conf: Conf) -> Logs {
        let home = tempfile::tempdir().unwrap();
        fs::create_dir_all(home.path().join("logs/t")).unwrap();
        let conf = conf.with("jstorm.home", home.path());
        let conf = conf.with("storm.local.dir", home.path().join("logs/data").as_path());
        Logs { folder: LocalFolder::from_conf(&conf).unwrap(), home }
    }

    fn new() -> Logs {
        Logs::with(Conf::new())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.home.path().join("logs").join(name)
    }

    fn append(&self, name: &str, bytes: impl AsRef<[u8]>) {
        let file = fs::File::options().create(true).append(true).open(self.path(name));
        file.unwrap().write_all(bytes.as_ref()).unwrap();
    }

    fn set_modified(&self, name: &str, time: SystemTime) {
        fs::File::open(self.path(name)).unwrap().set_modified(time).unwrap();
    }

    fn page(&self, name: &str, cursor: Cursor, bytes: u64) -> Page {
        page::read(&self.folder, name, cursor, bytes, None).unwrap()
    }

    fn search(&self, name: &str, text: &str, cursor: Cursor, limit: usize) -> Matches {
        let search = Search::new(text, true, self.folder.encoding()).unwrap();
        search.run(&*self.folder.open(name).unwrap(), cursor, limit).unwrap()
    }
}

fn texts(lines: &[Line]) -> Vec<&str> {
    lines.iter().map(|line| line.text.as_str()).collect()
}

#[test]
fn pages_cover_a_file_exactly_in_either_direction() {
    let (logs, mut dice) = (Logs::new(), fastrand::Rng::with_seed(7));
    let line = |_| "a词🦀".repeat(dice.usize(..12)) + ["\n", "\r\n"][dice.usize(..2)];
    let text = (0..40).map(line).collect::<String>() + "unended";
    logs.append("a.log", &text);
    logs.set_modified("a.log", SystemTime::UNIX_EPOCH);
    for bytes in [8, 50, 100, 5000] {
        let (mut forwards, mut backwards) = (Vec::new(), Vec::new());
        let (mut from, mut to) = (0, text.len() as u64);
        while from < text.len() as u64 {
            let page = logs.page("a.log", Cursor::From(from), bytes);
            assert!(page.start == from && page.end > from);
            from = page.end;
            forwards.extend(page.lines);
        }
        while to > 0 {
            let page = logs.page("a.log", Cursor::To(to), bytes);
            assert!(page.end == to && page.start < to);
            to = page.start;
            backwards.splice(..0, page.lines);
        }
        for lines in [forwards, backwards] {
            assert!(lines.iter().all(|it| text[it.offset as usize..].starts_with(&it.text)));
            assert_eq!(texts(&lines).concat(), text.replace(['\r', '\n'], ""), "{bytes}");
            assert!(bytes < 100 || texts(&lines) == Vec::from_iter(text.lines()));
        }
    }
}

#[test]
fn a_follower_misses_nothing_at_either_kind_of_rotation() {
    for is_renamed in [true, false] {
        let logs = Logs::new();
        logs.append("a.log", "a first line\n");
        let mut last = logs.page("a.log", Cursor::To(u64::MAX), 100);
        logs.append("a.log", "second\n");
        if is_renamed {
            fs::rename(logs.path("a.log"), logs.path("a.log.1")).unwrap();
        } else {
            fs::copy(logs.path("a.log"), logs.path("a.log.1")).unwrap();
            fs::write(logs.path("a.log"), "").unwrap();
        }
        logs.append("a.log", "third\n");
        for expected in [&["second"][..], &["third"], &[]] {
            let (from, generation) = (Cursor::From(last.end), Some(last.generation));
            last = page::read(&logs.folder, "a.log", from, 100, generation).unwrap();
            assert_eq!(texts(&last.lines), expected);
        }
    }
}

#[test]
fn a_half_written_line_waits_for_its_end() {
    let logs = Logs::new();
    logs.append("a.log", "whole\nha");
    // On a slow machine the file may have aged in between.
    let page = (0..100)
        .map(|_| {
            logs.set_modified("a.log", SystemTime::now());
            logs.page("a.log", Cursor::From(0), 100)
        })
        .find(|page| page.end == 6)
        .unwrap();
    assert_eq!((texts(&page.lines), page.size), (vec!["whole"], 6));
    logs.append("a.log", "lf\n");
    assert_eq!(texts(&logs.page("a.log", Cursor::From(6), 100).lines), ["half"]);
}

#[test]
fn a_search_goes_on_where_it_stopped() {
    let logs = Logs::new();
    let line = |n| format!("{} {n}\n", if n % 9000 == 0 { "Ärger (a.*)" } else { "all is well" });
    logs.append("a.log", (0..40_000).map(line).collect::<String>());
    for is_forwards in [true, false] {
        let (mut found, mut next) = (Vec::new(), Some(if is_forwards { 0 } else { u64::MAX }));
        while let Some(offset) = next {
            let cursor = if is_forwards { Cursor::From(offset) } else { Cursor::To(offset) };
            let reply = logs.search("a.log", "ärger (A.*", cursor, 2);
            found.extend(reply.matches.into_iter().map(|it| it.text + "\n"));
            next = reply.next;
        }
        if !is_forwards {
            found.reverse();
        }
        assert_eq!(found, Vec::from_iter((0..40_000).step_by(9000).map(line)));
    }
}

#[test]
fn neither_an_offset_nor_a_search_gets_at_a_secret() {
    let logs = Logs::new();
    logs.append("a.log", "db.password=hunter2, ok\n");
    assert_eq!(texts(&logs.page("a.log", Cursor::From(14), 100).lines), ["*****, ok"]);
    assert_eq!(logs.search("a.log", "hunt", Cursor::From(0), 1).matches, []);
}

#[test]
fn nothing_outside_the_folder_is_served() {
    let logs = Logs::new();
    fs::create_dir_all(logs.path("data/nimbus")).unwrap();
    fs::create_dir(logs.path("../logs-too")).unwrap();
    for name in ["../logs-too/a.log", "data/nimbus/token", "t/t.hprof", "t/a.log"] {
        logs.append(name, "text");
    }
    let links = [("out", "../logs-too"), ("out.log", "../logs-too/a.log"), ("h.log", "t/t.hprof")];
    for (link, target) in links.into_iter().chain([("in.log", "t/a.log")]) {
        symlink(target, logs.path(link)).unwrap();
    }
    nix::unistd::mkfifo(&logs.path("pipe.log"), nix::sys::stat::Mode::S_IRWXU).unwrap();
    let status = |path: &str| logs.folder.open(path).err().map(|it| it.status.as_u16());
    let outside =
        "../logs-too/a.log out/a.log out.log data/nimbus/token t/t.hprof t/t.hprof/. h.log";
    for path in outside.split(' ') {
        assert_eq!(status(path), Some(403), "{path}");
    }
    for path in [
        logs.path("../logs-too/a.log").canonicalize().unwrap().to_str().unwrap(),
        "pipe.log",
        "t",
        "",
    ] {
        assert_eq!(status(path), Some(404), "{path}");
    }
    assert_eq!(status("in.log"), None);
    assert!(logs.folder.list("out").is_err());
    assert!(logs.folder.list("").unwrap().iter().all(|it| !it.name.starts_with("out")));
}

#[test]
fn an_error_is_found_in_its_workers_files() {
    let logs = Logs::new();
    logs.append("t/t-worker-1.log", "start\ntask 3: boom token=abc\n    at x\n");
    logs.append("t/t-worker-1.log.out", "hello\nno such file\n");
    logs.append("t/t-worker-12.log", "another's\n");
    let place = |error| {
        let Place { file, offset, found } = files::locate(&logs.folder, "t", 1, error).unwrap();
        format!("{file} {offset} {found}")
    };
    assert_eq!(place("boom token=******\nat x"), "t/t-worker-1.log 6 true");
    assert_eq!(place("The worker exited\nno such file\n"), "t/t-worker-1.log.out 6 true");
    assert_eq!(place("another's"), "t/t-worker-1.log 38 false");
}

#[test]
fn logs_are_read_in_the_configured_encoding() {
    let logs = Logs::with(Conf::new().with(ENCODING_KEY, "GBK"));
    logs.append("a.log", b"ok\n\xb4\xed\xce\xf3\n");
    let found = logs.search("a.log", "错误", Cursor::From(0), 1).matches;
    assert_eq!(found, [Line { offset: 3, text: "错误".to_owned() }]);
}
