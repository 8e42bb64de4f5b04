//! Method dispatch: which method a call picks.

#![allow(missing_docs, reason = "only irc's own crates use it")]

mod ancestry;
mod candidates;
mod library;

use crate::{Callee, Code, Diagnostic, FuncId, Function, Math, Module, Name, Place, TableId, Type, TypeKind, Types};
use ancestry::Ancestry;
use candidates::Candidates;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::cell::OnceCell;

/// An overlay table, or `None` for the base table.
pub type Layer = Option<TableId>;

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Choice {
    pub method: FuncId,
    pub type_args: Vec<Type>,
}

/// What a look-up finds.
pub enum Found {
    Method(Choice),
    /// A method of the math library, or an overlay of `@math.fast`.
    Library(Math),
}

pub enum Failure {
    NoMethod,
    Ambiguous(FuncId, FuncId),
}

#[derive(Default)]
struct MethodSet {
    /// A method that names its types exactly is more specific than any other that fits.
    exact: FxHashMap<Vec<Type>, FuncId>,
    general: Candidates,
}

/// The methods that have been added, by name and table.
#[derive(Default)]
pub struct MethodSets {
    sets: FxHashMap<(Name, Layer), MethodSet>,
    added: Vec<FuncId>,
    /// The tables in which each name has methods.
    homes: FxHashMap<Name, SmallVec<[Layer; 2]>>,
    ancestry: OnceCell<Ancestry>,
}

impl MethodSets {
    pub fn add(&mut self, source: &Module, id: FuncId) {
        let method = &source.functions[id];
        let set = self.sets.entry((method.name, method.overlay)).or_insert_with(|| {
            self.homes.entry(method.name).or_default().push(method.overlay);
            MethodSet::default()
        });
        if method.type_params.is_empty() && !method.signature.variadic {
            set.exact.insert(method.signature.param_types().collect(), id);
        } else {
            set.general.add(&source.types, id, method);
        }
        self.added.push(id);
    }

    pub fn ancestry(&self, source: &Module) -> &Ancestry {
        self.ancestry.get_or_init(|| Ancestry::new(source))
    }

    /// The tables that a look-up of a name tries, in order. It may leave out those with no method of that name.
    pub fn layers_for(&self, source: &Module, top: Layer, name: Name) -> SmallVec<[Layer; 4]> {
        let (ancestry, homes) = (self.ancestry(source), self.homes.get(&name).map_or(&[][..], |homes| homes));
        if homes.len() > ancestry.depth(top) as usize {
            return layers(source, top).collect();
        }
        let mut found: SmallVec<_> = homes.iter().copied().filter(|&home| ancestry.leads_to(top, home)).collect();
        found.sort_unstable_by_key(|&home| std::cmp::Reverse(ancestry.depth(home)));
        found
    }

    /// `result` is the type that the call states, or [`Type::UNKNOWN`]. It counts only if no method fits without it.
    pub fn look_up(
        &self,
        source: &Module,
        types: &Types,
        top: Layer,
        callee: &Callee,
        args: &[Type],
        result: Type,
    ) -> Result<Found, Failure> {
        let mut tried = self.layers_for(source, top, callee.name);
        let fitting = |is_approximate| library::fitting(&source.names[callee.name], is_approximate, callee, args);
        let fast = fitting(true).and_then(|math| Some((math, library::fast_table(source, top)?)));
        // The module's own overlays in that table, and in those above it, still come first.
        if let Some((_, table)) = fast {
            tried.retain(|layer| self.ancestry(source).leads_to(*layer, Some(table)));
        }
        let found = match self.look_in(source, types, &tried, callee, args, None) {
            Err(Failure::NoMethod) if result.is_value() => {
                self.look_in(source, types, &tried, callee, args, Some(result))
            }
            found => found,
        };
        match found {
            Err(Failure::NoMethod) => {
                fast.map(|fast| fast.0).or_else(|| fitting(false)).map(Found::Library).ok_or(Failure::NoMethod)
            }
            found => found.map(Found::Method),
        }
    }

    fn look_in(
        &self,
        source: &Module,
        types: &Types,
        tried: &[Layer],
        callee: &Callee,
        args: &[Type],
        result: Option<Type>,
    ) -> Result<Choice, Failure> {
        for set in tried.iter().filter_map(|&layer| self.sets.get(&(callee.name, layer))) {
            if let Some(&method) = set.exact.get(args).filter(|_| callee.type_args.is_empty()) {
                return Ok(Choice { method, type_args: Vec::new() });
            }
            let functions = &source.functions;
            let fit = |&method| {
                Some(Choice { method, type_args: bind(types, &functions[method], &callee.type_args, args, result)? })
            };
            let fitting: Vec<Choice> = set.general.for_arguments(types, args).iter().filter_map(fit).collect();
            let beats = |a: &Choice, b: &Choice| {
                is_more_specific(types, &functions[a.method], &functions[b.method], callee.type_args.len())
            };
            let Some(best) = fitting.iter().reduce(|best, next| if beats(next, best) { next } else { best }) else {
                continue;
            };
            return match fitting.iter().find(|other| other.method != best.method && !beats(best, other)) {
                Some(rival) => Err(Failure::Ambiguous(best.method, rival.method)),
                None => Ok(best.clone()),
            };
        }
        Err(Failure::NoMethod)
    }

