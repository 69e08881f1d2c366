//! `become`: turning a shell into another user's, through `sudo` or `su`.

use memchr::memmem;

use super::deadline::{Deadline, Fault, unreachable};
use super::process::Process;
use super::session::random_word;
use super::terminal::Channel;
use super::vars::{ConnectionVars, PluginOption, words};
use crate::error::{Error, ErrorKind, Result};
use crate::remote::quote;
use crate::template::builtin_name;
use crate::value::{MASK, python};

/// What `su` calls a password, in lower case. It asks in the host's language.
#[rustfmt::skip]
const PASSWORD_WORDS: &[&str] = &[
    "password", "adgangskode", "contraseña", "contrasenya", "geslo", "hasło", "heslo", "jelszó",
    "lozinka", "lösenord", "mật khẩu", "mot de passe", "palavra-passe", "parola", "parolă",
    "parool", "pasahitza", "passord", "passwort", "salasana", "sandi", "senha", "slaptažodis",
    "wachtwoord", "συνθηματικό", "лозинка", "парола", "пароль", "סיסמה", "ססמה", "पासवर्ड",
    "शब्दकूट", "パスワード", "口令", "密码", "密碼", "비밀번호", "암호",
];

/// The options of `sudo` that take no value, and so may share a word with `-n`.
const SUDO_SWITCHES: &str = "AbEHiknPSs";

const SUDO_CHDIR: PluginOption = PluginOption {
    vars: &["ansible_sudo_chdir"],
    connector: None,
    env: &["ANSIBLE_SUDO_CHDIR"],
    ini: &["sudo_become_plugin.chdir"],
};

#[derive(Clone, Copy, PartialEq)]
enum Method {
    Sudo,
    Su,
}

impl Method {
    fn resolve(vars: &ConnectionVars<'_>) -> Result<Self> {
        let name = vars
            .text("ansible_become_method")?
            .or(vars.keywords.become_method.clone())
            .or(vars.flags.become_method.clone());
        let name = name.as_deref().unwrap_or(&vars.loader.config().become_method);
        match builtin_name(name) {
            "sudo" => Ok(Self::Sudo),
            "su" => Ok(Self::Su),
            _ => Err(Error::unsupported(format!(
                "the become method '{name}' isn't supported; sudo and su are"
            ))),
        }
    }

    fn name(self) -> &'static str {
        match self {
            Self::Sudo => "sudo",
            Self::Su => "su",
        }
    }

    fn default_flags(self) -> &'static str {
        match self {
            Self::Sudo => "-H -S -n",
            Self::Su => "",
        }
    }

    /// An option has a general name and one for the method, which wins. `key` is the method's own
    /// in `ansible.cfg`.
    fn option(
        self,
        vars: &ConnectionVars<'_>,
        suffix: &str,
        key: &str,
        given: Option<&str>,
    ) -> Result<Option<String>> {
        let method = self.name();
        let general = format!("ansible_become_{suffix}");
        let specific = format!("ansible_{method}_{suffix}");
        let option = PluginOption {
            vars: &[&general, &specific],
            connector: None,
            env: &[&general.to_uppercase(), &specific.to_uppercase()],
            ini: &[
                &format!("privilege_escalation.become_{suffix}"),
                &format!("{method}_become_plugin.{key}"),
            ],
        };
        vars.text_of(&option, given)
    }
}

/// How to become another user. Tasks with equal ones share a shell.
#[derive(Clone, PartialEq)]
pub(super) struct Become {
    method: Method,
    pub user: String,
    /// Shell text, like `flags`, so the host expands `$NAME` in it.
    program: String,
    flags: String,
    /// The folder to start in.
    folder: Option<String>,
    password: Option<String>,
    /// What the host's `su` calls a password, in lower case, in place of the usual words.
    password_words: Vec<String>,
}

impl ConnectionVars<'_> {
    /// Whether the task asks to become another user.
    pub fn is_become(&self) -> Result<bool> {
        is_wanted(self)
    }
}

/// How the exchange with `sudo` or `su` ended.
enum Answer {
    Shell,
    /// It asks for a password that we don't have, or asks again.
    WantsPassword,
}

