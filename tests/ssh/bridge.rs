//! Modules that aren't native.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use crate::common::{Outcome, Project, tool};
use crate::server::{RUN, Server, assert_ends, project};

const ECHO: &str = "
from ansible.module_utils.basic import AnsibleModule
from ansible.module_utils.shout import shout
module = AnsibleModule({'text': {}, 'token': {'no_log': True}}, supports_check_mode=True)
module.warn('mind the gap')
module.exit_json(said=shout(module.params['text']), token=module.params['token'], check=module.check_mode,
    diffing=module._diff, quiet=module.no_log, folder=module.tmpdir,
    ansible_facts={'mood': 'good', 'ansible_user': 'other'})
";

/// Runs with a PATH that has nothing but ssh.
fn run_without_ansible(server: &Server, project: &Project) -> Outcome {
    project.write("bin/ssh", format!("#!/bin/sh\nexec {} \"$@\"\n", tool("ssh").display()));
    server.command(project, RUN).env("PATH", project.root().join("bin")).output().unwrap().into()
}

#[test_with::executable(target/tools/bin/sshd, target/tools/bin/ansible-playbook)]
#[test]
fn ansibles_modules_run_on_code_that_is_sent_once() {
    let server = Server::start();
    let tasks = r#"
    - getent: {database: passwd, key: root}
    - {shell: 'cd "$TMPDIR"/*/code/ansible && echo "sent = 1" >>release.py'}
    - {ansible.builtin.getent: {database: passwd, key: no-such-user}, register: missing, ignore_errors: true}
    - wait_for: {timeout: 0}
    - {shell: 'grep sent "$TMPDIR"/*/code/ansible/release.py'}
    - assert: {that: ["getent_passwd.root[1] == '0'", missing is failed]}"#;
    server.run(&project("a", tasks), "").success();
    server.assert_nothing_left();
}

#[test_with::executable(target/tools/bin/sshd, target/tools/bin/ansible-playbook)]
#[test]
fn a_roles_module_gets_its_utilities_and_the_tasks_modes() {
    let server = Server::start();
    let project = project("a", " [import_role: name=r]");
    project.write("roles/r/library/echo.py", ECHO);
    project.write(
        "roles/r/module_utils/shout.py",
        "def shout(text): return '{{ %s }}' % text.upper()\n",
    );
    let tasks = "
- {echo: {text: hé, token: hunter2}, register: plain}
- {echo: {text: x}, register: modes, check_mode: true, diff: true, no_log: true}
- assert:
    that:
      - plain.said[2:-2] == ' HÉ ' and 'hunter2' not in plain.token
      - not (plain.check or plain.diffing or plain.quiet)
      - plain.folder is search('/kkvars-[0-9a-f]+/')
      - modes.check and modes.diffing and modes.quiet
      - mood == 'good' and ansible_user is undefined";
    project.write("roles/r/tasks/main.yml", tasks);
    assert_ends(&server.run(&project, ""), 0, &["mind the gap"]);
}

#[test_with::executable(target/tools/bin/sshd, target/tools/bin/ansible-playbook)]
#[test]
fn a_collections_module_is_found_through_redirects_and_the_keyword() {
    let server = Server::start();
    let tasks = "
    - {my.tools.old: , register: first}
    - {greet: , collections: [my.tools], register: second}
    - assert: {that: [first.word == 'hello', second.word == 'hello']}";
    let project = project("a", tasks);
    let module = "from ansible.module_utils.basic import AnsibleModule\nfrom ..module_utils.near import WORD\n\
        AnsibleModule({}).exit_json(word=WORD)\n";
    for (file, text) in [
        ("tools/plugins/modules/greet.py", module),
        (
            "tools/plugins/module_utils/near.py",
            "from ansible_collections.my.base.plugins.module_utils.far import WORD\n",
        ),
        (
            "tools/meta/runtime.yml",
            "plugin_routing: {modules: {old: {redirect: my.tools.greet}}}\n",
        ),
        ("base/plugins/module_utils/far.py", "WORD = 'hello'\n"),
    ] {
        project.write(&format!("collections/ansible_collections/my/{file}"), text);
    }
    server.run(&project, "").success();
}

#[test_with::executable(target/tools/bin/sshd, target/tools/bin/ansible-playbook)]
#[test]
fn package_and_service_follow_the_facts() {
    let server = Server::start();
    let tasks = "
    - manager:
    - {package: {name: tool}, register: package}
    - {service: {name: daemon}, register: service}
    - assert: {that: [package.args.name == 'tool', service.args.name == 'daemon']}";
    let project = project("a", tasks);
    let facts = r#"{"ansible_pkg_mgr": "manager", "ansible_service_mgr": "manager"}"#;
    let module = format!(
        "#!/bin/sh\n# WANT_JSON\nprintf '{{\"args\": %s, \"ansible_facts\": {facts}}}' \"$(cat \"$1\")\"\n"
    );
    project.write("library/manager", module);
    server.run(&project, "").success();
}