    /// The method that an instance of an overlay shadows.
    pub fn shadowed(&self, source: &Module, types: &Types, overlay: &Choice, args: &[Type]) -> Option<Found> {
        let method = &source.functions[overlay.method];
        let inferred = Callee { name: method.name, type_args: Default::default() };
        let written = Callee { type_args: overlay.type_args.as_slice().into(), ..inferred.clone() };
        let find = |callee| self.look_up(source, types, below(source, method), callee, args, Type::UNKNOWN).ok();
        find(&inferred).or_else(|| find(&written))
    }
}

/// A table and its ancestors, ending with the base table.
pub fn layers(source: &Module, top: Layer) -> impl Iterator<Item = Layer> {
    std::iter::successors(Some(top), |layer| layer.map(|table| source.tables[table].parent))
}

/// The table in which `call_base` starts, for a method.
pub fn below(source: &Module, method: &Function) -> Layer {
    method.overlay.and_then(|table| source.tables[table].parent)
}

pub struct Methods<'m> {
    pub source: &'m Module,
    pub sets: MethodSets,
}

impl<'m> Methods<'m> {
    pub fn new(source: &'m Module) -> Self {
        let mut sets = MethodSets::default();
        source.functions.keys().for_each(|id| sets.add(source, id));
        Self { source, sets }
    }

    /// The methods of a name in one table, in the order of their definitions.
    pub fn all(&self, name: Name, layer: Layer) -> Vec<FuncId> {
        let set = self.sets.sets.get(&(name, layer));
        let mut all: Vec<_> = set.iter().flat_map(|set| set.exact.values().chain(&set.general.all)).copied().collect();
        all.sort();
        all
    }

    /// A method's name and parameter types, as written.
    pub fn signature_text(&self, id: FuncId) -> String {
        let (source, method) = (self.source, &self.source.functions[id]);
        let table = method.overlay.map(|table| format!("overlay({}) ", source.names.item(source.tables[table].name)));
        let bounded = method.type_params.iter().map(|param| match param.bound {
            Some(bound) => format!("{}: {bound}", &source.names[param.name]),
            None => source.names[param.name].to_string(),
        });
        let bounded = bounded.collect::<Vec<_>>().join(", ");
        let generics = if bounded.is_empty() { bounded } else { format!("<{bounded}>") };
        let params = source.types_text(method.signature.param_types());
        format!("{}{}{generics}{params}", table.unwrap_or_default(), source.names.item(method.name))
    }

    pub fn note_method(&self, diagnostic: Diagnostic, lead: &str, id: FuncId) -> Diagnostic {
        let place = self.source.sources.place(self.source.functions[id].loc);
        diagnostic.note_at(place, format!("{lead} {}", self.signature_text(id)))
    }

    /// The error for a failed look-up. `args` is the text of the argument types.
    pub fn explain(&self, failure: Failure, place: Option<Place>, top: Layer, name: Name, args: &str) -> Diagnostic {
        const MOST_LISTED: usize = 12;
        let item = self.source.names.item(name);
        if let Failure::Ambiguous(a, b) = failure {
            let is_in_order = self.sets.added.iter().find(|&&id| id == a || id == b) == Some(&a);
            let (first, second) = if is_in_order { (a, b) } else { (b, a) };
            let error = Code::AmbiguousCall.error(place, format!("the call of {item} with {args} is ambiguous"));
            let error = self.note_method(self.note_method(error, "it fits", first), "and it fits", second);
            return error.note("neither is more specific; add a method that is more specific than both");
        }
        let in_force: Vec<Layer> = layers(self.source, top).collect();
        let added = self.sets.added.iter().map(|&id| (id, &self.source.functions[id]));
        let named = added.filter(|(_, method)| method.name == name).take(MOST_LISTED);
        let mut error = Code::NoMethod.error(place, format!("no method of {item} fits {args}"));
        if !self.sets.homes.contains_key(&name) && Math::of_method(&self.source.names[name], false).is_none() {
            error = error.note(format!("there is no function {item}"));
        }
        named.fold(library::add_advice(error, &self.source.names[name]), |error, (id, method)| {
            let lead = if in_force.contains(&method.overlay) { "there is" } else { "in a table not searched there is" };
            let error = self.note_method(error, lead, id);
            let mut bound = vec![None; method.type_params.len()];
            method.signature.param_types().for_each(|ty| _ = unify(&self.source.types, ty, ty, &mut bound));
            match method.type_params.iter().zip(bound).find(|(_, bound)| bound.is_none()) {
                Some((param, _)) => error.note(format!(
                    "no argument determines its {}, so that must follow from the call's result type, or be written",
                    &self.source.names[param.name]
                )),
                None => error,
            }
        })
    }
}

