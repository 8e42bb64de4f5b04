//! The passes that LLVM runs on irc's code.
//!
//! The short pipeline does what irc leaves to LLVM, and cleans up after legalization. The minimal one only cleans up, and a
//! tiny map needs none.
//!
//! The full one has the passes of LLVM's `default<O2>`, in its order, except for `memcpyopt` and for those that only serve coroutines, OpenMP
//! and profiles. In LLVM 20 to 22, `memcpyopt` deletes `memmove(p, p + k, n)` after `memset(p, _, n)`, although the move reads
//! `k` bytes that were not set. Since it also makes such moves out of pairs of copies, no way of writing the code is safe from it.
//!
//! Every name and option here must be known to LLVM 19, the oldest that irc loads.

use super::subset::Subset;
use crate::legalize::{Unit, WorkLeft};
use crate::{LlvmPasses, Target, uses_device};

const COMBINE: &str = "instcombine<no-verify-fixpoint>";
const SIMPLIFY: &str = "simplifycfg<switch-range-to-icmp>";
const SIMPLIFY_AND_SHARE: &str = "simplifycfg<switch-range-to-icmp;hoist-common-insts;sink-common-insts>";
const SIMPLIFY_FOR_VECTORS: &str = "simplifycfg<forward-switch-cond;switch-range-to-icmp;switch-to-lookup;no-keep-loops;hoist-common-insts;sink-common-insts>";
const BEFORE_SHORT: &str = "always-inline,inferattrs";
const AFTER_SHORT: &str = "globaldce";

/// Which passes a module needs.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Passes {
    None,
    Minimal,
    Short,
    Full,
}

impl Passes {
    pub fn for_unit(unit: &Unit, has_libraries: bool) -> Self {
        match unit.split.options.llvm_passes {
            // irc has not seen the code of libraries.
            _ if has_libraries => Passes::Full,
            _ if !unit.target.is_host() || uses_device(unit.split.module) => Self::for_kernels(unit.work_left),
            LlvmPasses::Short => Passes::Short,
            LlvmPasses::Full => Passes::Full,
        }
    }

    /// Most kernels rely on LLVM's full pipeline to optimize the code that irc generates for them.
    pub fn for_kernels(work_left: WorkLeft) -> Self {
        match work_left {
            WorkLeft::Nothing => Passes::None,
            WorkLeft::CleanUp => Passes::Minimal,
            WorkLeft::Everything => Passes::Full,
        }
    }

    /// The runs of passes, each in the syntax of `opt -passes`.
    pub fn runs(self, target: Target, has_branchy_functions: bool) -> Vec<(Subset, String)> {
        match self {
            Passes::None => Vec::new(),
            Passes::Minimal => vec![(Subset::All, minimal())],
            Passes::Short if has_branchy_functions => vec![
                (Subset::All, BEFORE_SHORT.into()),
                (Subset::Others, short(Subset::Others)),
                (Subset::Branchy, short(Subset::Branchy)),
                (Subset::All, AFTER_SHORT.into()),
            ],
            Passes::Short => vec![(Subset::All, [BEFORE_SHORT, &short(Subset::All), AFTER_SHORT].join(","))],
            Passes::Full => vec![(Subset::All, full(target))],
        }
    }
}

fn minimal() -> String {
    format!("always-inline,function(sroa<modify-cfg>,{SIMPLIFY},early-cse,{COMBINE},{SIMPLIFY},loop-mssa(licm))")
}

fn short(subset: Subset) -> String {
    let unless_branchy = |pass: &str| if subset == Subset::Branchy { String::new() } else { format!("{pass},") };
    let [combine, indvars, slp] = [COMBINE, "indvars", "slp-vectorizer"].map(unless_branchy);
    format!(
        "function(sroa<modify-cfg>,early-cse,{combine}{SIMPLIFY},tailcallelim,\
         loop-mssa(loop-rotate,licm,simple-loop-unswitch),loop(loop-idiom,{indvars}loop-unroll-full),sroa<modify-cfg>,\
         loop-vectorize,{SIMPLIFY_FOR_VECTORS},{slp}loop-unroll<O2>,{COMBINE},loop-mssa(licm),div-rem-pairs,{SIMPLIFY})"
    )
}

fn full(target: Target) -> String {
    // A GPU's back end adds the passes that it depends on to any default pipeline, even to the empty one.
    let (start, after_inlining, end) = match target {
        Target::Amdgcn(_) => (
            "default<O0>,",
            "amdgpu-promote-kernel-arguments,infer-address-spaces,amdgpu-lower-kernel-attributes,\
             amdgpu-promote-alloca-to-vector,",
            "amdgpu-attributor,",
        ),
        Target::Nvptx64(_) => ("default<O0>,", "", ""),
        Target::Host(_) | Target::Ve => ("", "", ""),
    };
    let (simplification, vectorization) = (simplification(target), vectorization());
    format!(
        "{start}inferattrs,function<eager-inv>(lower-expect,simplifycfg,sroa<modify-cfg>,early-cse),\
         ipsccp,called-value-propagation,globalopt,function<eager-inv>(mem2reg,{COMBINE},{SIMPLIFY}),\
         always-inline,require<globals-aa>,function(invalidate<aa>),require<profile-summary>,\
         cgscc(devirt<4>(inline,function-attrs<skip-non-recursive-function-attrs>,\
         function<eager-inv;no-rerun>({after_inlining}{simplification}),\
         function-attrs,function(require<should-not-run-function-passes>))),\
         function(invalidate<should-not-run-function-passes>),\
         deadargelim,globalopt,globaldce,elim-avail-extern,rpo-function-attrs,recompute-globalsaa,\
         function<eager-inv>({vectorization}),{end}globaldce,constmerge"
    )
}

/// What runs on each function after its callees have been inlined.
fn simplification(target: Target) -> String {
    // That pass turns the library's high products into products of `i128`s, for which `ve` calls a support routine.
    let idioms = if target == Target::Ve { "" } else { "aggressive-instcombine," };
    format!(
        "sroa<modify-cfg>,early-cse<memssa>,speculative-execution<only-if-divergent-target>,jump-threading,\
         correlated-propagation,{SIMPLIFY},{COMBINE},{idioms}libcalls-shrinkwrap,tailcallelim,{SIMPLIFY},\
         reassociate,constraint-elimination,\
         loop-mssa(loop-instsimplify,loop-simplifycfg,licm<no-allowspeculation>,loop-rotate,licm,simple-loop-unswitch),\
         {SIMPLIFY},{COMBINE},loop(loop-idiom,indvars,loop-deletion,loop-unroll-full),\
         sroa<modify-cfg>,vector-combine,mldst-motion,gvn,sccp,bdce,{COMBINE},jump-threading,correlated-propagation,\
         adce,dse,loop-mssa(licm),{SIMPLIFY_AND_SHARE},{COMBINE}"
    )
}

/// What runs on each function at the end.
fn vectorization() -> String {
    format!(
        "float2int,lower-constant-intrinsics,loop(loop-rotate,loop-deletion),loop-distribute,inject-tli-mappings,\
         loop-vectorize,infer-alignment,loop-load-elim,{COMBINE},{SIMPLIFY_FOR_VECTORS},slp-vectorizer,vector-combine,\
         {COMBINE},loop-unroll<O2>,sroa<preserve-cfg>,infer-alignment,{COMBINE},loop-mssa(licm),\
         alignment-from-assumptions,loop-sink,instsimplify,div-rem-pairs,tailcallelim,{SIMPLIFY}"
    )
}
