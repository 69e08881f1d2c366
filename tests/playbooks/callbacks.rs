//! Callback plugins.

use super::play;
use crate::common::{KKVARS, Outcome, tool};

const RUN: &str = "run site.yml -i inventory -l n1";

/// A callback's file. `methods` is indented by four spaces.
fn callback(kind: &str, methods: &str) -> String {
    format!(
        "import json, os, sys, time\nfrom ansible.plugins.callback import CallbackBase\n\
        class CallbackModule(CallbackBase):\n    CALLBACK_VERSION = 2.0\n    \
        CALLBACK_TYPE = '{kind}'{methods}\n"
    )
}

/// Writes a line for each event to the file `heard`.
const LISTENER: &str = r#"
    def note(self, *words):
        print(*words, file=open("heard", "a"))
    def result(self, what, result):
        fields = {key: result._result.get(key) for key in ("changed", "item", "stdout", "attempts")}
        self.note(result._task.resolved_action)
        self.note(what, result._host.name, result._task.get_name(), result._task.delegate_to, fields)
    def v2_playbook_on_start(self, playbook):
        self.note("playbook", os.path.basename(playbook._file_name))
    def v2_playbook_on_play_start(self, play):
        self.note("play", play.get_name(), play.get_variable_manager().get_vars(play=play).get("size"))
    def v2_playbook_on_task_start(self, task, is_conditional):
        self.note("task", task.get_name(), task.action, task.tags, os.path.basename(task.get_path() or ""))
    def v2_playbook_on_handler_task_start(self, task): self.note("handler", task.get_name())
    def v2_playbook_on_notify(self, handler, host): self.note("notify", handler.get_name(), host.name)
    def v2_playbook_on_include(self, file): self.note("include", os.path.basename(file._filename))
    def v2_playbook_on_no_hosts_matched(self): self.note("no hosts")
    def v2_runner_on_start(self, host, task): self.note("start", host.name)
    def v2_runner_on_ok(self, result): self.result("ok", result)
    def v2_runner_on_skipped(self, result): self.result("skipped", result)
    def v2_runner_on_failed(self, result, ignore_errors=False): self.result(f"failed {ignore_errors}", result)
    def v2_runner_item_on_ok(self, result): self.result("item", result)
    def v2_runner_retry(self, result): self.result("retry", result)
    def v2_playbook_on_stats(self, stats): self.note(stats.summarize("n1"), stats.custom)"#;

#[test_with::executable(target/tools/bin/ansible-playbook)]
#[test]
fn a_callback_hears_what_it_would_from_ansible() {
    let project = play(
        "
  vars: {size: 3}
  roles: [shop]
  handlers: [{name: restart, debug: {msg: again}}]
  tasks:
    - {name: loop, raw: 'printf {{ item }}', loop: [a, b], tags: [t], notify: restart}
    - {debug: {}, when: false}
    - {raw: 'false', ignore_errors: true, delegate_to: n2}
    - {raw: 'true', until: false, retries: 1, delay: 0, ignore_errors: true}
    - {raw: printf hidden, no_log: true}
    - include_tasks: more.yml
- hosts: nobody",
    );
    project.write("more.yml", "- set_stats: {data: {sold: 2}}\n");
    project.write("roles/shop/tasks/main.yml", "- {name: open, debug: {}}\n");
    project.write("roles/shop/callback_plugins/listener.py", callback("aggregate", LISTENER));
    let mut ansible = project.command(tool("ansible-playbook"));
    Outcome::from(ansible.args(RUN.split(' ').skip(1)).output().unwrap()).success();
    let expected = project.read("heard");

    project.write("heard", "");
    assert!(project.kkvars(RUN).success().contains("PLAY RECAP"));
    assert_eq!(project.read("heard"), expected);
}

#[test_with::executable(target/tools/bin/ansible-playbook)]
#[test]
fn a_callback_gets_no_secret() {
    let project = play(
        "
  vars: {ansible_password: swordfish}
  tasks:
    - {raw: 'echo {{ item }}', loop: [halibut], no_log: '{{ true }}', register: caught}
    - debug: {msg: '{{ caught.results[0].stdout }} {{ ansible_password }}'}
    - {copy: {content: '{{ caught.results[0].stdout }}', dest: out}, diff: true}
    - debug: {msg: herring}",
    );
    let spy = r#"
    def v2_playbook_on_play_start(self, play):
        self.variables = play.get_variable_manager()
    def v2_on_any(self, *args, **kwargs):
        for arg in args:
            task = getattr(arg, "_task", arg)
            print(getattr(arg, "_result", ""), getattr(task, "args", ""), getattr(task, "loop", ""))
            if hasattr(arg, "_host"):
                known = self.variables.get_vars(host=arg._host)
                print(known.get("caught"), known["ansible_password"])"#;
    project.write("callback_plugins/spy.py", callback("aggregate", spy));
    let outcome = project.kkvars(RUN);
    assert!(!outcome.stderr.contains("fails in"), "{}", outcome.stderr);
    let said = outcome.success();
    assert!(said.contains("'msg': 'herring'") && said.contains("'censored'"), "{said}");
    assert!(!said.contains("halibut") && !said.contains("swordfish"), "{said}");
}