impl Become {
    pub fn method(&self) -> &'static str {
        self.method.name()
    }

    /// What the task asks for, if it isn't to run as `login_user`.
    pub fn resolve(vars: &ConnectionVars<'_>, login_user: Option<&str>) -> Result<Option<Self>> {
        if !is_wanted(vars)? {
            return Ok(None);
        }
        let method = Method::resolve(vars)?;
        let given = vars.keywords.become_user.as_deref().or(vars.flags.become_user.as_deref());
        let user = match method.option(vars, "user", "user", given)? {
            Some(user) if !user.is_empty() => user,
            _ => "root".to_owned(),
        };
        if login_user == Some(&user) && !vars.loader.config().become_allow_same_user {
            return Ok(None);
        }
        if user.starts_with('-') || user.contains('\0') {
            return Err(Error::invalid(format!("'{user}' can't be a become_user")));
        }
        let program =
            method.option(vars, "exe", "executable", vars.keywords.become_exe.as_deref())?;
        let program = program.filter(|text| !text.is_empty());
        let flags = method.option(vars, "flags", "flags", vars.keywords.become_flags.as_deref())?;
        let mut flags =
            shell_text("become_flags", flags.as_deref().unwrap_or(method.default_flags()))?;
        let password = password(vars, method)?;
        if method == Method::Sudo && password.is_some() {
            flags = allowing_a_prompt(&flags)?;
        }
        Ok(Some(Self {
            method,
            user,
            program: shell_text("become_exe", program.as_deref().unwrap_or(method.name()))?,
            flags,
            folder: if method == Method::Sudo { vars.option(&SUDO_CHDIR, None)? } else { None },
            password,
            password_words: if method == Method::Su {
                own_password_words(vars)?
            } else {
                Vec::new()
            },
        }))
    }

    pub fn program(&self) -> &str {
        &self.program
    }

    /// Replaces the shell behind `process` with the other user's, which `executable` starts.
    pub fn enter(
        &self,
        process: &mut Process,
        channel: Channel,
        executable: &str,
        deadline: Deadline<'_>,
    ) -> Result<()> {
        let (name, user) = (self.method.name(), &self.user);
        let message = match self.converse(process, channel, executable, deadline) {
            Ok(Answer::Shell) => return Ok(()),
            Ok(Answer::WantsPassword) if self.password.is_some() => {
                format!("Incorrect {name} password")
            }
            Ok(Answer::WantsPassword) => format!("Missing {name} password"),
            Err(fault) => {
                let said = String::from_utf8_lossy(process.unread());
                let shown = match &self.password {
                    Some(password) => said.trim().replace(password, MASK),
                    None => said.trim().to_owned(),
                };
                if matches!(fault, Fault::TimedOut) {
                    let message = format!("Timed out waiting for {name} to become {user}: {shown}");
                    return Err(unreachable(message));
                }
                if said.contains("password is required") {
                    format!("Missing {name} password")
                } else if said.contains("Authentication failure") {
                    format!("Incorrect {name} password")
                } else {
                    format!("{name} could not become {user}: {shown}")
                }
            }
        };
        Err(Error::new(ErrorKind::Refused, message))
    }

    /// Starts the program, and gives the password to its standard input at most once.
    fn converse(
        &self,
        process: &mut Process,
        channel: Channel,
        executable: &str,
        deadline: Deadline<'_>,
    ) -> Result<Answer, Fault> {
        let (word, sudo_prompt) = (random_word(), random_word());
        let command = self.command(&channel.greeting(executable, &word), &sudo_prompt);
        channel.send(process, &command, deadline)?;
        // A refusal may quote the command, but never with a line break after the word.
        let greetings = [format!("{word}\n"), format!("{word}\r")];
        let mut password = self.password.as_ref();
        loop {
            let said = process.unread();
            if greetings.iter().any(|line| memmem::find(said, line.as_bytes()).is_some()) {
                said.clear();
                return Ok(Answer::Shell);
            }
            let last_line = said.rsplit(|byte| *byte == b'\n').next().unwrap_or_default();
            if self.asks_for_password(&String::from_utf8_lossy(last_line), &sudo_prompt) {
                said.clear();
                let Some(password) = password.take() else { return Ok(Answer::WantsPassword) };
                process.send(format!("{password}\n").as_bytes(), deadline)?;
            }
            process.receive(deadline)?;
        }
    }

    /// Any other question, such as one for a one-time code, must not be given the password.
    fn asks_for_password(&self, line: &str, sudo_prompt: &str) -> bool {
        if self.method == Method::Sudo {
            // sudo-rs puts the prompt that it is given inside one of its own.
            return line.ends_with(sudo_prompt)
                || (line.contains(&format!("{sudo_prompt}]")) && line.ends_with("assword: "));
        }
        let line = line.to_lowercase();
        let Some(question) = line.trim_end().strip_suffix([':', '：']) else { return false };
        if question.contains("new password") || question.contains("one-time") {
            return false;
        }
        let is_last = |word: &str| question.trim_end().ends_with(word);
        if !self.password_words.is_empty() {
            return self.password_words.iter().any(|word| is_last(word));
        }
        // Kerberos, and `become_exe: sudo su -`, name the user last.
        question.contains("password for ") || PASSWORD_WORDS.iter().any(|word| is_last(word))
    }

    fn command(&self, shell: &str, sudo_prompt: &str) -> String {
        let Self { program, flags, .. } = self;
        let user = quote(&self.user);
        let arguments = match self.method {
            Method::Su => format!("{user} -c {}", quote(shell)),
            Method::Sudo => format!("-S -p {sudo_prompt} -u {user} {shell}"),
        };
        let enter_folder = match &self.folder {
            Some(folder) => format!("CDPATH= cd -- {} || exit;", quote(folder)),
            None => String::new(),
        };
        format!("exec 2>&1; {enter_folder} exec {program} {flags} {arguments}\n")
    }
}

