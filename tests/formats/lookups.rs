//! The lookups that have side effects, and what `--untrusted` refuses. The recorded cases cover the rest.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use serde_json::json;

use crate::common::{KKVARS, Outcome, Project};

fn eval(project: &Project, expression: &str, flags: &str) -> Outcome {
    project
        .kkvars(&format!("eval h {} -i h, -o json {flags}", shlex::try_quote(expression).unwrap()))
}

#[test]
fn commands_run_only_when_allowed() {
    let project = Project::new(&[]);
    for lookup in ["lookup('pipe', 'touch ran')", "q('lines', 'touch ran', errors='ignore')"] {
        eval(&project, lookup, "").fails_with(&["--allow-exec"]);
        assert_ne!(eval(&project, lookup, "--allow-exec --untrusted").code, Some(0));
    }
    assert!(!project.root().join("ran").exists());
    assert_eq!(eval(&project, "lookup('pipe', 'echo \" a \"')", "--allow-exec").json(), " a");
    assert_eq!(
        eval(&project, "q('lines', 'echo a; echo; echo b')", "--allow-exec").json(),
        json!(["a", "", "b"])
    );
    eval(&project, "lookup('pipe', 'exit 3')", "--allow-exec").fails_with(&["exit 3"]);
    eval(&project, "lookup('pipe', 'yes')", "--allow-exec --max value-size=10000")
        .fails_with(&["value-size"]);
}

#[test]
fn only_a_run_writes_a_password_file_and_all_hosts_share_it() {
    let play = r#"
- hosts: all
  gather_facts: false
  tasks:
  - copy:
      dest: "{{ playbook_dir }}/{{ inventory_hostname }}.out"
      content: "{{ lookup('password', 'keys/db length=12 chars=digits') }} {{ lookup('password', 'keys/root encrypt=md5_crypt') }}"
"#;
    let project = Project::new(&[("site.yml", play)]);
    eval(&project, "lookup('password', 'keys/db')", "").fails_with(&["keys/db"]);
    assert!(!project.root().join("keys").exists());

    project.kkvars("run site.yml -i a,b,c,d -c local").success();
    let password = project.read("keys/db").trim_end().to_owned();
    assert!(
        password.len() == 12 && password.bytes().all(|byte| byte.is_ascii_digit()),
        "{password}"
    );
    let hash =
        eval(&project, "lookup('password', 'keys/root encrypt=md5_crypt')", "--show-secrets")
            .json();
    for host in ["a", "b", "c", "d"] {
        let both = format!("{password} {}", hash.as_str().unwrap());
        assert_eq!(project.read(&format!("{host}.out")), both);
    }
    assert_eq!(
        fs::metadata(project.root().join("keys/db")).unwrap().permissions().mode() & 0o777,
        0o600
    );
    assert_eq!(eval(&project, "lookup('password', 'keys/db')", "--show-secrets").json(), password);

    eval(&project, "lookup('password', 'keys/db encrypt=md5_crypt')", "").fails_with(&["salt"]);
    assert_eq!(project.read("keys/db").trim_end(), password);
}

#[test]
fn a_password_from_a_lookup_is_a_secret_in_every_command() {
    let vars = "word: \"{{ lookup('password', 'keys/db') }}\"\nlink: 'db://u:{{ word }}@db'\n\
        hash: \"{{ lookup('password', 'keys/db encrypt=md5_crypt') }}\"\n\
        sudo: \"{{ lookup('env', 'ANSIBLE_BECOME_PASS') }}\"\n";
    let play = "- hosts: all\n  gather_facts: false\n  tasks:\n  - debug: var=link\n  \
        - {debug: var=item, with_password: keys/db}\n";
    let project = Project::new(&[
        ("hosts", "h ansible_connection=local"),
        ("group_vars/all.yml", vars),
        ("keys/db", "Zr8genPw41 salt=abcdefgh\n"),
        ("site.yml", play),
    ]);
    let printed = |line: &str| {
        let mut command = project.command(KKVARS);
        command.args(line.split(' ')).args(["-i", "hosts"]).env("ANSIBLE_BECOME_PASS", "Zr8sudo");
        Outcome::from(command.output().unwrap()).success()
    };
    for line in ["get h", "explain h link", "run site.yml"] {
        let text = printed(line);
        assert!(
            text.contains("********") && !text.contains("Zr8") && !text.contains("$1$"),
            "{text}"
        );
    }
    let text = printed("get h --show-secrets");
    assert!(["u:Zr8genPw41@", "Zr8sudo", "$1$abcdefgh$"].iter().all(|word| text.contains(word)));
}

#[test]
fn a_password_path_expands_as_in_ansible() {
    let project = Project::new(&[
        ("play/keys/live/$UNSET", "relative"),
        ("play/~/key", "no home"),
        ("play/elsewhere/key", "not absolute"),
        ("key", "home"),
    ]);
    let names = ["keys/${STAGE}/$UNSET", "$TILDE/key", "$ROOTED/key", "~/key"];
    let mut command = project.command(KKVARS);
    command.args(["eval", "h", &format!("q('password', *{names:?})"), "-i", "h,", "-o", "json"]);
    command.args(["--playbook-dir", "play", "--show-secrets"]);
    command.envs([("STAGE", "live"), ("TILDE", "~"), ("ROOTED", "/elsewhere")]);
    let words = Outcome::from(command.output().unwrap()).json();
    assert_eq!(words, json!(["relative", "no home", "not absolute", "home"]));
}

#[test]
fn an_untrusted_project_reads_nothing_outside_itself() {
    let outside = Project::new(&[
        ("key", "[global]\nkey=elsewhere\n"),
        ("sub/file", ""),
        ("vars/all.yml", "v: elsewhere"),
    ]);
    let project = Project::new(&[("inside", "here")]);
    symlink(outside.root().join("key"), project.root().join("link")).unwrap();
    symlink(outside.root().join("sub"), project.root().join("folder")).unwrap();
    let away = outside.root().display();
    for expression in [
        format!("lookup('file', '{away}/key')"),
        format!("lookup('file', '{away}/absent', errors='ignore')"),
        format!("q('fileglob', '{away}/*')"),
        format!("q('first_found', '{away}/key', skip=true)"),
        format!("'{away}/key' is vaulted_file"),
        "lookup('file', '../key')".into(),
        "q('fileglob', 'folder/*')".into(),
        "lookup('file', 'link')".into(),
        "lookup('template', 'link')".into(),
        "lookup('password', 'link')".into(),
        "lookup('ini', 'key file=link')".into(),
        "lookup('csvfile', 'key file=link')".into(),
        "lookup('env', 'HOME')".into(),
        "lookup('password', '$HOME/inside')".into(),
        "'$HOME' | expandvars".into(),
        "'~' | expanduser".into(),
        "'~root' | expanduser".into(),
        "'link' | realpath".into(),
        "'folder/*' | fileglob".into(),
        "'link' is link".into(),
        format!("'{away}/absent' is exists"),
    ] {
        let message = eval(&project, &expression, "--untrusted").fails_with(&["--untrusted"]);
        assert!(!message.contains("elsewhere"), "{message}");
    }
    assert_eq!(eval(&project, "lookup('file', 'inside')", "--untrusted").json(), "here");

    symlink(outside.root().join("vars"), project.root().join("group_vars")).unwrap();
    assert_eq!(eval(&project, "v", "").json(), "elsewhere");
    eval(&project, "v", "--untrusted").fails_with(&["--untrusted"]);
}