#[test_with::executable(target/tools/bin/ansible-playbook)]
#[test]
fn a_stdout_callback_decides_what_is_printed_unless_json_is_asked_for() {
    let project = play("\n  tasks: [{raw: 'printf \"a\\033]0;b\"'}]");
    project.write("ansible.cfg", "[defaults]\nstdout_callback = minimal\n");
    assert_eq!(project.kkvars(RUN).success(), "n1 | CHANGED | rc=0 >>\na\\u001b]0;b\n");
    let json = project.kkvars(&format!("{RUN} -o json")).success();
    assert!(super::events(&json).len() > 3);

    project.write("ansible.cfg", "[defaults]\nstdout_callback = minimum\n");
    assert_eq!(project.kkvars(RUN).fails_with(&["the callback 'minimum'"]).lines().count(), 1);
}

#[test_with::executable(target/tools/bin/ansible-playbook)]
#[test]
fn only_enabled_callbacks_take_part() {
    let project = play("\n  tasks: [{name: first, debug: {}}, {name: second, fail: {}}]");
    let shy = "\n    CALLBACK_NEEDS_ENABLED = True\
        \n    def v2_playbook_on_stats(self, stats): print('peep')";
    project.write("callback_plugins/shy.py", callback("aggregate", shy));
    assert!(!project.kkvars(RUN).stdout.contains("peep"));

    project.write(
        "ansible.cfg",
        "[defaults]\ncallbacks_enabled = shy, junit, ansible.builtin.junit\n",
    );
    assert_eq!(project.kkvars(RUN).stdout.matches("peep").count(), 1);
    let reports: Vec<_> = std::fs::read_dir(project.root().join(".ansible.log")).unwrap().collect();
    let [Ok(report)] = &reports[..] else { panic!("{reports:?}") };
    let report = std::fs::read_to_string(report.path()).unwrap();
    assert!(report.contains(r#"failures="1""#) && report.contains(r#"tests="2""#), "{report}");
}

#[test_with::executable(target/tools/bin/ansible-playbook)]
#[test]
fn a_broken_callback_is_named_and_stops_nothing_else() {
    let project = play("\n  tasks: [{debug: {}}]");
    let on_ok = |code: &str| {
        callback("aggregate", &format!("\n    def v2_runner_on_ok(self, result): {code}"))
    };
    project.write("callback_plugins/a_lacks.py", "import no_such_package\n");
    project.write("callback_plugins/b_raises.py", on_ok("1 / 0"));
    project.write("callback_plugins/c_exits.py", on_ok("sys.exit(3)"));
    project.write("callback_plugins/d_dies.py", on_ok("os._exit(4)"));
    project.write("callback_plugins/e_hangs.py", on_ok("time.sleep(600)"));
    project.write("callback_plugins/f_works.py", on_ok("print('heard', result._host.name)"));
    let outcome = project.kkvars(&format!("{RUN} --max plugin-seconds=5"));
    for words in [
        "'a_lacks' can't be loaded",
        "no_such_package",
        "'b_raises' fails in v2_runner_on_ok: ZeroDivisionError",
        "'c_exits' fails in v2_runner_on_ok: it exits with 3",
        "'d_dies' ended Python",
        "'e_hangs' hangs",
    ] {
        assert!(outcome.stderr.contains(words), "{words}: {}", outcome.stderr);
    }
    let said = outcome.success();
    assert!(said.contains("heard n1") && said.contains("PLAY RECAP"), "{said}");
}

#[test]
fn only_a_run_with_callbacks_needs_ansible() {
    let project = play("\n  tasks: [{debug: {}}]");
    let run = || -> Outcome {
        project.command(KKVARS).env("PATH", "").args(RUN.split(' ')).output().unwrap().into()
    };
    project.write("ansible.cfg", "[defaults]\nstdout_callback = ansible.builtin.default\n");
    run().success();
    project.write("ansible.cfg", "[defaults]\ncallbacks_enabled = junit\n");
    let refused = run();
    assert_eq!((refused.code, &*refused.stdout), (Some(4), ""));
    assert!(refused.stderr.contains("'junit'") && refused.stderr.contains("not installed"));
}
