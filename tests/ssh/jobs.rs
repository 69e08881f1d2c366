//! `async`, `poll` and `async_status`.

use crate::server::{Server, processes_with, project};

#[test_with::executable(target/tools/bin/sshd)]
#[test]
fn a_polled_job_gives_its_result_or_runs_out_of_time() {
    let server = Server::start();
    let tasks = r#"
    - {shell: 'cat; echo "$A" >&2; exit 2', args: {stdin: in}, environment: {A: b}, async: 60, register: job, ignore_errors: true}
    - assert: {that: [job.finished, job is failed, job.rc == 2, "job.stdout_lines == ['in']", job.stderr == 'b']}
    - {shell: "sh -c 'sleep 100; :' {{ playbook_dir }}/sleeper", async: 1, poll: 1, register: slow, ignore_errors: true}
    - assert: {that: [slow is failed, "'did not complete within the requested time' in slow.msg"]}"#;
    let project = project("a", tasks);
    server.run(&project, "").success();
    assert_eq!(
        processes_with(&format!("{}/sleeper", project.root().display())),
        Vec::<String>::new()
    );
    assert_eq!(server.path("home/.ansible_async").read_dir().unwrap().count(), 0);
}

#[test_with::executable(target/tools/bin/sshd)]
#[test]
fn a_job_outlives_the_run_that_started_it() {
    let server = Server::start();
    let start = "
    - {shell: 'until [ -f {{ playbook_dir }}/go ]; do sleep 0.05; done; echo done', async: 60, poll: 0, register: job}
    - {async_status: {jid: '{{ job.ansible_job_id }}'}, register: now}
    - assert: {that: [job is changed, job is started, now is not finished]}
    - copy: {dest: '{{ playbook_dir }}/id', content: '{{ job.ansible_job_id }}'}";
    let first = project("a", start);
    server.run(&first, "").success();
    first.write("go", "");
    let collect = "
    - {async_status: {jid: '{{ id }}'}, register: job, until: job is finished, retries: 60, delay: 1}
    - async_status: {jid: '{{ id }}', mode: cleanup}
    - {async_status: {jid: '{{ id }}'}, register: gone, ignore_errors: true}
    - assert: {that: [job.stdout == 'done', job is changed, gone.msg == 'could not find job']}";
    server.run(&project("a", collect), &format!("-e id={}", first.read("id"))).success();
}

#[test_with::executable(target/tools/bin/ansible-playbook, target/tools/bin/sshd)]
#[test]
fn a_bridged_job_keeps_its_code_when_the_connection_closes() {
    let server = Server::start();
    let tasks = "
    - {wait_for: {path: '{{ playbook_dir }}/go'}, async: 60, poll: 0, register: job}
    - meta: reset_connection
    - file: {path: '{{ playbook_dir }}/go', state: touch}
    - {async_status: {jid: '{{ job.ansible_job_id }}'}, register: job, until: job is finished, retries: 60, delay: 1}
    - assert: {that: job.state == 'file'}";
    server.run(&project("a", tasks), "").success();
}
