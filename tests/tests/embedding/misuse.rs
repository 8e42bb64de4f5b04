//! A mistake is an error that points into the front end's source, and leaves the program as it was.

use crate::said;
use irc::builder::{Callee, Data, FunctionBuilder, GlobalDef, Label, Launch, Value, Variable};
use irc::{Compiler, Device, Math, Program, Request, Severity, Source, Type};
use irc_ir::{Bound, EntityRef, Flags, FuncId, GlobalId, Keyword, Op, TableId};

/// It gets the function's parameter, an `i64`.
type Mistake<'a> = &'a dyn Fn(&mut FunctionBuilder, Value);

#[test]
fn each_mistake_is_named_at_the_front_end_s_line() {
    let source = Source::new("front.lang", "def f(x):\n    the_mistake(x)\n");
    let mut other = Program::new();
    let mut f = other.function("other");
    let (value, variable, label) = (f.param("x", Type::I64), f.variable("v", Type::I64), f.label("there"));
    let foreign = (0..50).fold(Type::I8, |ty, _| other.types().array(ty, 1));
    let mistakes: [Mistake; 16] = [
        &|f, x| _ = f.binary(Math::Fadd, x, x),
        &|f, x| _ = f.math(Math::Add, &[x]),
        &|f, x| _ = f.get(x, "field"),
        &|f, _| _ = f.constant(Type::I8, 300),
        &|f, x| f.ret(x),
        &|f, x| f.begin_if(x),
        &|f, _| f.end_if(),
        &|f, _| f.break_loop(),
        &|f, _| f.print(&[value]),
        &|f, _| f.assign(variable, 1),
        &|f, _| f.jump(label),
        &|f, _| _ = f.alloca(foreign),
        &|f, _| _ = f.variable("v", Type::VOID),
        &|f, x| {
            let v = f.variable("v", Type::F64);
            f.assign(v, x);
        },
        &|f, x| {
            let (v, is_zero) = (f.variable("v", Type::I64), f.binary(Math::Eq, x, 0));
            f.begin_if(is_zero);
            f.assign(v, 1);
            f.end_if();
            f.read(v);
        },
        &|f, x| {
            let is_zero = f.binary(Math::Eq, x, 0);
            f.begin_if(is_zero);
            let inner = f.binary(Math::Add, x, 1);
            f.end_if();
            f.print(&[inner]);
        },
    ];
    let mut program = Program::new();
    program.function("f").finish().unwrap();
    let before = irc::print(program.module());
    let refusal = |mistake: Mistake| {
        let mut f = program.function("f");
        let x = f.at(source.place(0)).param("x", Type::I64);
        mistake(f.at(source.place(14)), x);
        let errors = f.finish().unwrap_err();
        assert!(said(&errors).contains("2 |     the_mistake(x)"), "{}", said(&errors));
        format!("{}\n", errors[0])
    };
    insta::assert_snapshot!(mistakes.map(refusal).concat());
    assert_eq!(irc::print(program.module()), before);
}

#[test]
fn an_error_in_an_instance_points_at_the_front_end_s_call() {
    let (source, mut compiler) = (Source::new("front.lang", "def f(x):\n    g(x)\n"), Compiler::new());
    let mut f = compiler.program().function("f");
    let x = f.at(source.place(0)).param("x", Type::I64);
    f.at(source.place(14)).call_statement("g", &[x]);
    f.finish().unwrap();
    let errors = compiler.compile(&Request::new("f").arg(Type::I64)).unwrap_err();
    assert_eq!(errors[0].to_string(), "front.lang:2:5: error: no method of @g fits (i64)\n  = there is no function @g");
}

/// Calls the API at random, with handles that are often stale or another program's.
struct Fumbler {
    random: fastrand::Rng,
    types: Vec<Type>,
    values: Vec<Value>,
    variables: Vec<Variable>,
    labels: Vec<Label>,
}

impl Fumbler {
    /// Recent ones are the likeliest to be good.
    fn pick<T: Copy>(random: &mut fastrand::Rng, from: &[T]) -> T {
        let first = if random.u8(..16) == 0 { 0 } else { from.len().saturating_sub(3) };
        from[random.usize(first..from.len())]
    }

