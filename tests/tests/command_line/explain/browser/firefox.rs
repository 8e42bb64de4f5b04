//! Firefox, driven through Marionette on a port that it picks on this machine.

use super::Driver;
use serde_json::{Value, json};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Command, Stdio};
use std::time::Duration;
use tempfile::TempDir;

const PREFERENCES: &str = r#"
user_pref("marionette.port", 0);
user_pref("network.dns.disabled", true);
user_pref("network.proxy.type", 0);
user_pref("network.captive-portal-service.enabled", false);
user_pref("network.connectivity-service.enabled", false);
"#;

pub struct Firefox {
    child: Child,
    stream: BufReader<TcpStream>,
    _profile: TempDir,
}

impl Firefox {
    pub fn start() -> Self {
        let profile = tempfile::tempdir().unwrap();
        std::fs::write(profile.path().join("user.js"), PREFERENCES).unwrap();
        let mut command = Command::new("firefox-esr");
        command
            .args(["--headless", "--marionette", "--no-remote", "--profile"])
            .arg(profile.path())
            .env("HOME", profile.path());
        let mut child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().expect("firefox-esr is installed");
        let port: u16 = loop {
            match std::fs::read_to_string(profile.path().join("MarionetteActivePort")).map(|text| text.trim().parse()) {
                Ok(Ok(port)) => break port,
                _ => std::thread::sleep(Duration::from_millis(50)),
            }
            assert_eq!(child.try_wait().unwrap(), None, "firefox has ended");
        };
        let mut firefox =
            Self { child, stream: BufReader::new(TcpStream::connect(("127.0.0.1", port)).unwrap()), _profile: profile };
        firefox.receive();
        firefox.call("NewSession", json!({}));
        firefox
    }

    fn receive(&mut self) -> Value {
        let mut length = Vec::new();
        self.stream.read_until(b':', &mut length).unwrap();
        let mut bytes =
            vec![0; String::from_utf8_lossy(&length).trim_end_matches(':').parse().expect("firefox is running")];
        self.stream.read_exact(&mut bytes).unwrap();
        serde_json::from_slice(&bytes).unwrap()
    }

    fn call(&mut self, command: &str, params: Value) -> Value {
        let message = json!([0, 1, format!("WebDriver:{command}"), params]).to_string();
        self.stream.get_mut().write_all(format!("{}:{message}", message.len()).as_bytes()).unwrap();
        let mut reply = self.receive();
        assert!(reply[2].is_null(), "{message}: {reply}");
        reply[3]["value"].take()
    }
}

impl Driver for Firefox {
    fn open(&mut self, url: &str, width: u32) {
        // A window cannot be as narrow as a telephone, so this is as near as it gets.
        self.call("SetWindowRect", json!({ "width": width, "height": 990 }));
        self.call("Navigate", json!({ "url": "about:blank" }));
        self.call("Navigate", json!({ "url": url }));
        self.evaluate("(window.errors = [], addEventListener('error', event => errors.push(event.message)))");
    }

    fn evaluate(&mut self, code: &str) -> Value {
        self.call("ExecuteScript", json!({ "script": format!("return {code}"), "args": [] }))
    }

    fn click_at(&mut self, x: i64, y: i64) {
        let steps = json!([{ "type": "pointerMove", "x": x, "y": y }, { "type": "pointerDown", "button": 0 }, { "type": "pointerUp", "button": 0 }]);
        self.call("PerformActions", json!({ "actions": [{ "type": "pointer", "id": "mouse", "actions": steps }] }));
    }

    fn press(&mut self, key: &str) {
        let value = match key {
            "Tab" => "\u{e004}",
            "Enter" => "\u{e007}",
            "Escape" => "\u{e00c}",
            "PageDown" => "\u{e00f}",
            "End" => "\u{e010}",
            "ArrowRight" => "\u{e014}",
            "ArrowDown" => "\u{e015}",
            letter => letter,
        };
        let steps = json!([{ "type": "keyDown", "value": value }, { "type": "keyUp", "value": value }]);
        self.call("PerformActions", json!({ "actions": [{ "type": "key", "id": "keyboard", "actions": steps }] }));
    }

    fn complaints(&mut self) -> Vec<Value> {
        serde_json::from_value(self.evaluate("window.errors")).unwrap()
    }
}

impl Drop for Firefox {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}
