//! A play's `vars_prompt`.

use super::{Event, Runner};
use crate::error::{Error, Result};
use crate::flow::{keywords, made_from};
use crate::playbook::Play;
use crate::store::play::PlayVariables;
use crate::template;
use crate::value::{Map, Value};

const OPTIONS: &[&str] =
    &["name", "prompt", "default", "private", "confirm", "encrypt", "salt", "salt_size", "unsafe"];

impl Runner<'_> {
    /// Asks for each variable that isn't among the extra variables. A prompt can read the answers
    /// before it.
    pub(super) fn ask_prompts(&self, play: &Play) -> Result<Map> {
        let snapshot = self.store.snapshot();
        let resolver = snapshot.resolver();
        let mut answers = Map::new();
        for written in &play.prompts {
            let variables = PlayVariables::new(play, &play.roles, answers.clone(), &self.loader)?;
            let prompt = variables.without_host(&resolver, self.base_context())?.render(written)?;
            let name = name_of(&prompt).map_err(|error| error.at(written.origin()))?;
            if snapshot.extra_vars().get_key(name).is_none() {
                let answer = self.answer(&prompt, name);
                answers.insert(name, answer.map_err(|error| error.at(written.origin()))?);
            }
        }
        Ok(answers)
    }

    fn answer(&self, prompt: &Value, name: &Value) -> Result<Value> {
        let masker = self.masker();
        let default = prompt.get("default").filter(|default| !default.is_null());
        let mut question = masker.name(prompt.get("prompt").unwrap_or(name));
        if let Some(default) = default {
            question += &format!(" [{}]", masker.name(default));
        }
        question += ": ";

        let is_private = flag(prompt, "private")?.unwrap_or(true);
        let confirms = flag(prompt, "confirm")?.unwrap_or(false);
        let typed = self.ask(&question, is_private, confirms);
        if typed.is_none() {
            self.warn(Error::invalid(format!(
                "nobody is at the terminal to give '{}', so it takes its default",
                name.shown()
            )));
        }
        let answer = match (typed, default) {
            (Some(typed), _) if !typed.is_empty() || default.is_none() => {
                Value::from(typed).secret_if(is_private)
            }
            (_, Some(default)) => made_from(default, &default.text()),
            (_, None) => "None".into(),
        };
        match prompt.get("encrypt") {
            Some(scheme) => self.hashed(answer, scheme, prompt),
            None => Ok(answer),
        }
    }

    /// `None` means that nobody is there.
    fn ask(&self, question: &str, is_private: bool, confirms: bool) -> Option<String> {
        loop {
            let typed = self.console.ask(question, !is_private)?;
            if !confirms || self.console.ask(&format!("confirm {question}"), !is_private)? == typed
            {
                return Some(typed);
            }
            self.console.show(Event::Note("The two answers differ."));
        }
    }

    fn hashed(&self, answer: Value, scheme: &Value, prompt: &Value) -> Result<Value> {
        let vars = Map::from_iter([
            ("answer", answer),
            ("scheme", scheme.clone()),
            ("salt", prompt.get("salt").into()),
            ("salt_size", prompt.get("salt_size").into()),
        ]);
        let expression = "answer | password_hash(scheme, salt, salt_size)";
        template::evaluate(&self.loader, &vars, expression, scheme.origin())
    }
}

/// The variable that a prompt sets, if the prompt is well formed.
fn name_of(prompt: &Value) -> Result<&Value> {
    let (Some(options), Some(name)) = (prompt.as_map(), prompt.get("name")) else {
        return Err(Error::syntax("an item of vars_prompt needs a 'name'"));
    };
    match options.names().find(|option| !OPTIONS.contains(option)) {
        Some(unknown) => Err(Error::syntax(format!("vars_prompt has no option '{unknown}'"))),
        None => Ok(name),
    }
}

fn flag(prompt: &Value, name: &str) -> Result<Option<bool>> {
    prompt.get(name).map(|value| keywords::as_flag(value, name)).transpose()
}