/// Whether `actual` matches `pattern`. A type parameter in `actual` matches only itself.
fn unify(types: &Types, pattern: Type, actual: Type, bound: &mut [Option<Type>]) -> bool {
    if !types.is_generic(pattern) {
        return pattern == actual;
    }
    match (types.kind(pattern), types.kind(actual)) {
        (TypeKind::Param(position, param), _) => {
            let slot = bound.get_mut(*position as usize);
            types.satisfies(actual, param.bound) && slot.is_some_and(|slot| *slot.get_or_insert(actual) == actual)
        }
        (TypeKind::Array(element, length), TypeKind::Array(other_element, other_length))
        | (TypeKind::Vector(element, length), TypeKind::Vector(other_element, other_length)) => {
            unify(types, *element, *other_element, bound) && unify(types, *length, *other_length, bound)
        }
        (TypeKind::Struct(id, args), TypeKind::Struct(other, others)) => {
            id == other && args.iter().zip(others).all(|(&arg, &other)| unify(types, arg, other, bound))
        }
        _ => false,
    }
}

fn takes(types: &Types, method: &Function, args: &[Type], bound: &mut [Option<Type>]) -> bool {
    let count = method.signature.params.len();
    (args.len() == count || (args.len() > count && method.signature.variadic))
        && method.signature.param_types().zip(args).all(|(pattern, &arg)| unify(types, pattern, arg, bound))
}

/// The type arguments with which a method fits a call.
fn bind(types: &Types, method: &Function, written: &[Type], args: &[Type], result: Option<Type>) -> Option<Vec<Type>> {
    let params = &method.type_params;
    let mut bound: Vec<_> = (0..params.len()).map(|position| written.get(position).copied()).collect();
    let allowed =
        written.len() <= params.len() && written.iter().zip(params).all(|(&ty, p)| types.satisfies(ty, p.bound));
    let fits = allowed && takes(types, method, args, &mut bound);
    (fits && result.is_none_or(|result| unify(types, method.result(), result, &mut bound)))
        .then(|| bound.into_iter().collect())?
}

/// Whether every call that fits `narrow` also fits `wide`, among calls with this many explicit type arguments.
pub fn covers(types: &Types, wide: &Function, narrow: &Function, written: usize) -> bool {
    let mut bounds = wide.type_params.iter().zip(&narrow.type_params).take(written);
    let args: Vec<Type> = narrow.signature.param_types().collect();
    bounds.all(|(wide, narrow)| wide.bound.is_none() || wide.bound == narrow.bound)
        && (wide.signature.variadic || !narrow.signature.variadic)
        && takes(types, wide, &args, &mut vec![None; wide.type_params.len()])
}

pub fn is_more_specific(types: &Types, method: &Function, other: &Function, written: usize) -> bool {
    covers(types, other, method, written) && !covers(types, method, other, written)
}

/// Whether some call might fit both methods. Each type parameter is taken on its own, so this errs towards yes.
pub fn may_overlap(types: &Types, a: &Function, b: &Function) -> bool {
    fn meet(types: &Types, a: Type, b: Type) -> bool {
        match (types.kind(a), types.kind(b)) {
            (TypeKind::Param(_, x), TypeKind::Param(_, y)) => {
                types.satisfies(a, y.bound) || types.satisfies(b, x.bound)
            }
            (TypeKind::Param(_, param), _) => types.satisfies(b, param.bound),
            (_, TypeKind::Param(_, param)) => types.satisfies(a, param.bound),
            (TypeKind::Array(x, m), TypeKind::Array(y, n)) | (TypeKind::Vector(x, m), TypeKind::Vector(y, n)) => {
                meet(types, *x, *y) && meet(types, *m, *n)
            }
            (TypeKind::Struct(x, xs), TypeKind::Struct(y, ys)) => {
                x == y && xs.iter().zip(ys).all(|(&x, &y)| meet(types, x, y))
            }
            _ => a == b,
        }
    }
    let (xs, ys) = (a.signature.param_types(), b.signature.param_types());
    (xs.len() == ys.len() || a.signature.variadic || b.signature.variadic) && xs.zip(ys).all(|(x, y)| meet(types, x, y))
}
