//! Drives headless Chromium over the DevTools protocol, with real clicks and keys.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::MetadataExt;
use std::process::{Child, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use jstorm_testkit::debian::CHROMIUM;
use jstorm_testkit::{Sandbox, wait_for};
use serde_json::{Value, json};

const REPLY_DEADLINE: Duration = Duration::from_secs(120);
const FLAGS: [&str; 11] = [
    "--headless",
    "--remote-debugging-pipe",
    "--window-size=1366,768",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.*",
];
/// Chromium reads commands from descriptor 3 and answers on 4.
const WITH_PIPES: &str = r#"exec "$0" "$@" 3<&0 4>&1 </dev/null >chromium.log 2>&1"#;

pub struct Browser {
    process: Child,
    messages: Receiver<Value>,
    session: Option<String>,
    last_id: u64,
    /// Uncaught exceptions, and whatever the Content-Security-Policy has blocked.
    pub faults: Vec<String>,
    _sandbox: Sandbox,
}

impl Browser {
    pub fn start() -> Browser {
        let sandbox = Sandbox::new();
        let mut command = sandbox.command("sh");
        command.args(["-c", WITH_PIPES]).arg(CHROMIUM.find()).args(FLAGS);
        command.arg(format!("--user-data-dir={}", sandbox.dir("profile").display()));
        // As root, Chromium starts only without its own sandbox.
        if sandbox.path().metadata().unwrap().uid() == 0 {
            command.arg("--no-sandbox");
        }
        command.env("HOME", sandbox.path()).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut process = command.spawn().unwrap();
        let (output, (send, messages)) = (process.stdout.take().unwrap(), channel());
        std::thread::spawn(move || {
            let mut texts = BufReader::new(output).split(0).map_while(Result::ok);
            texts.try_for_each(|text| send.send(serde_json::from_slice(&text).unwrap()))
        });
        let faults = Vec::new();
        let mut browser =
            Browser { process, messages, session: None, last_id: 0, faults, _sandbox: sandbox };
        let target = browser.call("Target.createTarget", json!({ "url": "about:blank" }));
        let attach = json!({ "targetId": target["targetId"], "flatten": true });
        let session = browser.call("Target.attachToTarget", attach);
        browser.session = session["sessionId"].as_str().map(str::to_owned);
        browser.call("Runtime.enable", json!({}));
        browser.call("Log.enable", json!({}));
        browser
    }

    /// The result, which is null if the page was replaced during the call.
    fn call(&mut self, method: &str, params: Value) -> Value {
        self.last_id += 1;
        let mut request = json!({ "id": self.last_id, "method": method, "params": params });
        if let Some(session) = &self.session {
            request["sessionId"] = json!(session);
        }
        let input = self.process.stdin.as_mut().unwrap();
        input.write_all(format!("{request}\0").as_bytes()).expect("Chromium has ended");
        loop {
            let message = self.messages.recv_timeout(REPLY_DEADLINE);
            let mut message = message.unwrap_or_else(|cause| panic!("{method}: {cause}"));
            if message["id"] == self.last_id {
                return message["result"].take();
            }
            if message["method"] == "Runtime.exceptionThrown"
                || message["params"]["entry"]["source"] == "security"
            {
                self.faults.push(message["params"].to_string());
            }
        }
    }

    pub fn open(&mut self, url: &str) {
        let outcome = self.call("Page.navigate", json!({ "url": url }));
        assert!(outcome["errorText"].is_null(), "{url}: {outcome}");
    }

    #[track_caller]
    pub fn evaluate(&mut self, script: &str) -> Value {
        let request = json!({ "expression": script, "returnByValue": true, "awaitPromise": true });
        let mut outcome = self.call("Runtime.evaluate", request);
        assert!(outcome["exceptionDetails"].is_null(), "{script}: {outcome}");
        outcome["result"]["value"].take()
    }

    pub fn count(&mut self, selector: &str) -> u64 {
        self.evaluate(&format!("document.querySelectorAll({selector:?}).length")).as_u64().unwrap()
    }

    /// Waits for a visible element that holds `text`, and returns all of its text.
    #[track_caller]
    pub fn see(&mut self, selector: &str, text: &str) -> String {
        self.with_element(selector, text, "it.textContent").as_str().unwrap().to_owned()
    }

    /// Clicks once the pointer would land on the element itself.
    #[track_caller]
    pub fn click(&mut self, selector: &str, text: &str) {
        let middle = "(it.scrollIntoView({ block: 'center' }), [it.getBoundingClientRect()])
            .map((box) => ({ x: box.x + box.width / 2, y: box.y + box.height / 2 }))
            .find(({ x, y }) => !it.disabled && it.contains(document.elementFromPoint(x, y)))";
        let at = self.with_element(selector, text, middle);
        for kind in ["mousePressed", "mouseReleased"] {
            let event = json!({ "type": kind, "x": at["x"], "y": at["y"], "button": "left", "clickCount": 1 });
            self.call("Input.dispatchMouseEvent", event);
        }
    }

    /// Replaces what a field holds.
    #[track_caller]
    pub fn fill(&mut self, selector: &str, text: &str) {
        self.with_element(selector, "", "(it.focus(), it.select(), true)");
        self.call("Input.insertText", json!({ "text": text }));
    }

    #[track_caller]
    pub fn focus(&mut self, selector: &str, text: &str) {
        self.with_element(selector, text, "(it.focus(), document.activeElement === it || null)");
    }

    pub fn press_enter(&mut self) {
        for kind in ["keyDown", "keyUp"] {
            let key =
                json!({ "type": kind, "key": "Enter", "text": "\r", "windowsVirtualKeyCode": 13 });
            self.call("Input.dispatchKeyEvent", key);
        }
    }

    #[track_caller]
    fn with_element(&mut self, selector: &str, text: &str, then: &str) -> Value {
        let script = format!(
            "[...document.querySelectorAll({})].filter((it) => it.checkVisibility() && \
             it.textContent.includes({})).slice(0, 1).map((it) => {then})[0]",
            json!(selector),
            json!(text)
        );
        wait_for(&format!("{text:?} in {selector}"), || {
            assert_eq!(self.faults, [""; 0], "while waiting for {text:?} in {selector}");
            Some(self.evaluate(&script)).filter(|value| !value.is_null())
        })
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        if std::thread::panicking() && self.process.try_wait().is_ok_and(|ended| ended.is_none()) {
            let script = "location.href + '\\n' + document.body.innerText";
            let shown = self.call("Runtime.evaluate", json!({ "expression": script }));
            eprintln!("----- the page\n{:.6000}", shown["result"]["value"].as_str().unwrap_or(""));
        }
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
