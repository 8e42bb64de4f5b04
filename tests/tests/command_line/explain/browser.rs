//! Headless Chromium, driven through its DevTools pipe. It can look up no host.

use serde_json::{Value, json};
use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};
use tempfile::TempDir;

pub struct Browser {
    child: Child,
    replies: BufReader<ChildStdout>,
    session: Option<Value>,
    calls: u64,
    events: Vec<Value>,
    _profile: TempDir,
}

impl Browser {
    /// Returns once the page has loaded and has been drawn.
    pub fn open(page: &Path) -> Self {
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
        let screen = json!({ "width": 1600, "height": 900, "deviceScaleFactor": 1, "mobile": false });
        browser.call("Emulation.setDeviceMetricsOverride", screen);
        browser.events.clear();
        browser.call("Page.navigate", json!({ "url": format!("file://{}", page.display()) }));
        while !browser.events.iter().any(|event| event["method"] == "Page.loadEventFired") {
            let event = browser.receive();
            browser.events.push(event);
        }
        browser.settle();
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

    pub fn evaluate(&mut self, code: &str) -> Value {
        let params = json!({ "expression": code, "returnByValue": true, "awaitPromise": true });
        let mut reply = self.call("Runtime.evaluate", params);
        assert!(reply["exceptionDetails"].is_null(), "{code}: {reply}");
        reply["result"]["value"].take()
    }

    /// Waits for a few frames, in which the page writes the rows that have come into view.
    fn settle(&mut self) {
        self.evaluate("(async () => { for (const _ of [1, 2, 3]) await new Promise(requestAnimationFrame); })()");
    }

    /// The text of each element that a selector matches.
    pub fn texts(&mut self, selector: &str) -> Vec<String> {
        let code = format!("[...document.querySelectorAll({})].map(found => found.textContent)", json!(selector));
        serde_json::from_value(self.evaluate(&code)).unwrap()
    }

    /// Clicks with the mouse on the first element that a selector matches and whose text starts so.
    pub fn click(&mut self, selector: &str, text: &str) {
        let (selector, text) = (json!(selector), json!(text));
        let point = self.evaluate(&format!(
            "{{ const found = [...document.querySelectorAll({selector})].find(one => one.textContent.startsWith({text}));
                found.scrollIntoView({{ block: 'nearest', inline: 'nearest' }});
                const box = found.getClientRects()[0];
                [box.x + box.width / 2, box.y + box.height / 2] }}"
        ));
        for kind in ["mousePressed", "mouseReleased"] {
            let event = json!({ "type": kind, "x": point[0], "y": point[1], "button": "left", "clickCount": 1 });
            self.call("Input.dispatchMouseEvent", event);
        }
        self.settle();
    }

    pub fn press(&mut self, key: &str) {
        self.call("Input.dispatchKeyEvent", json!({ "type": "keyDown", "key": key }));
        self.settle();
    }

    /// All that has reached the console, and each request after that for the page itself.
    pub fn complaints(&self) -> Vec<&Value> {
        let of = |methods: &'static [&str]| {
            self.events.iter().filter(move |event| methods.iter().any(|&method| event["method"] == method))
        };
        assert!(of(&["Network.requestWillBeSent"]).next().is_some(), "requests are not being seen");
        let console = of(&["Runtime.exceptionThrown", "Runtime.consoleAPICalled", "Log.entryAdded"]);
        console.chain(of(&["Network.requestWillBeSent"]).skip(1)).collect()
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        // Chromium ends, with its children, once its pipe is closed.
        drop(self.child.stdin.take());
        _ = std::io::copy(&mut self.replies, &mut std::io::sink());
        _ = self.child.wait();
    }
}
