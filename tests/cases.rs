//! Runs every recorded case in `tests/cases`.

mod common;

use common::case::Case;

fn check(folder: &str) {
    let mismatches = |case: &Case| {
        let project = case.unpack();
        case.mismatches(&project, &case.run(&project, &[]))
    };
    let failures: Vec<_> = Case::all(folder).iter().flat_map(mismatches).collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

macro_rules! folders {
    ($($folder:ident),+) => {$(
        #[test]
        fn $folder() {
            check(stringify!($folder));
        }
    )+};
}

folders!(
    filters, inspect, inventory, kubekey, layers, lookups, merge, patterns, precedence, reports,
    run, templating, threeway, vault
);
