//! Chromium, driven through its DevTools pipe.

use super::Driver;
use serde_json::{Value, json};
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};
use tempfile::TempDir;

pub struct Chromium {
    child: Child,
    replies: BufReader<ChildStdout>,
    session: Option<Value>,
    calls: u64,
    events: Vec<Value>,
    _profile: TempDir,
}

impl Chromium {
    pub fn start() -> Self {
        let profile = tempfile::tempdir().unwrap();
        // The pipe is descriptors 3 and 4. The sandbox cannot start as root, which tests often are.
        let script = "exec chromium --headless --no-sandbox --disable-gpu --disable-dev-shm-usage --no-first-run \
            --disable-background-networking --disable-component-update --no-proxy-server \
            --host-resolver-rules='MAP * ~NOTFOUND' --remote-debugging-pipe --user-data-dir=\"$0\" \
            3<&0 4>&1 </dev/null >/dev/null 2>&1";
        let mut command = Command::new("sh");
        command.args(["-c", script]).arg(profile.path()).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = command.spawn().unwrap();
        let replies = BufReader::new(child.stdout.take().unwrap());
        let mut browser = Self { child, replies, session: None, calls: 0, events: Vec::new(), _profile: profile };
        let target = browser.call("Target.createTarget", json!({ "url": "about:blank" }))["targetId"].take();
        let mut attached = browser.call("Target.attachToTarget", json!({ "targetId": target, "flatten": true }));
        browser.session = Some(attached["sessionId"].take());
        for domain in ["Page", "Runtime", "Log", "Network"] {
            browser.call(&format!("{domain}.enable"), json!({}));
        }
        browser
    }

    fn receive(&mut self) -> Value {
        let mut bytes = Vec::new();
        self.replies.read_until(0, &mut bytes).unwrap();
        assert_eq!(bytes.pop(), Some(0), "chromium has ended, or is not installed");
        serde_json::from_slice(&bytes).unwrap()
    }

    fn call(&mut self, method: &str, params: Value) -> Value {
        self.calls += 1;
        let mut message = json!({ "id": self.calls, "method": method, "params": params });
        self.session.iter().for_each(|session| message["sessionId"] = session.clone());
        self.child.stdin.as_ref().unwrap().write_all(format!("{message}\0").as_bytes()).expect("chromium is installed");
        loop {
            let mut reply = self.receive();
            if reply["id"] == self.calls {
                assert!(reply["error"].is_null(), "{method}: {reply}");
                return reply["result"].take();
            }
            assert_ne!(reply["method"], "Page.javascriptDialogOpening");
            self.events.push(reply);
        }
    }
}

impl Driver for Chromium {
    fn open(&mut self, url: &str, width: u32) {
        let screen = json!({ "width": width, "height": 900, "deviceScaleFactor": 1, "mobile": false });
        self.call("Emulation.setDeviceMetricsOverride", screen);
        for url in ["about:blank", url] {
            self.events.clear();
            self.call("Page.navigate", json!({ "url": url }));
            while !self.events.iter().any(|event| event["method"] == "Page.loadEventFired") {
                let event = self.receive();
                self.events.push(event);
            }
        }
    }

    fn evaluate(&mut self, code: &str) -> Value {
        let params = json!({ "expression": code, "returnByValue": true, "awaitPromise": true });
        let mut reply = self.call("Runtime.evaluate", params);
        assert!(reply["exceptionDetails"].is_null(), "{code}: {reply}");
        reply["result"]["value"].take()
    }

    fn click_at(&mut self, x: i64, y: i64) {
        for kind in ["mousePressed", "mouseReleased"] {
            self.call(
                "Input.dispatchMouseEvent",
                json!({ "type": kind, "x": x, "y": y, "button": "left", "clickCount": 1 }),
            );
        }
    }

    fn press(&mut self, key: &str) {
        let (text, code) = (if key.len() == 1 { key } else { "" }, if key == "Tab" { 9 } else { 0 });
        self.call(
            "Input.dispatchKeyEvent",
            json!({ "type": "keyDown", "key": key, "text": text, "windowsVirtualKeyCode": code }),
        );
    }

    fn complaints(&mut self) -> Vec<Value> {
        let of = |methods: &'static [&str]| {
            self.events.iter().filter(move |event| methods.iter().any(|&method| event["method"] == method))
        };
        assert!(of(&["Network.requestWillBeSent"]).next().is_some(), "requests are not being seen");
        let console = of(&["Runtime.exceptionThrown", "Runtime.consoleAPICalled", "Log.entryAdded"]);
        console.chain(of(&["Network.requestWillBeSent"]).skip(1)).cloned().collect()
    }
}

impl Drop for Chromium {
    fn drop(&mut self) {
        // Chromium ends, with its children, once its pipe is closed.
        drop(self.child.stdin.take());
        _ = std::io::copy(&mut self.replies, &mut std::io::sink());
        _ = self.child.wait();
    }
}
