//! The order of the passes.

use crate::driver::Driver;
use crate::host_device::{has_two_sides, inherit_names};
use crate::options::Level;
use crate::own_pass::Point;
use crate::pass::Pass;
use crate::passes::*;
use crate::protocol::{FunctionPass, FunctionUnit, ModulePass, Phase, Staleness};
use irc_ir::Effect;
use smallvec::SmallVec;

/// How often the passes that feed each other may be repeated, for one function and for the module.
const FUNCTION_ROUNDS: usize = 10;
const MODULE_ROUNDS: usize = 6;
/// A function of more instructions than this is large. Its rounds end as soon as they gain little.
const LARGE: usize = 250;
/// A function of more instructions than this may [defer](defers_passes) some passes. If so, its rounds end like a large one's.
const MEDIUM: usize = 100;
/// A large function has changed little if its size has changed by less than `1 / LITTLE`.
const LITTLE: usize = 16;

pub(crate) fn run(driver: &mut Driver) {
    let options = driver.unit.options.clone();
    if let Some(passes) = &options.passes {
        driver.unit.enter(Phase::Late);
        return passes.iter().for_each(|&pass| run_alone(driver, pass));
    }
    if options.level == Level::Resolve {
        return;
    }
    let run_own = |driver: &mut Driver, point: Point| {
        options.own_passes.iter().filter(|own| own.point == point).for_each(|own| run_alone(driver, own.id));
    };
    run_own(driver, Point::Start);
    driver.run_on_all(|function, _| simplify(function));
    // The host-device passes need fully simplified functions, however large those are.
    let has_two_sides = has_two_sides(&driver.unit);
    to_fixed_point(driver, &[GLOBAL_OPT, IPCP, SPECIALISE], if has_two_sides { simplify_again } else { touch_up });
    if options.boundary && has_two_sides {
        optimize_host_and_device(driver);
    }
    run_own(driver, Point::Simplified);
    driver.unit.enter(Phase::Late);
    driver.run_on_all(finish);
    run_own(driver, Point::End);
    driver.run(DEAD_ARGUMENTS);
}

fn run_alone(driver: &mut Driver, pass: Pass) {
    match pass.row() {
        Row::Function(pass) => driver.run_on_all(|function, _| _ = function.run(pass)),
        Row::Module(pass) => _ = driver.run(pass),
    }
}

/// Repeats module passes, and runs `revisit` on the functions that they change, until they find nothing more. Returns whether
/// they changed anything.
fn to_fixed_point(driver: &mut Driver, passes: &[ModulePass], revisit: fn(&mut FunctionUnit, Staleness)) -> bool {
    let mut round = || {
        let changed = passes.iter().fold(false, |changed, &pass| driver.run(pass) | changed);
        if changed {
            driver.run_on_changed(revisit);
        }
        changed
    };
    (0..MODULE_ROUNDS).take_while(|_| round()).count() > 0
}

/// What the host learns about kernels helps the kernels, and the other way round, so these passes are repeated too.
fn optimize_host_and_device(driver: &mut Driver) {
    let constants = [GLOBAL_OPT, IPCP, SPECIALISE, DEVICE_VARIABLES, LAUNCH_CONSTANTS, KERNEL_PARAMETERS];
    let early: [&[ModulePass]; 4] = [&constants, &[NEEDLESS, MOVE_COPIES], &[FUSE], &[DISTINCT_BUFFERS]];
    // These put branches between launches, which would prevent fusion, so they wait until the others are done.
    let late: [&[ModulePass]; 1] = [&[SPLIT, UNIFORM_WORK]];
    let mut run = |stages: &[&[ModulePass]]| {
        stages.iter().fold(false, |any, stage| to_fixed_point(driver, stage, simplify_again) | any)
    };
    for _ in 0..MODULE_ROUNDS {
        if !run(&early) && !run(&late) {
            break;
        }
    }
    if run(&late) {
        run(&early);
    }
    run(&[&[KERNEL_PARAMETERS, UNUSED_BUFFERS]]);
    inherit_names(&mut driver.unit);
}

fn simplify_again(function: &mut FunctionUnit, staleness: Staleness) {
    if staleness == Staleness::Anything || function.run(INLINE) {
        simplify(function);
    }
}

/// Like [`simplify_again`], but a large function that has changed little is only folded. [`finish`] does most of the rest.
fn touch_up(function: &mut FunctionUnit, staleness: Staleness) {
    let (size, id) = (function.body.size(), function.cx.function);
    // A specialised copy has not been simplified yet.
    if size <= LARGE || function.cx.original(id) != id {
        return simplify_again(function, staleness);
    }
    if function.run(INLINE) || staleness == Staleness::Anything {
        function.run(REWRITE);
        if function.run(MEM2REG) || !has_changed_little(function, size) {
            simplify(function);
        }
    }
}

