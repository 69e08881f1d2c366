//! The Python that forks for each bridged module.

use crate::common::Project;
use crate::server::{Server, assert_ends, processes_with, project, wait_until};

/// Runs the Python text `code`, and returns what that leaves in `answer`.
const PROBE: &str = "
import os, random, signal, subprocess, sys, time
from ansible.module_utils import basic
module = basic.AnsibleModule({'code': {'default': ''}, 'load': {}})
answer = None
exec(module.params['code'])
module.exit_json(answer=answer, parent=os.getppid(), chance=random.random(), load=module.params['load'])
";

fn probing(tasks: &str) -> Project {
    let project = project("a", tasks);
    project.write("library/probe.py", PROBE);
    project
}

fn assert_no_python_left(server: &Server) {
    let folder = server.path("tmp").display().to_string();
    wait_until("the warm Python ends", || processes_with(&folder).is_empty());
    server.assert_nothing_left();
}

#[test_with::executable(target/tools/bin/sshd, target/tools/bin/ansible-playbook)]
#[test]
fn modules_share_a_python_and_no_state() {
    let server = Server::start();
    let tasks = r#"
    - probe: &look
        code: |
          answer = [os.getcwd(), os.umask(0), os.environ.get('LEAK'), hasattr(basic, 'leak'), sys.path[2:],
                    'colorsys' in sys.modules, sorted(os.listdir('/dev/fd')), sys.stdin.seekable(),
                    [signal.getsignal(each) == signal.SIG_IGN for each in (2, 3, 15)]]
      register: before
    - probe:
        code: |
          import colorsys
          os.chdir('/'); os.umask(0o777); os.environ['LEAK'] = basic.leak = 'x'; sys.path.append('x')
          random.seed(1); module.warn('once'); signal.signal(15, signal.SIG_IGN)
    - {probe: *look, register: after}
    - {probe: *look, register: alone, async: 60, poll: 1}
    - {probe: {load: "{{ 'é' * 200000 }}"}, register: large}
    - assert:
        that:
          - after.parent == before.parent and large.parent == before.parent and alone.parent != before.parent
          - after.answer == before.answer and after.warnings is undefined and after.chance != before.chance
          - after.answer[:7] == alone.answer[:7] and after.answer[7:] == [false, [false, false, false]]
          - large.load == 'é' * 200000"#;
    server.run(&probing(tasks), "").success();
    assert_no_python_left(&server);
}

#[test_with::executable(target/tools/bin/sshd, target/tools/bin/ansible-playbook)]
#[test]
fn python_starts_under_the_tasks_environment() {
    let server = Server::start();
    let tasks = r#"
    - probe: {code: "answer = time.tzname[0]"}
      environment: {TZ: "{{ item }}1"}
      loop: [AAA, BBB, AAA, CCC, DDD, BBB]
      register: zones
    - {probe: {code: "answer = os.environ.get('TZ')"}, register: plain}
    - assert:
        that:
          - zones.results | map(attribute='answer') | list == zones.results | map(attribute='item') | list
          - zones.results[0].parent == zones.results[2].parent
          - zones.results[1].parent != zones.results[5].parent
          - plain.answer != 'BBB1'"#;
    server.run(&probing(tasks), "").success();
    assert_no_python_left(&server);
}

#[test_with::executable(target/tools/bin/sshd, target/tools/bin/ansible-playbook)]
#[test]
fn a_module_sees_what_earlier_tasks_installed() {
    let server = Server::start();
    let tasks = r#"
    - environment: {PYTHONUSERBASE: "{{ playbook_dir }}/base", PYTHONPATH: "{{ playbook_dir }}/packages"}
      block:
        - {probe: , register: first}
        - copy: {dest: "{{ playbook_dir }}/packages/", src: sitecustomize.py}
        - {probe: {code: "answer = sys.installed"}, register: second}
        - shell: echo 'import sys; sys.installed = 22' >{{ playbook_dir }}/packages/sitecustomize.py
        - {probe: {code: "answer = sys.installed"}, register: third}
    - assert: {that: [second.answer == 1, third.answer == 22]}"#;
    let project = probing(tasks);
    project.write("sitecustomize.py", "import sys; sys.installed = 1\n");
    server.run(&project, "").success();
}

#[test_with::executable(target/tools/bin/sshd, target/tools/bin/ansible-playbook)]
#[test]
fn a_killed_python_is_replaced_and_no_task_runs_twice() {
    let server = Server::start();
    let tasks = r#"
    - {probe: , register: first}
    - command: kill -9 {{ first.parent }}
    - probe: {code: "print(1, file=open('{{ playbook_dir }}/runs', 'a'), flush=True); os.kill(os.getppid(), 9)"}
      register: orphan
      ignore_errors: true
    - {probe: {code: "sys.stderr.write('last words\\n'); os.kill(os.getpid(), 9)"}, register: crash, ignore_errors: true}
    - {probe: {code: "subprocess.Popen(['sleep', '5'])"}}
    - probe: {code: "subprocess.call(['sh', '-c', 'sleep 100; :', os.environ['KKVARS_TMP']])"}
      timeout: 2
      register: late
      ignore_errors: true
    - probe:
    - assert:
        that:
          - orphan is failed and late.timedout is defined
          - crash.rc == 137 and crash.module_stderr is search('last words')"#;
    let project = probing(tasks);
    assert_ends(&server.run(&project, ""), 0, &["the Python that started it was killed"]);
    assert_eq!(project.read("runs"), "1\n");
    assert_no_python_left(&server);
}

#[test_with::executable(target/tools/bin/sshd, target/tools/bin/ansible-playbook)]
#[test]
fn a_wrapper_around_python_runs_for_each_module() {
    let server = Server::start();
    let tasks = r#"
    - copy: {src: wrapper, dest: "{{ playbook_dir }}/python", mode: '755'}
    - vars: {ansible_python_interpreter: "{{ playbook_dir }}/python"}
      block:
        - shell: echo good >{{ playbook_dir }}/python.mood
        - probe:
        - shell: echo better >{{ playbook_dir }}/python.mood
        - {probe: {code: "answer = os.environ['MOOD']"}, register: later}
    - assert: {that: later.answer == 'better'}"#;
    let project = probing(tasks);
    project.write("wrapper", "#!/bin/sh\nexport MOOD=$(cat $0.mood)\nexec python3 \"$@\"\n");
    server.run(&project, "").success();
}
