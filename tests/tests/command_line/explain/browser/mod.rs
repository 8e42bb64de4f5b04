//! A page in a headless browser, which can look up no host.

mod chromium;
mod firefox;

use serde_json::{Value, json};
use std::path::Path;

/// What each browser does in its own way.
trait Driver {
    /// Returns once the page has loaded.
    fn open(&mut self, url: &str, width: u32);
    /// The value of an expression, or of the promise that it gives.
    fn evaluate(&mut self, code: &str) -> Value;
    fn click_at(&mut self, x: i64, y: i64);
    fn press(&mut self, key: &str);
    /// The errors on the console, and in Chromium each request after that for the page itself.
    fn complaints(&mut self) -> Vec<Value>;
}

pub struct Browser(Box<dyn Driver>);

impl Browser {
    pub fn chromium() -> Self {
        Self(Box::new(chromium::Chromium::start()))
    }

    /// Chromium, and then Firefox.
    pub fn each() -> impl Iterator<Item = Self> {
        let starts: [fn() -> Self; 2] = [Self::chromium, || Self(Box::new(firefox::Firefox::start()))];
        starts.into_iter().map(|start| start())
    }

    /// `view` is what follows the `#` of a link.
    pub fn open(&mut self, page: &Path, view: &str) {
        self.open_at_width(page, view, 1600);
    }

    pub fn open_at_width(&mut self, page: &Path, view: &str, width: u32) {
        self.0.open(&format!("file://{}#{view}", page.display()), width);
        self.settle();
    }

    pub fn evaluate(&mut self, code: &str) -> Value {
        self.0.evaluate(code)
    }

    /// Waits until the page has acted, and then for a few frames, in which it writes the rows that have come into view.
    pub fn settle(&mut self) {
        self.evaluate(
            "(async () => {
                for (let frames = 0; frames < 3; frames += document.body.ariaBusy !== 'true') await new Promise(done => requestAnimationFrame(done));
            })()",
        );
    }

    /// The text of each element that a selector matches.
    pub fn texts(&mut self, selector: &str) -> Vec<String> {
        let code = format!("[...document.querySelectorAll({})].map(found => found.textContent)", json!(selector));
        serde_json::from_value(self.evaluate(&code)).unwrap()
    }

    /// Clicks with the mouse on the first element that a selector matches and whose text has this in it.
    pub fn click(&mut self, selector: &str, text: &str) {
        let (selector, text) = (json!(selector), json!(text));
        let point = self.evaluate(&format!(
            "(() => {{
                const all = [...document.querySelectorAll({selector})];
                const found = all.find(one => one.textContent === {text}) ?? all.find(one => one.textContent.includes({text}));
                found.scrollIntoView({{ block: 'nearest', inline: 'nearest' }});
                const box = found.getClientRects()[0];
                return [Math.round(box.x + box.width / 2), Math.round(box.y + box.height / 2)];
            }})()"
        ));
        self.0.click_at(point[0].as_i64().unwrap(), point[1].as_i64().unwrap());
        self.settle();
    }

    /// A key by its name, such as `n` or `ArrowDown`.
    pub fn press(&mut self, key: &str) {
        self.0.press(key);
        self.settle();
    }

    pub fn complaints(&mut self) -> Vec<Value> {
        self.0.complaints()
    }
}
