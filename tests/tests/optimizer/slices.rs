//! The analysis of a slice knows as much of its subjects as that of the whole body does.

use irc_analysis::{Facts, resolve};
use irc_ir::{Body, Cfg, Dominators, Source, parse};
use irc_opt::OptOptions;
use irc_tests::generate::{COMPARING, GENERAL, SPINNING};

/// Compares the ranges of each integer on every edge. Returns how many of those say anything.
fn compare(body: &Body, name: &str) -> usize {
    let cfg = Cfg::new(body);
    let dominators = Dominators::new(body, &cfg);
    let (whole, mut informative) = (Facts::new(body, &cfg, &dominators), 0);
    for value in body.values.keys().filter(|&value| body.ty(value).is_int() && !body[value].op.is_constant()) {
        let sliced = Facts::about(body, &cfg, &dominators, [value]);
        let below = body.blocks.keys().filter(|&block| dominators.dominates(whole.home(value), block));
        for edge in below.flat_map(|block| body.edges_from(block)) {
            let range = whole.range_on(value, edge);
            assert_eq!(sliced.range_on(value, edge), range, "{value:?} on {edge:?} in {name}");
            informative += usize::from(range != irc_analysis::Range::full(body.ty(value)));
        }
    }
    informative
}

#[test]
fn a_slice_gives_the_same_ranges() {
    let mut informative = 0;
    for (kind, seed) in [GENERAL, COMPARING, SPINNING].iter().flat_map(|kind| (0..12).map(move |seed| (kind, seed))) {
        let name = format!("{} {seed}", kind.name);
        let module = parse(&[Source::new(&*name, (kind.write)(seed))]).unwrap();
        let prepared = irc_opt::prepare(
            resolve(&module, &Default::default()).unwrap(),
            &OptOptions::default(),
            &irc_ir::Threads::one(),
        )
        .unwrap();
        let functions = prepared.module.functions.values().filter(|function| !function.is_extern());
        informative += functions.map(|function| compare(&function.body, &name)).sum::<usize>();
    }
    assert!(informative > 1000, "{informative}");
}
