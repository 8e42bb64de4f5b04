//! Random sequences of copies and launches that have no race and only one possible outcome.

use fastrand::Rng;

const KERNELS: &str = include_str!("kernels.ir");
const ELEMENTWISE: &[&str] = &[
    "map",
    "map",
    "map",
    "guarded",
    "guarded",
    "guarded",
    "tail",
    "fill",
    "twice",
    "sparse",
    "narrow",
    "packed",
    "keyed",
    "either",
    "optional",
    "divide",
    "accumulate",
    "read_variables",
    "raise",
    "report",
];
const NEIGHBOURING: &[&str] = &["neighbour", "mirror", "walk"];
const SHAPES: &[&str] = &[
    "grid 4 block 8",
    "grid 4 block 8",
    "grid 2 block 8",
    "grid 1 block 32",
    "grid 2 block (4, 4, 1)",
    "grid %rounded block 8",
    "grid %rounded block 8",
    "grid %blocks block 8",
];
const SIZES: &[&str] = &["256", "256", "256", "320", "128", "%bytes", "%bytes"];

struct Writer {
    rng: Rng,
    text: String,
    names: usize,
    /// Distinct allocations on the device, and on the host.
    buffers: Vec<&'static str>,
    arrays: Vec<&'static str>,
    /// What most steps use, so that they have to do with each other.
    shape: &'static str,
    size: &'static str,
    /// The counters of the loops around the current step.
    counters: Vec<String>,
    /// Whether buffers may be reached in ways that cannot be traced.
    is_obscure: bool,
}

pub fn program(seed: u64) -> String {
    let mut rng = Rng::with_seed(seed);
    let mut buffers = vec!["%a", "%b", ["%c", "%c", "@resident", "@published"][rng.usize(..4)]];
    let mut arrays = vec!["@seen", "@unseen", "%local"];
    rng.shuffle(&mut arrays);
    buffers.truncate(rng.usize(2..=3));
    arrays.truncate(rng.usize(1..=2));
    let (shape, size) = (SHAPES[rng.usize(..SHAPES.len())], SIZES[rng.usize(..SIZES.len())]);
    let inputs = [("n", [0, 5, 20, 32][rng.usize(..4)]), ("blocks", [-1, 0, 3, 4, 4][rng.usize(..5)])];
    let inputs = inputs.into_iter().chain([("k", rng.i64(0..4)), ("trips", rng.i64(0..4))]);
    let (mut head, mut text) = (String::new(), String::from("fn @main() {\nentry:\n"));
    for (name, value) in inputs {
        head += &format!("export global @{name}: i64 = {value}\n");
        text += &format!("  %{name}: i64 = load @{name}\n");
    }
    // With no other root, nothing can look at internal variables once @main has ended.
    let kernels = if rng.bool() { KERNELS.replace("export kernel", "kernel") } else { KERNELS.into() };
    let is_obscure = rng.u8(..4) == 0;
    let mut writer = Writer { rng, text, names: 0, buffers, arrays, shape, size, counters: Vec::new(), is_obscure };
    writer.main();
    format!("{kernels}\n{head}\n{}}}\n", writer.text)
}

macro_rules! line {
    ($writer:expr, $($format:tt)*) => {{
        let line = format!($($format)*);
        $writer.text += &format!("  {line}\n");
    }};
}

impl Writer {
    fn pick(&mut self, choices: &[&'static str]) -> &'static str {
        choices[self.rng.usize(..choices.len())]
    }

    fn usually(&mut self, usual: &'static str, others: &[&'static str]) -> &'static str {
        if self.rng.u8(..5) == 0 { self.pick(others) } else { usual }
    }

    fn name(&mut self) -> String {
        self.names += 1;
        format!("v{}", self.names)
    }