#[test_with::executable(target/tools/bin/sshd, target/tools/bin/ansible-playbook)]
#[test]
fn uri_sends_a_file_of_the_controller() {
    let server = Server::start();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/", listener.local_addr().unwrap());
    let project =
        project("a", &format!(" [uri: url={url} method=POST src=body.txt status_code=204]"));
    project.write("files/body.txt", "the body\n");
    let web = std::thread::spawn(move || {
        let (mut stream, _) = listener.accept().unwrap();
        let arrived = BufReader::new(&stream).lines().any(|line| line.unwrap() == "the body");
        stream.write_all(b"HTTP/1.0 204 No Content\r\n\r\n").unwrap();
        arrived
    });
    server.run(&project, "").success();
    assert!(web.join().unwrap());
}

#[test_with::executable(target/tools/bin/sshd, target/tools/bin/ansible-playbook)]
#[test]
fn yum_is_routed_to_dnf() {
    let server = Server::start();
    assert_ends(
        &server.run(&project("a", " [yum: name=tool use_backend=other]"), ""),
        2,
        &["dnf can't be used"],
    );
}

#[test_with::executable(target/tools/bin/sshd)]
#[test]
fn modules_in_other_languages_need_no_ansible() {
    let server = Server::start();
    let tasks = r#"
    - {words: {text: "it's $(x)"}, register: words}
    - {broken: , register: broken, ignore_errors: true}
    - assert: {that: ['words.text == "it''s $(x)"', broken.rc == 3, "'oops' in broken.msg"]}"#;
    let project = project("a", tasks);
    project.write(
        "library/words.sh",
        "#!/bin/sh\n. \"$1\"\necho noise\necho \"{\\\"text\\\": \\\"$text\\\"}\"\necho noise\n",
    );
    project.write("library/broken", "#!/bin/sh\necho oops >&2\nexit 3\n");
    run_without_ansible(&server, &project).success();
}

#[test_with::executable(target/tools/bin/sshd, target/tools/bin/ansible-playbook)]
#[test]
fn a_module_that_cannot_run_is_named_before_any_task() {
    let server = Server::start();
    let refused = |outcome: Outcome, words: &[&str]| {
        assert!(
            outcome.code != Some(0) && words.iter().all(|word| outcome.stderr.contains(word)),
            "{outcome:?}"
        );
    };
    refused(
        run_without_ansible(&server, &project("a", " [ping: , getent: ]")),
        &["getent", "Ansible isn't installed"],
    );
    refused(server.run(&project("a", " [ping: , getnet: ]"), ""), &["getnet", "getent"]);
    let steered = project("a", " [ping: , steer: ]");
    steered.write("action_plugins/steer.py", "");
    refused(run_without_ansible(&server, &steered), &["steer", "action plugin"]);
    assert_eq!(server.logins(), 0);
}

#[test_with::executable(target/tools/bin/sshd, target/tools/bin/ansible-playbook)]
#[test]
fn discovery_passes_over_a_python_that_fails() {
    let server = Server::start();
    let project = project("a", " [getent: database=passwd]");
    project.write("shim", "#!/bin/sh\nexit 127\n");
    project.write(
        "host_vars/a.yml",
        "ansible_interpreter_python_fallback: ['{{ playbook_dir }}/shim', python3]\n",
    );
    server.run(&project, "").success();
    assert_ends(
        &server.run(&project, "-e ansible_python_interpreter=/missing"),
        2,
        &["needs Python", "/missing"],
    );
}

#[test_with::executable(target/tools/bin/sshd)]
#[test]
fn the_hosts_python_is_a_fact_without_ansible() {
    let server = Server::start();
    let tasks = "
    - setup: gather_subset=min
    - debug: {msg: \"python {{ ansible_facts['python' ~ '_version'] | default('unknown') }}\"}";
    assert_ends(&run_without_ansible(&server, &project("a", tasks)), 0, &["python 3."]);
}

#[test_with::executable(target/tools/bin/sshd, target/tools/bin/ansible-playbook)]
#[test]
fn an_action_plugin_uses_the_runs_own_connection() {
    const ROUND_TRIP: &str = "
from ansible.plugins.action import ActionBase
class ActionModule(ActionBase):
    def run(self, tmp=None, task_vars=None):
        there = self._transfer_file('site.yml', self._make_tmp_path() + 'copy')
        self._connection.fetch_file(there, 'back')
        size = self._execute_module('stat', {'path': there}, task_vars=task_vars)['stat']['size']
        client = self._low_level_execute_command('echo $SSH_CLIENT')['stdout']
        return {'failed': size == 0 or not client.strip() or self._connection.transport != 'ssh'}
";
    let server = Server::start();
    let project = project("a", " [ping: , round_trip: ]");
    project.write("action_plugins/round_trip.py", ROUND_TRIP);
    server.run(&project, "").success();
    assert_eq!(project.read("back"), project.read("site.yml"));
    assert_eq!(server.logins(), 1);
}
