use super::slips::{ENCODING_FIX, INDENT_FIX, LOOKALIKE_FIX, SPACE_FIX};
use super::*;

const CLEAN: &str = "storm.zookeeper.servers:\n  - zk1\n  - \"zk2\"\nnimbus.thrift.port: 7627\n";

fn load(text: &str) -> Result<Document, String> {
    Document::parse(text.as_bytes(), "storm.yaml").map_err(|error| error.to_string())
}

#[test]
fn files_as_people_save_them_equal_the_clean_file() {
    let clean = load(CLEAN).unwrap().conf;
    assert_eq!(clean.strings("storm.zookeeper.servers").unwrap(), ["zk1", "zk2"]);
    for saved in [
        format!("\u{feff}{CLEAN}"),
        CLEAN.replace('\n', "\r\n"),
        CLEAN.lines().map(|line| format!(" {line}\n#\tnote\n")).collect(),
        CLEAN.replace("7627", "7627\t# port"),
        format!("---\n{CLEAN}---\n"),
        format!("nimbus.thrift.port: 1\n{CLEAN}"),
        "storm.zookeeper.servers: [zk1,\nzk2]\nnimbus.thrift.port: 7627".to_owned(),
    ] {
        assert_eq!(load(&saved).unwrap().conf, clean, "{saved:?}");
    }
    let gbk_comment = [b"# \xc5\xe4\xd6\xc3\n", CLEAN.as_bytes()].concat();
    assert_eq!(Document::parse(&gbk_comment, "").unwrap().conf, clean);
    assert!(load("# only a comment\n").unwrap().conf.is_empty());
}

#[test]
fn a_repeated_key_is_reported_with_both_lines() {
    assert_eq!(
        load("a: 1\nb: 2\na: 3\n").unwrap().warnings,
        ["storm.yaml:3: a is also set on line 1; the later value is used"]
    );
}

#[test]
fn slips_are_refused_with_the_line_and_the_fix() {
    for (text, line, fix) in [
        ("a: 1\nui.port:9099\nb: 2\n", 2, SPACE_FIX),
        ("ui.port:9099\n", 1, SPACE_FIX),
        ("ui.port:9099\n\nb: 2\n", 1, SPACE_FIX),
        ("a: x\n ui.port:9099\n", 2, SPACE_FIX),
        ("supervisor.slots.ports:\n drpc.port:1\n", 2, SPACE_FIX),
        ("a: 1\nui.port 9099\n# x\nb: 2\n", 2, "colon is missing"),
        (" a: 1\nb: 2\n", 2, INDENT_FIX),
        ("a: 1\n b: 2\n", 2, INDENT_FIX),
        ("a:\n  - x\n b: 2\n", 3, INDENT_FIX),
        ("a:\n  - 6700\n   - 6701\n", 3, INDENT_FIX),
        ("supervisor.slots.ports:\n# - 1\n storm.local.dir: /data\n", 3, INDENT_FIX),
        ("a:\n\t- x\n", 2, "tab"),
        ("a: x\n\tb: y\n", 2, "tab"),
        ("a: %JSTORM_HOME%/data\n", 1, "quotes"),
        ("a: !!java.net.URL [x]\n", 1, "tags"),
        ("a: 1\n---\nb: 2\n", 3, "second document"),
        ("a: 1\nb:\u{a0}2\nc: 3\n", 2, LOOKALIKE_FIX),
        ("a: 1\n\u{a0}b: 2\n", 2, LOOKALIKE_FIX),
        ("b：2\n", 1, LOOKALIKE_FIX),
        ("storm.local.dir: “/data”\n", 1, "curly"),
        ("a: caf\u{fffd}\n", 1, ENCODING_FIX),
    ] {
        let error = load(text).unwrap_err();
        let place = format!("storm.yaml:{line}: ");
        assert!(error.starts_with(&place) && error.contains(fix), "{text:?}: {error}");
    }
}

#[test]
fn merges_give_way_to_own_keys() {
    let conf = load("base: &b {x: 1, y: 2}\nother:\n  y: 3\n  <<: *b\n").unwrap().conf;
    assert_eq!(conf.get("other").unwrap().to_string(), "{x=1, y=3}");
}

#[test]
fn alias_bombs_and_deep_nesting_are_refused() {
    let levels = (1..30).map(|n| format!("k{n}: &a{n} [*a{0}, *a{0}, *a{0}]\n", n - 1));
    let bomb = format!("k0: &a0 x\n{}", levels.collect::<String>());
    assert!(load(&bomb).unwrap_err().contains("aliases expand"));
    assert!(load(&format!("a: {}", "[".repeat(10_000))).is_err());
    let wrapped = format!("{}*a10{}", "&w [".repeat(60), "]".repeat(60));
    let copies = format!("{}\nz: {wrapped}", bomb.lines().take(11).collect::<Vec<_>>().join("\n"));
    assert!(load(&copies).unwrap_err().contains("aliases expand"));
}

#[test]
fn written_yaml_reads_back() {
    let conf = Conf::defaults()
        .with("text: #", "yes \"\\ \n配置 🦀")
        .with("numbers", vec![1e-9, 1e10, f64::NEG_INFINITY])
        .with("map", Conf::new().with("010", "010"));
    assert!(conf.to_yaml().is_ascii());
    assert_eq!(load(&conf.to_yaml()).unwrap().conf, conf);
}
