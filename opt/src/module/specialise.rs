//! Copies a function for the constant arguments of a call, and keeps the copy if they made it much simpler.

use super::{Bindings, bind_parameters, live_functions};
use crate::context::Context;
use crate::passes::Pass;
use crate::{EvalMode, RemarkKind};
use irc_analysis::CallGraph;
use irc_ir::{Body, EffectSet, Flags, FuncId, Linkage, Op, OrderedMap};

const LARGEST: usize = 1500;
const MOST_COPIES: usize = 8;

pub(crate) fn specialise(context: &mut Context) -> bool {
    let mut wanted: OrderedMap<(FuncId, Bindings), Vec<(FuncId, irc_ir::Value)>> = OrderedMap::default();
    let mut deciding: OrderedMap<FuncId, Vec<bool>> = OrderedMap::default();
    let module = &context.module;
    let live = live_functions(module);
    // A copy that nothing calls has been left out of what the other passes concluded about the module.
    context.specialisations.retain(|_, copy| copy.is_none_or(|copy| live.binary_search(&copy).is_ok()));
    for caller in live {
        let body = &module.functions[caller].body;
        for (call, inst) in body.insts().map(|value| (value, &body[value])) {
            let Op::Call(id) = inst.op else { continue };
            let (callee, is_constant) = (&module.functions[id], |arg: &irc_ir::Value| body[*arg].op.is_constant());
            // A call whose arguments are all constant is evaluation's to fold, or to leave.
            let is_left = inst.args.iter().all(is_constant) && context.options.eval != EvalMode::Traced;
            let is_fixed = callee.is_extern() || callee.signature.variadic || callee.attributes.opaque;
            if is_left || is_fixed || inst.flags.contains(Flags::MUST_FOLD) || !inst.args.iter().any(is_constant) {
                continue;
            }
            let deciding = deciding.entry(id).or_insert_with(|| deciding_parameters(&callee.body));
            let constants =
                inst.args.iter().enumerate().filter(|(position, arg)| deciding[*position] && is_constant(arg));
            let bindings: Bindings = constants.map(|(position, &arg)| (position, body[arg].op)).collect();
            if !bindings.is_empty() {
                wanted.entry((id, bindings)).or_default().push((caller, call));
            }
        }
    }
    let (mut changed, mut copies) = (false, Vec::new());
    for ((id, bindings), calls) in wanted {
        copies.extend(context.specialised(id, bindings).map(|copy| (copy, calls)));
    }
    for (copy, calls) in copies {
        for (caller, call) in calls {
            context.with_body(caller, |work, body| {
                work.report(RemarkKind::Specialised, body, call, copy, EffectSet::NONE);
                body[call].op = Op::Call(copy);
            });
            (context.stale[caller], changed) = (true, true);
        }
    }
    context.graph = CallGraph::new(&context.module);
    changed
}

/// Which parameters a branch, a division or a call depends on.
fn deciding_parameters(body: &Body) -> Vec<bool> {
    if body.size() > LARGEST {
        return vec![false; body.params().len()];
    }
    let mut decides = body.values.table(false);
    for data in body.blocks.values().rev() {
        data.exit.operand.into_iter().filter(|_| !data.exit.edges.is_empty()).for_each(|value| decides[value] = true);
        for &value in data.insts.iter().rev() {
            let inst = &body[value];
            let passed_on = match inst.op {
                Op::Math(math) if math.is_division() => &inst.args[1..],
                Op::CallIndirect(_) => &inst.args[..1],
                Op::Call(_) => &inst.args[..],
                op if op.is_pure() && decides[value] => &inst.args[..],
                _ => &[],
            };
            passed_on.iter().for_each(|&arg| decides[arg] = true);
        }
    }
    body.params().iter().map(|&param| decides[param]).collect()
}

/// What is dear to run, and so worth a copy to be rid of.
fn burden(body: &Body) -> usize {
    let of_inst = |value: irc_ir::Value| match body[value].op {
        Op::Math(math) if math.is_division() && body.as_bits(body[value].args[1]).is_none() => 12,
        Op::CallIndirect(_) => 24,
        Op::Call(_) => 12,
        _ => 1,
    };
    body.insts().map(of_inst).sum::<usize>() + body.blocks.len()
}

impl Context {
    /// The copy of a function for some constant arguments, if one pays. It has the same parameters as the original.
    fn specialised(&mut self, id: FuncId, bindings: Bindings) -> Option<FuncId> {
        let key = (id, bindings);
        if let Some(&known) = self.specialisations.get(&key) {
            return known;
        }
        let (original, size) = (self.evaluations.originals[id].id, self.module.functions[id].body.size());
        let tried = self.copies_tried.entry(original).or_insert(0);
        *tried += 1;
        if *tried > MOST_COPIES || size > self.growth_left {
            return None;
        }
        self.growth_left -= size;
        let mut body = self.module.functions[id].body.clone();
        bind_parameters(&mut body, &key.1);
        // Nothing is said of a copy that may yet be dropped.
        let passes = [Pass::Rewrite, Pass::Propagate, Pass::Rewrite];
        let ((), mut outcome) =
            self.work_alone(id, |work| passes.into_iter().for_each(|pass| _ = work.run(pass, &mut body)));
        outcome.log.records.clear();
        let said = std::mem::take(&mut outcome.log.remarks);
        self.log.append(outcome.log);
        let before = burden(&self.module.functions[id].body);
        let copy = (burden(&body) + (before / 4).max(3) <= before).then(|| {
            self.log.remarks.extend(said);
            self.add_copy(id, body)
        });
        self.specialisations.insert(key, copy);
        copy
    }

    fn add_copy(&mut self, id: FuncId, body: Body) -> FuncId {
        let module = &mut self.module;
        let stem = module.names[module.functions[id].name].to_string();
        let text = (1..).map(|number| format!("{stem}.for{number}")).find(|text| module.names.find(text).is_none());
        let name = module.names.intern(&text.unwrap_or(stem));
        let copy = module.functions.push(irc_ir::Function {
            name,
            linkage: Linkage::Internal,
            body,
            ..module.functions[id].clone()
        });
        self.summaries.add_copy(id);
        self.evaluations.add_copy(id);
        self.stale.push(true);
        copy
    }
}
