"""The module, as a wheel installs it. `.ci/wheel` runs these beside ansible-core."""

import datetime
import os
import pickle
import subprocess
import sysconfig
import threading
from concurrent.futures import ThreadPoolExecutor
from importlib import metadata
from pathlib import Path

import kkvars
import pytest

SCRIPTS = Path(sysconfig.get_path("scripts"))
HOSTS = "[web]\nweb1 number=1\nweb2 number=2\n[db]\ndb1 number=3\n"


def write(root: Path, files: dict[str, str]) -> None:
    for name, text in {"inventory/hosts": HOSTS, **files}.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text, encoding="utf-8")


def with_variables(root: Path, text: str) -> kkvars.Project:
    write(root, {"inventory/group_vars/all.yml": text})
    return kkvars.Project(root, ansible_version="2.19")


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("~", None),
        ("true", True),
        ("1", 1),
        ("1.0", 1.0),
        ("-36893488147419103232", -(2**65)),
        ("'naïve {{ number }}'", "naïve 1"),
        ("!!binary AP8=", b"\0\xff"),
        ("2001-02-03", datetime.date(2001, 2, 3)),
        ("2001-02-03T04:05:06.5Z", datetime.datetime(2001, 2, 3, 4, 5, 6, 500000, datetime.timezone.utc)),
        ("{b: ['{{ number }}'], 1: a}", {"b": [1], 1: "a"}),
    ],
)
def test_values_are_pythons_own(tmp_path: Path, written: str, expected: object) -> None:
    assert repr(with_variables(tmp_path, f"value: {written}").get("web1", "value")) == repr(expected)


def test_each_question_has_its_answer(tmp_path: Path) -> None:
    write(tmp_path, {"templates/a.j2": "port={{ port }}\n", "inventory/group_vars/web.yml": "port: '8{{ number }}'"})
    project = with_variables(tmp_path, "port: 1\nversion: 1.10")
    assert project.hosts("web:!web2") == ["web1"]
    assert project.groups()["web"] == ["web1", "web2"]
    assert project.variables("db1")["port"] == 1
    assert project.eval("web2", "number + 1") == 3
    assert project.render("web2", "a.j2") == "port=82\n"

    explanation = project.explain("web1", "port")
    assert [(it.owner, it.raw, it.wins) for it in explanation.definitions] == [
        ("web", "8{{ number }}", True),
        ("all", 1, False),
    ]
    assert [(read.path, read.value) for read in explanation.reads] == [("number", 1)]

    [finding] = project.check()
    assert (finding.code, finding.variable, finding.line) == ("lossy-type", "version", 2)


def test_keywords_are_the_commands_flags(tmp_path: Path) -> None:
    site = """
    - hosts: all
      tasks:
        - {name: Early, set_fact: {stage: "{{ colour }}"}}
        - {command: id, register: probe}
    """
    write(tmp_path, {"staging": "s1 stage=none", "site.yml": site})
    project = kkvars.Project(tmp_path, inventory=["staging"], playbook="site.yml", extra_vars={"colour": "red"})
    assert project.get("s1", "stage") == "red"
    with pytest.raises(kkvars.NeedsRunError):
        project.get("s1", "probe")
    assert kkvars.Project(tmp_path, Path("staging"), "site.yml", task="Early").get("s1", "stage") == "none"


def test_errors_have_the_host_the_variable_and_the_place(tmp_path: Path) -> None:
    project = with_variables(tmp_path, "domain: a\nurl: '{{ domian }}'")
    with pytest.raises(kkvars.UndefinedError) as caught:
        project.get("web1", "url")
    error = pickle.loads(pickle.dumps(caught.value))
    file = str(tmp_path / "inventory/group_vars/all.yml")
    assert (error.host, error.variable, error.file, error.line) == ("web1", "url", file, 2)
    assert error.hint == "did you mean 'domain'?"
    with pytest.raises(kkvars.UnknownHostError):
        project.get("web3", "url")
    with pytest.warns(kkvars.ProjectWarning, match="domian") as warned:
        assert project.variables("web1")["url"] == {"__unresolved": "{{ domian }}"}
    assert warned[0].filename == __file__


def test_a_secret_prints_as_the_mask_until_it_is_revealed(tmp_path: Path) -> None:
    write(tmp_path, {"password": "made-up\n"})
    command = [str(SCRIPTS / "ansible-vault"), "encrypt_string", "--vault-password-file=password", "--name=key", "s3cr"]
    sealed = subprocess.run(command, cwd=tmp_path, input="", capture_output=True, text=True, check=True).stdout
    locked = with_variables(tmp_path, f"{sealed}\ndb: {{user: app, url: 'x:{{{{ key }}}}'}}")
    with pytest.raises(kkvars.VaultError):
        locked.get("db1", "key")

    project = kkvars.Project(tmp_path, vault_password_file="password")
    database = project.get("db1", "db")
    url = database["url"]
    assert (database["user"], url.reveal()) == ("app", "x:s3cr")
    assert {str(url), repr(url), f"{url}"} == {"********"}
    assert url == "x:s3cr"
    assert url != project.get("db1", "key")
    assert "s3cr" not in repr([project.variables("db1"), project.explain("db1", "db")])


def test_threads_share_a_project(tmp_path: Path) -> None:
    project = with_variables(tmp_path, "double: '{{ number * 2 }}'")
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda host: project.get(host, "double"), project.hosts() * 50)) == [2, 4, 6] * 50


def test_python_runs_while_a_call_waits(tmp_path: Path) -> None:
    write(tmp_path, {})
    os.mkfifo(tmp_path / "pipe")
    # Opening the pipe waits for the lookup, and the lookup for what is then written.
    writer = threading.Thread(target=(tmp_path / "pipe").write_text, args=["sent"], daemon=True)
    writer.start()
    project = kkvars.Project(tmp_path, allow_exec=True)
    assert project.eval("web1", f"lookup('pipe', 'timeout 60 cat {tmp_path}/pipe')") == "sent"


def test_the_ansible_beside_it_is_used(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    plugin = "import sys\nclass FilterModule:\n    def filters(self): return {'prefix': lambda _: sys.prefix}\n"
    write(tmp_path, {"filter_plugins/own.py": plugin, "other/ansible-playbook": "#!/bin/sh\n"})
    (tmp_path / "other/ansible-playbook").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}/other:/usr/bin:/bin")
    expression = "[1 | prefix, ansible_version.full] | join(' ')"
    expected = f"{SCRIPTS.parent} {metadata.version('ansible-core')}"

    assert kkvars.Project(tmp_path).eval("web1", expression) == expected
    command = [str(SCRIPTS / "kkvars"), "eval", "web1", expression]
    assert subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stdout.strip() == expected