fn is_large(function: &FunctionUnit) -> bool {
    function.body.size() > LARGE
}

/// Whether `ranges`, `dse`, jump threading and loop deletion run only once on this function, in [`finish`]. Otherwise they run
/// in each round, and again in each caller that the function is inlined into. Two kinds of function need them early. In a module
/// with device code, the host-device passes depend on their results. And a function that may throw has checks, which are easier
/// to remove before loops are rotated.
fn defers_passes(function: &FunctionUnit) -> bool {
    let cx = &function.cx;
    function.body.size() > MEDIUM && !cx.has_device_code && cx.summaries[cx.function].has(Effect::Nothrow)
}

fn has_changed_little(function: &FunctionUnit, old_size: usize) -> bool {
    (is_large(function) || defers_passes(function)) && old_size.abs_diff(function.body.size()) < old_size / LITTLE
}

/// Repeats folding, inlining and evaluation until they have nothing more to give each other.
fn simplify(function: &mut FunctionUnit) {
    // The passes that have found nothing to do in the body as it is now.
    let mut idle = SmallVec::<[Pass; 12]>::new();
    let mut run = |function: &mut FunctionUnit, pass: FunctionPass| {
        let changed = !idle.contains(&pass.id) && function.run(pass);
        if changed {
            idle.clear()
        } else {
            idle.push(pass.id)
        }
        changed
    };
    for round in 0..FUNCTION_ROUNDS {
        let blocks = function.body.blocks.len();
        // Rewriting comes before inlining, so that a call with constant arguments is evaluated rather than copied.
        // If it changes nothing, the first round still needs a cleanup: the input may have dead code of its own.
        let is_clean = run(function, REWRITE) || (round == 0 && run(function, CLEANUP));
        let mut changed = is_clean && function.body.blocks.len() != blocks;
        let size = function.body.size();
        let has_new_code = run(function, INLINE) | run(function, MEM2REG);
        changed |= has_new_code | run(function, BLOCK_PARAMS);
        // In a large function, SCCP waits for the next round if there is new code.
        changed |= (!has_new_code || size <= LARGE) && run(function, SCCP);
        // These are expensive and work better on rewritten code, so they wait for a round with no new code.
        if !has_new_code || round == FUNCTION_ROUNDS / 2 {
            let all = [RANGES, LOAD_FORWARDING, DSE, JUMP_THREADING, LOOP_DELETION];
            for &pass in if defers_passes(function) { &[LOAD_FORWARDING][..] } else { &all } {
                changed |= run(function, pass);
            }
        }
        // A large function nearly always has some small change left in it.
        if !changed || (!has_new_code && has_changed_little(function, size)) {
            break;
        }
    }
}

/// The passes for a function that will not be inlined any more.
fn finish(function: &mut FunctionUnit, staleness: Staleness) {
    function.run(EVALUATE_FUNCTION);
    if function.run(INLINE) {
        simplify(function);
    }
    let (has_deferred, was_large) = (defers_passes(function), is_large(function));
    if has_deferred {
        [DSE, JUMP_THREADING, LOOP_DELETION].into_iter().for_each(|pass| _ = function.run(pass));
    }
    // If-conversion comes late, because a branch tells `ranges` and jump threading more than a select does.
    let mut changed = function.run(IF_CONVERSION);
    // Once a loop is rotated, its body is certain to run, so LICM can hoist loads from it. A large function gets
    // `ranges` and `rewrite` in any case, because its rounds may have ended early.
    if function.run(LOOP_ROTATE) || has_deferred || was_large {
        function.run(RANGES);
        changed = true;
    }
    for pass in [WIDEN_INDUCTION, LICM, SCALAR_PROMOTION, LOAD_FORWARDING] {
        changed |= function.run(pass);
    }
    if function.cx.options.level == Level::Saturate {
        changed |= function.run(SATURATE);
    }
    // A callee may only now have gained the effects that let its calls be merged or removed.
    if staleness == Staleness::Anything {
        _ = function.run(REWRITE) || function.run(CLEANUP);
    } else if changed {
        function.run(REWRITE);
    }
    // This comes last, because rewriting would undo it.
    if updates_large_values(&function.cx.module.types, &function.body) {
        function.run(IN_PLACE_UPDATES);
    }
}
