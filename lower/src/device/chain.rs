//! Error messages that show the chain of calls from a root to the function at fault.

use crate::reach::{Mention, Reach};
use irc_ir::{Code, Diagnostic, Loc, Module, Place, Symbol};

/// One function in a chain of calls, whether or not it has been inlined.
struct Link {
    name: String,
    place: Option<Place>,
    /// How it refers to the next function, such as "calls".
    verb: &'static str,
}

/// Reports that `culprit` does something at `loc`. `action` completes a sentence about it, as in "uses @x".
pub(super) fn report(
    module: &Module,
    reach: &Reach,
    code: Code,
    (culprit, loc): (Symbol, Loc),
    action: &str,
) -> Diagnostic {
    let mentions = [Mention { by: culprit, loc, is_call: true }].into_iter().chain(reach.way_back(culprit));
    let mut links: Vec<Link> = mentions.flat_map(|mention| links_at(module, mention)).collect();
    links.reverse();
    let (first, last) = (&links[0], &links[links.len() - 1]);
    let mut diagnostic = code.error(first.place.clone(), format!("{} {action}", first.name));
    for pair in links.windows(2) {
        let step = format!("{} {} {}", pair[0].name, pair[0].verb, pair[1].name);
        diagnostic = diagnostic.note_at(pair[0].place.clone(), step);
    }
    if links.len() > 1 {
        diagnostic = diagnostic.note_at(last.place.clone(), format!("{} does so here", last.name));
    }
    diagnostic
}

/// The functions that contain a mention, which are several if it has been inlined. The innermost comes first.
fn links_at(module: &Module, Mention { by, mut loc, is_call }: Mention) -> Vec<Link> {
    let mut verb = if is_call { "calls" } else { "takes the address of" };
    let Symbol::Function(id) = by else {
        return vec![Link { name: module.describe_symbol(by), place: module.sources.place(loc), verb }];
    };
    let (function, mut links) = (&module.functions[id], Vec::new());
    for site in function.body.inline_chain(loc) {
        links.push(Link { name: module.names.item(site.callee), place: module.sources.place(site.origin), verb });
        (loc, verb) = (site.call, "calls");
    }
    let place = module.place_in(&function.body, loc).or_else(|| module.sources.place(function.loc));
    let name = format!("{}{}", if function.kernel { "kernel " } else { "" }, module.describe(id));
    links.push(Link { name, place, verb });
    links
}