    fn buffer(&mut self) -> &'static str {
        self.buffers[self.rng.usize(..self.buffers.len())]
    }

    fn array(&mut self) -> &'static str {
        self.arrays[self.rng.usize(..self.arrays.len())]
    }

    /// A buffer, or a pointer that is one of two.
    fn some_buffer(&mut self) -> &'static str {
        if self.is_obscure && self.rng.u8(..3) == 0 { "%either" } else { self.buffer() }
    }

    /// A few elements into an allocation, now and then.
    fn shifted(&mut self, base: &str) -> String {
        let by = match self.rng.u8(..10) {
            0 => "1".into(),
            1 if let Some(counter) = self.counters.last() => counter.clone(),
            _ => return base.into(),
        };
        let name = self.name();
        line!(self, "%{name}: ptr = offset {base}, i64, {by}");
        format!("%{name}")
    }

    fn main(&mut self) {
        line!(self, "%padded: i64 = add %n, 7  %rounded: i64 = sdiv %padded, 8  %bytes: i64 = mul %n, 8");
        line!(self, "%local: ptr = alloca [i64; 40]  %slot: ptr = alloca i64  %cell: Cell = new 9");
        line!(self, "%failure: Failure = new 0  %odd: bool = eq %k, 1");
        line!(self, "%a: ptr = device_alloc 320  %b: ptr = device_alloc 320  %c: ptr = device_alloc 320");
        line!(self, "%either: ptr = select %odd, %a, %b");
        for (seed, array) in self.arrays.clone().into_iter().enumerate() {
            line!(self, "call @scramble({array}, {seed})");
        }
        for buffer in self.buffers.clone() {
            line!(self, "to_device {buffer}, {}, 320", self.array());
        }
        self.steps(10);
        for _ in 0..self.rng.usize(1..=2) {
            let array = self.array();
            line!(self, "to_host {array}, {}, {}", self.buffer(), self.usually(self.size, SIZES));
            line!(self, "call @show({array})");
        }
        line!(self, "device_free %a  device_free %c  ret");
    }

    fn steps(&mut self, most: usize) {
        (0..self.rng.usize(1..=most)).for_each(|_| self.step());
    }

    fn step(&mut self) {
        let (name, shape) = (self.name(), self.usually(self.shape, SHAPES));
        match self.rng.u8(..32) {
            0..6 => self.copy(),
            6..16 => self.elementwise(shape),
            16..18 => {
                self.rng.shuffle(&mut self.buffers);
                let (from, to) = (self.shifted(self.buffers[0]), self.shifted(self.buffers[1]));
                let kernel = if self.rng.bool() { self.pick(NEIGHBOURING) } else { "map" };
                line!(self, "launch @{kernel}({from}, {to}, %n, 1) {shape}");
            }
            18 => {
                line!(self, "%{name}.in: Span = make {}, 32", self.some_buffer());
                line!(self, "%{name}.out: Span = make {}, {}", self.some_buffer(), self.pick(&["%n", "32", "9"]));
                line!(self, "launch @spans(%{name}.in, %{name}.out, %cell) {shape}");
            }
            19 => {
                line!(self, "launch @pick({}, %cell) {shape}", self.buffer());
                line!(self, "%{name}: i64 = get %cell, value  print %{name}");
            }
            20 | 21 => {
                let (buffer, mask, code) = (self.buffer(), self.pick(&["7", "63", "255"]), self.names);
                let launch = format!("launch @check({buffer}, {mask}, {code}) {shape} state %failure");
                if self.rng.bool() {
                    line!(self, "{launch}");
                } else {
                    line!(self, "%{name}: bool = {launch}  %{name}.code: i64 = get %failure, code");
                    line!(self, "print %{name}, %{name}.code");
                }
            }
            22 => line!(self, "call @show({})", self.array()),
            23 => line!(self, "call @put({}, {}, %k)", self.array(), self.rng.u8(..40)),
            24 => self.variable(&name, shape),
            25 if self.is_obscure => line!(self, "call @elsewhere({}, {})", self.buffer(), self.buffer()),
            25 | 26 if self.counters.len() < 2 => {
                line!(self, "br %odd, {name}.then, {name}.end\n{name}.then:");
                self.steps(2);
                line!(self, "jump {name}.end\n{name}.end:");
            }
            27 => {
                let (from, to) = (self.buffer(), self.buffer());
                line!(self, "%{name}: ptr = device_alloc 256");
                line!(self, "launch @guarded({from}, %{name}, %n, 4) {shape}");
                line!(self, "launch @guarded(%{name}, {to}, %n, %k) {shape}  device_free %{name}");
            }
            _ if self.counters.len() < 2 => self.repeat(&name, shape),
            _ => self.copy(),
        }
    }

    fn copy(&mut self) {
        let (buffer, array, size) = (self.some_buffer(), self.array(), self.usually(self.size, SIZES));
        let (buffer, array) =
            if size == "320" { (buffer.into(), array.into()) } else { (self.shifted(buffer), self.shifted(array)) };
        if self.rng.bool() {
            line!(self, "to_device {buffer}, {array}, {size}");
        } else {
            line!(self, "to_host {array}, {buffer}, {size}");
        }
    }

    fn elementwise(&mut self, shape: &str) {
        let (kernel, from, to) = (self.pick(ELEMENTWISE), self.some_buffer(), self.some_buffer());
        let (length, number) = (self.usually("%n", &["32", "13"]), self.pick(&["%k", "%k", "0", "5"]));
        line!(self, "launch @{kernel}({from}, {to}, {length}, {number}) {shape}");
    }

    fn variable(&mut self, name: &str, shape: &str) {
        let variable = self.pick(&["@flag", "@flag", "@total"]);
        if self.rng.u8(..3) == 0 {
            line!(self, "store %slot, {}  to_device {variable}, %slot, 8", self.pick(&["0", "0", "2", "%k"]));
        } else {
            line!(self, "to_host %slot, {variable}, 8  %{name}: i64 = load %slot  print %{name}");
            line!(self, "launch @raise(%a, %a, 0, %{name}) {shape}");
        }
    }

    fn repeat(&mut self, name: &str, shape: &str) {
        let tests_first = self.rng.bool();
        line!(self, "jump {name}(0)\n{name}(%{name}: i64):");
        if tests_first {
            line!(self, "%{name}.go: bool = slt %{name}, %trips  br %{name}.go, {name}.body, {name}.end\n{name}.body:");
        }
        self.counters.push(format!("%{name}"));
        let (buffer, array, size) = (self.buffer(), self.array(), self.size);
        let round_trip = self.rng.u8(..4);
        if round_trip & 1 != 0 {
            line!(self, "to_device {buffer}, {array}, {size}");
        }
        self.elementwise(shape);
        if self.rng.bool() {
            self.steps(2);
        }
        if round_trip & 2 != 0 {
            line!(self, "to_host {array}, {buffer}, {size}");
        }
        if self.rng.u8(..4) == 0 {
            self.steps(1);
        }
        self.counters.pop();
        line!(self, "%{name}.next: i64 = add %{name}, 1  %{name}.more: bool = slt %{name}.next, %trips");
        if tests_first {
            line!(self, "jump {name}(%{name}.next)\n{name}.end:");
        } else {
            line!(self, "br %{name}.more, {name}(%{name}.next), {name}.end\n{name}.end:");
        }
    }
}
