//! Inputs with which the targets in `fuzz/` found a fault, cut down to what matters.

use kkvars::VarPath;

#[test]
fn a_key_with_both_quotes_prints_as_a_path_that_parses() {
    let path: VarPath = r#"a["x"y']z"]"#.parse().unwrap();
    assert_eq!(path.to_string().parse::<VarPath>().unwrap(), path);
}
