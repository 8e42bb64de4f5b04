//! Slots, globals, objects and aggregates.

use super::function::{Ty, Writer};
use irc_ir::Type;

const MIXED_FIELDS: [(&str, Ty); 5] =
    [("wide", Ty::I64), ("word", Ty::I32), ("half", Ty::Scalar(Type::I16)), ("low", Ty::I8), ("high", Ty::I8)];
const PADDED_FIELDS: [(&str, Ty); 4] =
    [("flag", Ty::BOOL), ("real", Ty::Scalar(Type::F64)), ("inner", Ty::Mixed), ("small", Ty::I8)];
const GAPPED_FIELDS: [(&str, Ty); 2] = [("low", Ty::I8), ("word", Ty::I32)];
const QUAD_FIELDS: [(&str, Ty); 4] = [("x", F32), ("y", F32), ("z", F32), ("w", F32)];
const HALVES_FIELDS: [(&str, Ty); 3] =
    [("half", Ty::Scalar(Type::F16)), ("brain", Ty::Scalar(Type::BF16)), ("count", Ty::I32)];
const F32: Ty = Ty::Scalar(Type::F32);
const NODE_FIELDS: [(&str, Ty); 3] = [("wide", Ty::I64), ("word", Ty::I32), ("flag", Ty::BOOL)];

/// How many of a type fit in the memory of a [`Ty::Bytes`].
fn capacity(ty: Ty) -> u64 {
    match ty {
        Ty::Scalar(ty) => 256 / u64::from(ty.bits().max(8)),
        Ty::Generic => 4,
        _ => 2,
    }
}

