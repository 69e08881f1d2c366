//! sprig's paths, which never look at a disk.

use super::{Function, fixed};

pub(super) const FUNCTIONS: &[Function] = &[
    fixed("base osBase", 1, |call| Ok(base(call.text(0)?).into())),
    fixed("dir osDir", 1, |call| {
        let path = call.text(0)?;
        Ok(clean(&path[..path.len() - last_part(path).len()]).into())
    }),
    fixed("ext osExt", 1, |call| {
        let name = last_part(call.text(0)?);
        Ok(name[name.rfind('.').unwrap_or(name.len())..].into())
    }),
    fixed("clean osClean", 1, |call| Ok(clean(call.text(0)?).into())),
    fixed("isAbs osIsAbs", 1, |call| Ok(call.text(0)?.starts_with('/').into())),
];

fn last_part(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

fn base(path: &str) -> &str {
    match path.trim_end_matches('/') {
        "" if path.is_empty() => ".",
        "" => "/",
        trimmed => last_part(trimmed),
    }
}

fn clean(path: &str) -> String {
    path_clean::clean(path).to_string_lossy().into_owned()
}
