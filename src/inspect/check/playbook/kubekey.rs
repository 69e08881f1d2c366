//! Renders all that one KubeKey task would render on one host.

use super::{Problem, Reach, Walked};
use crate::error::{Error, Result};
use crate::flow::kubekey::{self, actions, conditions, files};
use crate::flow::{Item, Step};
use crate::store::Scope;
use crate::value::Value;

pub(super) fn check(step: &Step, walked: &mut Walked) {
    if step.reach.is_wont() {
        return;
    }
    let mut errors = Vec::new();
    match step.items() {
        Ok(items) => {
            for item in items.iter().filter(|item| !item.certainty.is_wont()) {
                let failure = check_item(step, item, walked).err();
                errors.extend(failure.map(|error| (error, item.certainty.is_will())));
            }
        }
        Err(error) => errors.push((error, step.reach.is_will())),
    }
    for (error, is_certain) in errors.into_iter().filter(|(error, _)| !error.is_unknown()) {
        let (error, host) = (error.at(step.task.origin), Some(step.host));
        let reach = if is_certain { Reach::Certain } else { Reach::Possible };
        walked.problems.push(Problem { error, host, reach });
    }
}

fn check_item(step: &Step, item: &Item, walked: &mut Walked) -> Result<()> {
    let (task, scope) = (step.task, &item.scope);
    known(conditions::fails_anyway(task, scope))?;
    if let Some(output) = actions::act(task, scope) {
        for vars in output?.writes.iter().filter_map(actions::written_by) {
            known(vars.values().try_for_each(|value| value.wholly_defined().map(drop)))?;
        }
        return Ok(());
    }
    known(kubekey::delegate(task, scope))?;
    for (_, written) in task.call.args.iter().filter(|(name, _)| !files::is_per_image(task, name)) {
        prints_values(scope, written)?;
    }
    let args = files::arguments(task, scope)?;
    let Some(src) = args.get("src").filter(|src| src.as_str() != Some("")) else { return Ok(()) };
    // An earlier task, or the user, may put a file in an absolute place.
    let is_own = |src: &Value| !src.text().starts_with('/');
    if !matches!(task.call.name(), "copy" | "template") || !is_own(src.defined()?) {
        return Ok(());
    }
    for file in files::sent(task, scope, src, false)? {
        if task.call.name() == "template" {
            walked.known.templates.insert(file.source.clone());
            prints_values(scope, &files::template(scope, &file.source)?)?;
        }
    }
    Ok(())
}

/// Fails where Go would print `<no value>`, which it does without a word.
fn prints_values(scope: &Scope, written: &Value) -> Result<()> {
    if written.children().next().is_some() {
        return written.children().try_for_each(|child| prints_values(scope, child));
    }
    known(scope.print_strictly(written))
}

/// What only a run knows is no fault.
fn known<T>(outcome: Result<T, Error>) -> Result<()> {
    match outcome {
        Err(error) if !error.is_unknown() => Err(error),
        _ => Ok(()),
    }
}