impl Writer<'_> {
    fn values(&mut self, types: &[Ty]) -> String {
        types.iter().map(|&ty| self.any(ty)).collect::<Vec<_>>().join(", ")
    }

    /// A new value of a type that is not a number.
    pub fn compound(&mut self, ty: Ty) -> String {
        let shares = self.own.conduct.shares;
        let instruction = match ty {
            Ty::Mixed => format!("make {}", self.values(&MIXED_FIELDS.map(|field| field.1))),
            Ty::Padded => format!("make {}", self.values(&PADDED_FIELDS.map(|field| field.1))),
            Ty::Gapped => format!("make {}", self.values(&GAPPED_FIELDS.map(|field| field.1))),
            Ty::Quad => format!("make {}", self.values(&[F32; 4])),
            Ty::Halves => format!("make {}", self.values(&HALVES_FIELDS.map(|field| field.1))),
            Ty::Words => format!("make {}", self.values(&[Ty::I32; 4])),
            Ty::Span => format!("make {}, {}", self.any(Ty::Bytes), self.pick(&[1, 3, 4, 4, 4])),
            Ty::Node => {
                let first = self.any(Ty::I64);
                let bytes = self.temporary("[i64; 4]", format!("make {first}, 0, -1, 2"));
                format!("new {bytes}, {}, null", self.values(&NODE_FIELDS.map(|field| field.1)))
            }
            _ => match self.random.u8(..10) {
                0..3 if shares => return self.pick(&["@shown", "@shown", "@hidden", "@hidden", "@rare"]).into(),
                3 if shares => "load @cell".into(),
                4 => format!("field {}, Node, bytes", self.any(Ty::Node)),
                5 if let Some(span) = self.existing(Ty::Span) => format!("get {span}, data"),
                6 if shares && let Some(pointer) = self.existing(Ty::Bytes) => {
                    format!("inttoptr {}", self.temporary("i64", format!("ptrtoint {pointer}")))
                }
                _ => return self.new_bytes(),
            },
        };
        self.define(ty, instruction)
    }

    fn new_bytes(&mut self) -> String {
        let slot = self.temporary("ptr", "alloca [i64; 4]");
        let fill = match self.random.u8(..4) {
            0 => format!("memcpy {slot}, {}, 32", self.existing(Ty::Bytes).unwrap_or("@fixed".into())),
            1 => {
                let members = self.values(&[Ty::I64; 4]);
                format!("store {slot}, {}", self.temporary("[i64; 4]", format!("make {members}")))
            }
            _ => format!("memset {slot}, {}, 32", self.pick(&[0, 0, 1, -1])),
        };
        self.line(fill);
        self.scope.push((Ty::Bytes, slot.clone()));
        slot
    }

    /// A pointer that outlives the call.
    pub fn lasting_pointer(&mut self) -> String {
        let params = self.scope[..self.own.params.len()].iter().filter(|param| param.0 == Ty::Bytes);
        let choices: Vec<String> = params.map(|param| param.1.clone()).chain(["@hidden".into()]).collect();
        let (condition, a, b) = (self.any(Ty::BOOL), self.pick(&choices), self.pick(&choices));
        self.temporary("ptr", format!("select {condition}, {a}, {b}"))
    }

    /// An index below `length`, which is a power of two.
    fn index(&mut self, length: u64) -> String {
        match self.random.u8(..8) {
            0 | 1 => {
                let (value, math) = (self.any(Ty::I64), self.pick(&[("and", 1), ("urem", 0), ("umin", 1)]));
                self.define(Ty::I64, format!("{} {value}, {}", math.0, length - math.1))
            }
            2 if self.can_throw() => self.checked_index(&length.to_string()),
            3 => self.random.u64(..length).to_string(),
            _ => self.random.u64(..2).to_string(),
        }
    }

    fn checked_index(&mut self, length: &str) -> String {
        let value = self.any(Ty::I64);
        let mask = self.pick(&[1, 1, 3, 3, 3, 7, -1]);
        let index = self.define(Ty::I64, format!("and {value}, {mask}"));
        let fits = self.temporary("bool", format!("ult {index}, {length}"));
        self.fail_unless(&fits, &index);
        index
    }

    fn address(&mut self, base: &str, ty: Ty) -> String {
        if let Some((name, _)) = MIXED_FIELDS.iter().find(|field| field.1 == ty).filter(|_| self.one_in(5)) {
            return self.temporary("ptr", format!("field {base}, Mixed, {name}"));
        }
        if ty == Ty::I64
            && let Some(span) = self.existing(Ty::Span).filter(|_| self.can_throw() && self.one_in(3))
        {
            let (data, length) = (
                self.define(Ty::Bytes, format!("get {span}, data")),
                self.temporary("i64", format!("get {span}, len")),
            );
            let index = self.checked_index(&length);
            return self.temporary("ptr", format!("offset {data}, i64, {index}"));
        }
        match (self.index(capacity(ty)), self.pick(&["", ".inbounds"])) {
            (index, "") if index == "0" => base.into(),
            (index, flag) => self.temporary("ptr", format!("offset{flag} {base}, {ty}, {index}")),
        }
    }

    fn readable(&mut self) -> String {
        if self.one_in(8) { "@fixed".into() } else { self.any(Ty::Bytes) }
    }

    pub fn load(&mut self, ty: Ty) -> String {
        let base = self.readable();
        let address = self.address(&base, ty);
        self.define(ty, format!("load {address}"))
    }

    fn plain_type(&mut self) -> Ty {
        let ty = self.any_type();
        if matches!(ty, Ty::Bytes | Ty::Padded | Ty::Quad | Ty::Halves | Ty::Span | Ty::Node) { Ty::I64 } else { ty }
    }

    pub fn memory_statement(&mut self) {
        let ty = self.plain_type();
        match self.random.u8(..16) {
            0..3 => _ = self.load(ty),
            3..7 => {
                let (base, value) = (self.any(Ty::Bytes), self.any(ty));
                let (address, value) = (self.address(&base, ty), self.without_nan(ty, value));
                let flag = if self.own.conduct.shares && self.one_in(12) { ".volatile" } else { "" };
                self.line(format!("store{flag} {address}, {value}"));
            }
            7 | 8 => {
                let (ty, base) = (self.int_type(), self.any(Ty::Bytes));
                let (address, amount) = (self.address(&base, ty), self.any(ty));
                if self.own.conduct.shares && self.one_in(5) {
                    let kind = self.pick(&["add", "max", "xchg"]);
                    self.define(ty, format!("atomic_{kind} {address}, {amount}"));
                    return;
                }
                let old = self.define(ty, format!("load {address}"));
                let new = self.define(ty, format!("add {old}, {amount}"));
                self.line(format!("store {address}, {new}"));
            }
            9 | 10 => self.bulk_statement(),
            11..13 => self.slot_statement(),
            _ => self.object_statement(),
        }
    }

    fn bulk_statement(&mut self) {
        let mut size = self.pick(&[0, 1, 3, 4, 8, 8, 12, 16]).to_string();
        if self.one_in(5) {
            size = self.index(16);
        }
        let [to, from] = [self.any(Ty::Bytes), self.readable()].map(|base| {
            let offset = self.pick(&[0, 0, 1, 4, 8, 16]);
            self.temporary("ptr", format!("offset {base}, i8, {offset}"))
        });
        let byte = self.any(Ty::I8);
        let instruction = self.pick(&[format!("memset {to}, {byte}, {size}"), format!("memmove {to}, {from}, {size}")]);
        self.line(instruction);
    }

    /// A variable as a front end keeps it. One that holds an address may be copied as bytes.
    fn slot_statement(&mut self) {
        if self.slots.is_empty() || self.one_in(4) {
            let ty = self.any_type();
            let (slot, value) = (self.temporary("ptr", format!("alloca {ty}")), self.any(ty));
            self.line(format!("store {slot}, {value}"));
            return self.slots.push((ty, slot));
        }
        let (ty, slot) = self.pick(&self.slots.clone());
        match self.random.u8(..5) {
            _ if ty == Ty::Padded && self.random.bool() => {
                let (name, ty) = self.pick(&PADDED_FIELDS);
                let (address, value) = (self.temporary("ptr", format!("field {slot}, Padded, {name}")), self.any(ty));
                self.define(ty, format!("load {address}"));
                self.line(format!("store {address}, {value}"));
            }
            0 | 1 => _ = self.define(ty, format!("load {slot}")),
            2 => {
                let declared = self.pick(&[ty.to_string(), "[i64; 5]".into()]);
                let copy = self.temporary("ptr", format!("alloca {declared}"));
                let size = self.temporary("i64", format!("sizeof {ty}"));
                self.line(format!("memcpy {copy}, {slot}, {size}"));
                self.define(ty, format!("load {copy}"));
            }
            _ => {
                let value = self.computed(ty);
                self.line(format!("store {slot}, {value}"));
            }
        }
    }

    fn object_statement(&mut self) {
        let (node, (field, ty), shares) = (self.any(Ty::Node), self.pick(&NODE_FIELDS), self.own.conduct.shares);
        let is_global = shares && self.one_in(3);
        let instruction = match self.random.u8(..10) {
            0..3 => return drop(self.define(ty, format!("get {node}, {field}"))),
            3 | 4 => {
                let other =
                    self.temporary("Node", if is_global { "load @kept".into() } else { format!("get {node}, next") });
                let is_null = self.temporary("bool", format!("eq {other}, null"));
                return drop(self.define(Ty::Node, format!("select {is_null}, {node}, {other}")));
            }
            5 if is_global => format!("store @kept, {node}"),
            5 => format!("set {node}, next, {}", self.any(Ty::Node)),
            6 if shares => format!("store @cell, {}", self.pick(&["@shown", "@hidden"])),
            _ => format!("set {node}, {field}, {}", self.any(ty)),
        };
        self.line(instruction);
    }

    pub fn aggregate_statement(&mut self) {
        let (ty, member, member_type) = match self.pick(&MIXED_FIELDS) {
            _ if self.random.bool() => {
                let structs = [
                    (Ty::Padded, &PADDED_FIELDS[..]),
                    (Ty::Gapped, &GAPPED_FIELDS),
                    (Ty::Quad, &QUAD_FIELDS),
                    (Ty::Halves, &HALVES_FIELDS),
                ];
                let (ty, fields) = self.pick(&structs);
                let (name, member_type) = self.pick(fields);
                (ty, name.into(), member_type)
            }
            (name, member_type) if self.random.bool() => (Ty::Mixed, name.into(), member_type),
            _ if self.can_throw() && self.one_in(8) => (Ty::Words, self.any(Ty::I64), Ty::I32),
            _ => (Ty::Words, self.index(4), Ty::I32),
        };
        let (whole, part) = (self.any(ty), self.any(member_type));
        let whole = if self.random.bool() { self.define(ty, format!("with {whole}, {member}, {part}")) } else { whole };
        if self.random.bool() {
            self.define(member_type, format!("get {whole}, {member}"));
        }
    }

    /// Prints some of what pointers and objects in scope lead to.
    pub fn show_memory(&mut self) {
        for _ in 0..self.random.usize(..4) {
            let Some(base) = self.existing(Ty::Bytes).or(self.one_in(2).then(|| "@hidden".into())) else { continue };
            let address = self.address(&base, Ty::I64);
            self.define(Ty::I64, format!("load {address}"));
        }
        if let Some(node) = self.existing(Ty::Node) {
            self.define(Ty::I64, format!("get {node}, wide"));
        }
        self.show();
    }
}
