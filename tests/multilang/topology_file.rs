//! Mistakes in `topology.yaml` are refused before any cluster is asked.

use jstorm_testkit::{Sandbox, run};

const FILE: &str = "\
name: words
spouts:
  - id: lines
    command: python3 lines.py
    fields: [line]
bolts:
  - id: split
    command: python3 split.py
    inputs: [lines]
    streams:
      words: [word, length]
  - id: count
    command: python3 count.py
    parallelism: 2
    inputs:
      - from: split
        stream: words
        grouping: fields
        fields:
          - word
";

fn refusal(sandbox: &Sandbox, text: &str) -> String {
    for script in ["lines.py", "split.py", "count.py"] {
        sandbox.write(&format!("job/{script}"), "");
    }
    sandbox.write("job/t.yaml", text);
    let mut submit = sandbox.command(sandbox.binary());
    let nobody = format!("storm.zookeeper.port={}", sandbox.port());
    submit.args(["-c", "storm.zookeeper.servers=127.0.0.1", "-c", &nobody, "submit", "t.yaml"]);
    run(submit.current_dir(sandbox.dir("job"))).failed()
}

#[test]
fn each_mistake_is_named_with_its_line_and_the_nearest_match() {
    let sandbox = Sandbox::new();
    for (right, wrong, line, named, advice) in [
        ("[lines]", "[line]", 9, r#"unknown component "line""#, r#"did you mean "lines"?"#),
        ("from: split", "from: Spilt", 16, r#"component "Spilt""#, r#"did you mean "split"?"#),
        ("stream: words", "stream: wrods", 17, r#"stream "wrods""#, r#"did you mean "words"?"#),
        (
            "- word\n",
            "- word\n          - lenght\n",
            21,
            r#"field "lenght""#,
            r#"did you mean "length"?"#,
        ),
        ("id: count", "id: split", 12, r#""split" has a duplicate id"#, "rename"),
        (
            "parallelism",
            "paralellism",
            14,
            r#"key "paralellism""#,
            r#"did you mean "parallelism"?"#,
        ),
        ("parallelism: 2", "parallelism: two", 14, r#""count" needs a parallelism"#, "from 1 to"),
        (
            "grouping: fields",
            "grouping: field",
            18,
            r#"grouping "field""#,
            r#"did you mean "fields"?"#,
        ),
        ("grouping: fields", "grouping: all", 18, "takes no `fields`", "remove"),
        ("count.py", "counts.py", 13, r#""counts.py" is not in"#, r#"did you mean "count.py"?"#),
        ("python3 count.py", "count.py", 13, "not on the PATH", "interpreter"),
        ("count.py", "count.py > out", 13, "no shell", "script"),
        ("  - id: count", "    id: count", 12, r#""id" is also on line 7"#, "new item"),
        ("[word, length]", "word, length", 11, "one field", "[a, b]"),
        ("    command: python3 split.py\n", "", 7, "`command` is missing", "add it"),
        ("spouts:", "topology.workers: 2\nspouts:", 2, "topology.workers", "under `config`"),
        ("spouts:", "folder: src\nspouts:", 2, "src", "No such file"),
        ("    streams", "\tstreams", 10, "a tab", "replace it"),
    ] {
        let refusal = refusal(&sandbox, &FILE.replace(right, wrong));
        let place = format!("t.yaml:{line}: ");
        let says_it = |line: &str| [&place, named, advice].iter().all(|part| line.contains(part));
        assert!(refusal.lines().any(says_it), "{wrong:?} gave: {refusal}");
    }
}

#[test]
fn all_mistakes_are_listed_at_once_with_the_same_lines_in_a_file_from_windows() {
    let text = FILE.replace("[lines]", "[line]").replace("- word\n", "- no\n");
    let refusal = refusal(&Sandbox::new(), &format!("\u{feff}{}", text.replace('\n', "\r\n")));
    let lines: Vec<_> = refusal.lines().collect();
    assert_eq!(lines.len(), 3, "{refusal}");
    assert!(lines[1].starts_with("t.yaml:9: "), "{refusal}");
    assert!(lines[2].starts_with("t.yaml:20: ") && lines[2].contains(r#"field "no""#), "{refusal}");
}

#[test]
fn a_dry_run_shows_words_as_they_were_written_and_ships_no_private_file() {
    let sandbox = Sandbox::new();
    for file in [
        "run.py",
        "lib/a.py",
        ".env",
        "lib/.netrc",
        "data/a",
        "lib/b.csv",
        ".git/config",
        "venv/pyvenv.cfg",
        "__pycache__/a.pyc",
    ] {
        sandbox.write(&format!("job/{file}"), "");
    }
    let file = sandbox.write(
        "job/t.yml",
        r#"
name: 010
exclude: [data/, "*.csv"]
config: {db.password: hunter2, topology.worker: 2}
spouts:
  - &common {id: on, command: python3 run.py 'a b', fields: [no, 1.10], environment: {DEBUG: yes}}
bolts:
  - <<: *common
    id: off
    command: [python3, run.py, 1.10]
    inputs: {from: on, fields: no}
"#,
    );
    let expected = r#"topology 010
  db.password: "******"
  topology.shellspout.activation: true
  topology.worker: 2
  topology.worker.runtime: "native"
spout on, parallelism 1
  runs python3 run.py
  emits default: no, 1.10
  topology.environment: {"DEBUG":"yes"}
  topology.subprocess.arguments: ["a b"]
bolt off, parallelism 1
  runs python3 run.py
  reads default of on: by no
  emits default: no, 1.10
  topology.environment: {"DEBUG":"yes"}
  topology.subprocess.arguments: ["1.10"]
files
  lib/a.py
  run.py
  t.yml
"#;
    let mut submit = sandbox.command(sandbox.binary());
    let outcome = run(submit.args(["submit", "--dry-run", &file]));
    let warning =
        r#"line 4: "topology.worker" is not a known setting; did you mean topology.workers?"#;
    assert!(outcome.stderr.contains(warning), "{outcome:?}");
    assert_eq!(outcome.ok(), expected);
}