    fn name(&mut self) -> &'static str {
        ["f", "g", "f", "g", "a", "b", "main", "", "two words", "i64"][self.random.usize(..10)]
    }

    fn ty(&mut self) -> Type {
        if self.random.bool() { Type::I64 } else { self.types[self.random.usize(..self.types.len())] }
    }

    fn data(&mut self) -> Data {
        match self.random.u8(..8) {
            0 => Data::Members((0..self.random.u8(..3)).map(|_| self.data()).collect()),
            1 => Data::Text("text".into()),
            2 => Data::Global(GlobalId::new(self.random.usize(..3))),
            3 => Data::Function(FuncId::new(self.random.usize(..3))),
            4 => Data::Zero,
            _ => Data::Int(self.random.i128(-2..300)),
        }
    }

    fn step(&mut self, f: &mut FunctionBuilder) {
        let (ty, name, small) = (self.ty(), self.name(), self.random.usize(..3));
        let [a, b, c] = [(); 3].map(|()| Self::pick(&mut self.random, &self.values));
        let (args, math) = (&[a, b, c][..small], Math::ALL[self.random.usize(..Math::ALL.len())]);
        let (variable, label) =
            (Self::pick(&mut self.random, &self.variables), Self::pick(&mut self.random, &self.labels));
        let ops =
            [Op::Get(1), Op::With(9), Op::Field(ty, 1), Op::Alloca(ty, 3), Op::Barrier, Op::KernelState, Op::Memcpy];
        let mut keep = |value| self.values.push(value);
        match self.random.u8(..44) {
            0..3 => keep(f.param(name, ty)),
            3 => self.types.push(f.type_param(name, [None, Some(Bound::Int), Some(Bound::Length)][small])),
            4 => _ = f.returns(ty),
            5 => _ = f.overlay(TableId::new(small)),
            6 => _ = f.kernel(),
            7 => keep(f.math(math, args)),
            8 => keep(f.cast(math, a, ty)),
            9 => keep(f.constant(ty, a)),
            10 => keep(f.make(ty, args)),
            11 => keep(f.get(a, name)),
            12 => keep(f.with(a, name, b)),
            13 => f.set(a, name, b),
            14 => keep(f.element(a, b)),
            15 => keep(f.alloca(ty)),
            16 => keep(f.load(ty, a)),
            17 => f.store(a, b),
            18 => keep(f.offset(a, ty, b)),
            19 => keep(f.field_address(a, ty, name)),
            20 => keep(f.call(Callee::new(name).type_args(&[ty][..small / 2]), args, ty)),
            21 => f.call_statement(name, args),
            22 => f.launch(name, args, Launch::new(a, b)),
            23 => keep(f.global(GlobalId::new(small))),
            24 => keep(f.function(FuncId::new(small))),
            25 => keep(f.instruction(ops[self.random.usize(..ops.len())], Flags::empty(), ty, args)),
            26 => self.variables.push(f.variable(name, ty)),
            27 => f.assign(variable, a),
            28 => keep(f.read(variable)),
            29 => f.begin_if(a),
            30 => f.begin_else(),
            31 => f.end_if(),
            32 => f.begin_loop(),
            33 => f.break_unless(a),
            34 => f.end_loop(),
            35 => self.labels.push(f.label(name)),
            36 => f.switch_to(label),
            37 => f.switch(a, &[(1, label), (small as i64, label)], label),
            38 => f.ret(a),
            39 => f.throw(name),
            40 => f.print(args),
            41 => keep(f.size_of(ty)),
            _ => keep(f.binary(Math::Add, a, 1)),
        }
    }

    fn item(&mut self, program: &mut Program) -> bool {
        let (ty, other, name, small) = (self.ty(), self.ty(), self.name(), self.random.usize(..3));
        match self.random.u8(..12) {
            0 => self.types.push(program.types().array(ty, [0, 2, u64::MAX][small])),
            1 => self.types.push(program.types().apply(ty, &[other, other][..small])),
            2 => _ = program.table(name, small.checked_sub(1).map(TableId::new), None),
            3 => {
                let mut def = GlobalDef::new(name, ty);
                (def.init, def.constant) = (self.data(), small == 0);
                _ = program.global(def);
            }
            4 => {
                let mut def = program.structure(name);
                self.types.extend((small == 0).then(|| def.type_param("T", None)));
                self.types.push(def.own_type());
                def.field(self.name(), ty).field(self.name(), Self::pick(&mut self.random, &self.types));
                _ = self.random.bool().then(|| def.mutable());
                self.types.extend(def.finish());
            }
            _ => {
                let mut f = program.function(name);
                self.values.extend([Value::from(2.5), true.into(), 1.into(), 0.into()]);
                let variable = f.variable("v", Type::I64);
                f.assign(variable, 0);
                self.variables.extend([variable; 3]);
                self.labels.extend([f.label("l"); 3]);
                (0..self.random.u8(..7)).for_each(|_| self.step(&mut f));
                return if self.random.u8(..10) == 0 { f.finish_extern() } else { f.finish() }.is_ok();
            }
        }
        false
    }
}

#[test]
fn random_calls_never_panic_and_leave_a_sound_program() {
    let (mut defined, mut compiled) = (0, 0);
    let mut strays = Vec::new();
    for seed in 0..1500 {
        let types = [Type::VOID, Type::NEVER, Type::UNKNOWN, Type::BOOL, Type::I8, Type::F64, Type::PTR];
        let (values, variables, labels) = (vec![Value::NULL], Vec::new(), Vec::new());
        let types = [&types[..], &strays].concat();
        let mut fumbler = Fumbler { random: fastrand::Rng::with_seed(seed), types, values, variables, labels };
        let mut compiler = Compiler::new();
        for _ in 0..40 {
            defined += u32::from(fumbler.item(compiler.program()));
            let request = Request::new(fumbler.name()).part_size(0);
            let request = match fumbler.random.u8(..8) {
                0 | 1 => request.arg(fumbler.ty()),
                2 => request.constant(fumbler.ty(), fumbler.data()),
                3 => request.type_arg(fumbler.ty()),
                4 => request.on_device().device(Device::Nvptx64),
                5 => request.table(fumbler.name()),
                _ => request,
            };
            match compiler.compile(&request) {
                Ok(_) => compiled += 1,
                Err(errors) => assert!(errors[0].severity == Severity::Error, "seed {seed}: {}", said(&errors)),
            }
        }
        let text = irc::print(compiler.program().module());
        let reread = Program::new().include_text(&Source::new("printed.ir", &*text));
        reread.unwrap_or_else(|errors| panic!("seed {seed}: {}\n{text}", said(&errors)));
        strays = fumbler.types.split_off(fumbler.types.len() - 2);
    }
    assert!(defined > 3000 && compiled > 3000, "{defined} defined, {compiled} compiled");
}
