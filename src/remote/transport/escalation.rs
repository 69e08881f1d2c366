//! `become`: turning a shell into another user's, through `sudo` or `su`.

use memchr::memmem;

use super::process::{Fault, Patience, Process};
use super::session::{greeting, random_word};
use super::target::{Lookup, words};
use crate::error::{Error, ErrorKind, Result};
use crate::remote::quote;
use crate::value::python;

#[derive(Clone, Copy, PartialEq)]
enum Method {
    Sudo,
    Su,
}

#[derive(Clone, PartialEq)]
pub(super) struct Escalation {
    method: Method,
    pub user: String,
    program: Vec<String>,
    flags: Vec<String>,
    password: Option<String>,
}

impl Escalation {
    /// What the task asks for, if it isn't to run as `login_user`.
    pub fn resolve(lookup: &Lookup<'_>, login_user: Option<&str>) -> Result<Option<Self>> {
        let (settings, options, config) = (lookup.settings, lookup.options, lookup.loader.config());
        let wanted = match lookup.value(&["ansible_become"])? {
            Some(value) => python::boolean(&value).ok_or_else(|| {
                Error::invalid(format!("ansible_become must be true or false, not '{value}'"))
            })?,
            None => settings.escalate.unwrap_or(options.escalate || config.flag("DEFAULT_BECOME")),
        };
        if !wanted {
            return Ok(None);
        }
        let name = lookup.text(&["ansible_become_method"])?.or(settings.become_method.clone());
        let name = name.or(options.become_method.clone()).or(config.text("DEFAULT_BECOME_METHOD"));
        let (method, name, usual_flags) =
            match name.as_deref().map_or("sudo", crate::remote::short_name) {
                "sudo" => (Method::Sudo, "sudo", "-H -S -n"),
                "su" => (Method::Su, "su", ""),
                other => {
                    return Err(Error::unsupported(format!(
                        "the become method '{other}' isn't supported; sudo and su are"
                    )));
                }
            };
        // Each option has a general name and one for the method, which wins.
        let option = |option: &str, key: &str, given: Option<&String>| -> Result<Option<String>> {
            let names = [format!("ansible_become_{option}"), format!("ansible_{name}_{option}")];
            let [general, specific] = names.each_ref().map(|name| name.to_uppercase());
            let found = lookup.text(&names.each_ref().map(String::as_str))?.or(given.cloned());
            let found = found.or_else(|| {
                config.setting(&[&general, &specific], &format!("{name}_become_plugin"), key)
            });
            Ok(found.or_else(|| {
                config.setting(&[], "privilege_escalation", &format!("become_{option}"))
            }))
        };
        let user =
            option("user", "user", settings.become_user.as_ref().or(options.become_user.as_ref()))?;
        let user = user.filter(|user| !user.is_empty()).unwrap_or_else(|| "root".to_owned());
        if login_user == Some(&user) && !config.flag("BECOME_ALLOW_SAME_USER") {
            return Ok(None);
        }
        let password =
            lookup.text(&["ansible_become_password"])?.or(options.become_password.clone());
        let password =
            option("pass", "password", password.as_ref())?.or(lookup.connector("password")?);
        if user.starts_with('-') || user.contains('\0') {
            return Err(Error::invalid(format!("'{user}' can't be a become_user")));
        }
        if password.as_ref().is_some_and(|password| password.contains('\n')) {
            return Err(Error::invalid("a become password can't hold a line break"));
        }
        let program = option("exe", "executable", settings.become_exe.as_ref())?
            .filter(|text| !text.is_empty());
        let flags = option("flags", "flags", settings.become_flags.as_ref())?;
        Ok(Some(Self {
            method,
            user,
            program: words("become_exe", program.as_deref().unwrap_or(name))?,
            flags: words("become_flags", flags.as_deref().unwrap_or(usual_flags))?,
            password: password.filter(|password| !password.is_empty()),
        }))
    }

    fn command(&self, word: &str, prompt: &str) -> String {
        let quoted =
            |words: &[String]| words.iter().map(|word| quote(word)).collect::<Vec<_>>().join(" ");
        let (program, user, shell) = (quoted(&self.program), quote(&self.user), greeting(word));
        if self.method == Method::Su {
            return format!(
                "exec 2>&1; exec {program} {} {user} -c {}\n",
                quoted(&self.flags),
                quote(&shell)
            );
        }
        let mut flags = self.flags.clone();
        if self.password.is_some() {
            // `-n` forbids the prompt, alone or among other letters.
            for flag in &mut flags {
                if flag
                    .strip_prefix('-')
                    .is_some_and(|letters| letters.chars().all(|c| "AbEHiknPSs".contains(c)))
                {
                    flag.retain(|letter| letter != 'n');
                }
            }
            flags.retain(|flag| flag != "-" && flag != "--non-interactive");
        }
        format!("exec 2>&1; exec {program} {} -S -p {prompt} -u {user} {shell}\n", quoted(&flags))
    }

    /// Replaces the shell behind `process` with the other user's. The password goes to its standard input.
    pub fn enter(&self, process: &mut Process, patience: Patience<'_>) -> Result<()> {
        let name = if self.method == Method::Sudo { "sudo" } else { "su" };
        let message = match self.converse(process, patience) {
            Ok(true) => return Ok(()),
            Ok(false) if self.password.is_some() => format!("Incorrect {name} password"),
            Ok(false) => format!("Missing {name} password"),
            Err(fault) => {
                let said = String::from_utf8_lossy(process.unread());
                let said = self
                    .password
                    .iter()
                    .fold(said.trim().to_owned(), |said, secret| said.replace(secret, "***"));
                match fault {
                    Fault::TimedOut => {
                        format!("Timed out waiting for {name} to become {}: {said}", self.user)
                    }
                    _ if said.contains("password is required") => {
                        format!("Missing {name} password")
                    }
                    _ if said.contains("Authentication failure") => {
                        format!("Incorrect {name} password")
                    }
                    _ => format!("{name} could not become {}: {said}", self.user),
                }
            }
        };
        Err(Error::new(ErrorKind::Refused, message))
    }

    /// False if it is asked for a password that it doesn't have.
    fn converse(&self, process: &mut Process, patience: Patience<'_>) -> Result<bool, Fault> {
        let (word, prompt) = (random_word(), random_word());
        process.send(self.command(&word, &prompt).as_bytes(), patience)?;
        // A refusal may quote the command, but never with a line break after the word.
        let greeted = format!("{word}\n");
        let mut password = self.password.as_ref();
        loop {
            let quiet = !process.receive(patience)?;
            let said = process.unread();
            if memmem::find(said, greeted.as_bytes()).is_some() {
                said.clear();
                return Ok(true);
            }
            // The prompt of `su` is in the host's language, so only its shape is known.
            let asks = || [":", ": ", "：", "： "].iter().any(|end| said.ends_with(end.as_bytes()));
            if said.ends_with(prompt.as_bytes())
                || said.ends_with(b"assword: ")
                || (quiet && asks())
            {
                said.clear();
                let Some(password) = password.take() else { return Ok(false) };
                process.send(format!("{password}\n").as_bytes(), patience)?;
            }
        }
    }
}
