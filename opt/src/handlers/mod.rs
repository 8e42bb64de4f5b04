//! Turns handlers into ordinary control flow, before effects are inferred and before any pass runs.
//!
//! A function that may throw and that is called under a handler gets a *variant*, which returns its throw as a value: a status
//! that says what was thrown and where, and the payload. The handler becomes a branch on that status.
//!
//! ```text
//! %r = call @f(%x)             %outcome = call @f.try(%x)
//! catch next, handler    =>    %status = get %outcome, status
//!                              %threw = ne %status, 0
//!                              br %threw, handler(%status), next
//! ```
//!
//! So no pass knows of handlers, and to each of them a throw still ends the call from outside. Inlining and jump threading turn a
//! throw into a jump, evaluation folds a variant as it does any function, and inference sees what a handler can see.
//!
//! Code that is not in the module has no variant. Such a *foreign* throw comes from an `extern`, an indirect call or a launch,
//! and is caught at run time by `try_call`.

mod classes;
mod encoding;
mod helpers;
mod rewrite;
mod writer;

use classes::Throws;
use encoding::Encoding;
use helpers::Helpers;
use irc_analysis::{Weakened, weaken_promises};
use irc_ir::{Body, Effect, FuncId, Function, Instance, Linkage, Module, Name, OrderedMap, Type};
use rustc_hash::FxHashMap;

/// Removes the promises that do not hold under the module's overlays, and then its handlers. Functions keep their handles.
pub fn lower_handlers(module: &mut Module) -> Vec<Weakened> {
    let weakened = weaken_promises(module);
    let catchers = Vec::from_iter(module.functions.keys().filter(|&id| module.functions[id].body.has_handlers()));
    if catchers.is_empty() {
        return weakened;
    }
    let throws = Throws::find(module);
    let (encoding, helpers, variants) = (Encoding::new(module, &throws), Helpers::default(), OrderedMap::default());
    let mut lowering = Lowering { module, throws, encoding, helpers, variants, next_numbers: FxHashMap::default() };
    let bodies: Vec<Body> = catchers.iter().map(|&id| rewrite::rewrite(&mut lowering, id, None)).collect();
    let mut done = 0;
    while let Some((&id, &variant)) = lowering.variants.get_index(done) {
        lowering.module.functions[variant].body = rewrite::rewrite(&mut lowering, id, Some(variant));
        done += 1;
    }
    catchers.into_iter().zip(bodies).for_each(|(id, body)| lowering.module.functions[id].body = body);
    lowering.finish_helpers();
    weakened
}

struct Lowering<'m> {
    module: &'m mut Module,
    throws: Throws,
    encoding: Encoding,
    helpers: Helpers,
    variants: OrderedMap<FuncId, FuncId>,
    /// For each stem of a name, the first number that may be free.
    next_numbers: FxHashMap<String, usize>,
}

impl Lowering<'_> {
    fn fresh_name(&mut self, stem: &str) -> Name {
        let (names, next) = (&mut self.module.names, self.next_numbers.entry(stem.into()).or_default());
        loop {
            let text = if *next == 0 { stem.into() } else { format!("{stem}.{next}") };
            *next += 1;
            if names.find(&text).is_none() {
                return names.intern(&text);
            }
        }
    }

    /// The variant of a function. Its body is written later.
    fn variant(&mut self, id: FuncId) -> FuncId {
        if let Some(&known) = self.variants.get(&id) {
            return known;
        }
        let name = self.fresh_name(&format!("{}.try", &self.module.names[self.module.functions[id].name]));
        let outcome = self.outcome_type(id);
        let original = &self.module.functions[id];
        let (mut signature, mut attributes) = (original.signature.clone(), original.attributes);
        signature.result = outcome.into();
        signature.params.extend(
            self.encoding.needs_record(&self.throws.escaping[id]).then_some(Type::PTR).map(irc_ir::Param::from),
        );
        // The other promises say nothing of what is thrown, or of what is done before a throw.
        attributes.promises = attributes.promises & Effect::Terminates.into();
        (attributes.consistent_overlay, attributes.abi) = (false, None);
        let instance = Instance { consistent_overlay: false, shadows: None, ..original.instance.clone() };
        let header = Function::new(name, signature);
        let variant = Function { loc: original.loc, linkage: Linkage::Internal, attributes, instance, ..header };
        *self.variants.entry(id).or_insert(self.module.functions.push(variant))
    }

    /// What a variant returns: the status, the result if there is one, and then each payload that it carries.
    fn outcome_type(&mut self, id: FuncId) -> Type {
        let result = Some(self.module.functions[id].result()).filter(|ty| ty.is_value());
        let key = (result, self.encoding.carried_by(&self.throws.escaping[id]));
        if let Some(&known) = self.helpers.outcomes.get(&key) {
            return known;
        }
        let (name, names) = (self.fresh_name("irc.Outcome"), &mut self.module.names);
        let mut fields = vec![(names.intern("status"), Type::I64)];
        fields.extend(result.map(|ty| (names.intern("result"), ty)));
        fields.extend((0..).zip(&key.1).map(|(number, &ty)| (names.intern(&format!("payload{number}")), ty)));
        let ty = self.module.types.declare(irc_ir::StructDef { name, fields, ..Default::default() });
        _ = self.module.types.complete(ty);
        *self.helpers.outcomes.entry(key).or_insert(ty)
    }
}
