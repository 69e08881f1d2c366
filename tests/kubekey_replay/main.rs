//! The program behind `.ci/kubekey-replay`.

mod replay;

use std::path::PathBuf;
use std::process::ExitCode;

fn main() -> replay::Outcome<ExitCode> {
    let arguments: Vec<PathBuf> = std::env::args_os().skip(1).map(PathBuf::from).collect();
    let [project, folder] = &arguments[..] else {
        return Err("usage: .ci/kubekey-replay BUILTIN RECORDINGS".into());
    };
    let recordings = replay::Recordings::open(folder)?;
    let (mut passed, mut failed) = (0, 0);
    for run in &recordings.runs {
        match replay::replay(project, &recordings, run) {
            Ok(steps) => {
                passed += 1;
                println!("ok    {} ({steps} steps)", run.name);
            }
            Err(difference) => {
                failed += 1;
                println!("FAIL  {}\n{difference}", run.name);
            }
        }
    }
    println!("{passed} passed, {failed} failed");
    Ok(if failed == 0 && passed > 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
