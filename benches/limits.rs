//! How long each refusal takes, with the default limits and 2 GiB of memory.

#[path = "../tests/common/hostile.rs"]
mod hostile;

use std::process::{Command, ExitCode};
use std::time::Instant;
use std::{fs, io};

fn main() -> io::Result<ExitCode> {
    let (mut all_hold, mut slowest) = (true, 0_f64);
    let files =
        hostile::inputs().into_iter().map(|(name, limit, vars)| (name, limit, "web1\n", vars));
    for (name, limit, hosts, vars) in
        files.chain([("a huge host range", "host-range", "m[1:99999999999]\n", String::new())])
    {
        let project = tempfile::tempdir()?;
        fs::create_dir(project.path().join("group_vars"))?;
        fs::write(project.path().join("inventory"), hosts)?;
        fs::write(project.path().join("group_vars/all.yml"), vars)?;
        let start = Instant::now();
        let capped =
            ["-c", "ulimit -d 2097152 && exec \"$0\" get web1", env!("CARGO_BIN_EXE_kkvars")];
        let output = Command::new("sh").args(capped).current_dir(project.path()).output()?;
        let seconds = start.elapsed().as_secs_f64();
        let refused = output.status.code() == Some(1)
            && String::from_utf8_lossy(&output.stderr).contains(limit);
        println!("{name:32} {seconds:5.2} s  {}", if refused { limit } else { "NOT REFUSED" });
        all_hold &= refused && seconds <= 5.0;
        slowest = slowest.max(seconds);
    }
    println!("the slowest refusal took {slowest:.2} s (at most 5)");
    Ok(if all_hold { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