/// An option that becomes part of one line of shell. An open quote would swallow what follows.
fn shell_text(name: &str, text: &str) -> Result<String> {
    words(name, text)?;
    Ok(text.trim().replace('\n', " "))
}

/// The flags of `sudo` without `-n`, which forbids the prompt. As in Ansible, they are then quoted.
fn allowing_a_prompt(flags: &str) -> Result<String> {
    let mut kept = Vec::new();
    for mut flag in words("become_flags", flags)? {
        if let Some(letters) = flag.strip_prefix('-')
            && letters.chars().all(|letter| SUDO_SWITCHES.contains(letter))
        {
            flag.retain(|letter| letter != 'n');
        }
        if flag != "-" && flag != "--non-interactive" {
            kept.push(quote(&flag));
        }
    }
    Ok(kept.join(" "))
}

fn is_wanted(vars: &ConnectionVars<'_>) -> Result<bool> {
    let Some(value) = vars.value("ansible_become")? else {
        let default = vars.flags.escalate || vars.loader.config().becomes;
        return Ok(vars.keywords.escalate.unwrap_or(default));
    };
    python::boolean(&value).ok_or_else(|| {
        Error::invalid(format!("ansible_become must be true or false, not '{}'", value.shown()))
    })
}

fn password(vars: &ConnectionVars<'_>, method: Method) -> Result<Option<String>> {
    let given = vars.text("ansible_become_password")?.or(vars.flags.become_password.clone());
    let password = match method.option(vars, "pass", "password", given.as_deref())? {
        Some(password) => password,
        None => vars.connector("password")?.unwrap_or_default(),
    };
    if password.contains('\n') {
        // The rest would be run by the new shell.
        return Err(Error::invalid("a become password can't hold a line break"));
    }
    Ok(if password.is_empty() { None } else { Some(password) })
}

fn own_password_words(vars: &ConnectionVars<'_>) -> Result<Vec<String>> {
    const PROMPT_L10N: PluginOption = PluginOption {
        vars: &["ansible_su_prompt_l10n"],
        connector: None,
        env: &["ANSIBLE_SU_PROMPT_L10N"],
        ini: &["su_become_plugin.localized_prompts"],
    };
    let mut words = vars.list(&PROMPT_L10N, "")?;
    words.retain(|word| !word.trim().is_empty());
    Ok(words.iter().map(|word| word.trim().to_lowercase()).collect())
}
