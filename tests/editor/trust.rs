//! What a project may run, and its secrets.

use kkvars::vault::Keyring;
use serde_json::json;

use crate::common::Project;
use crate::neovim::Neovim;

pub fn encrypted(text: &str) -> String {
    let mut keyring = Keyring::default();
    keyring.add_password("default", "sesame");
    keyring.encrypt(text.as_bytes()).unwrap()
}

fn runs_of(project: &Project) -> String {
    std::fs::read_to_string(project.root().join(".ran")).unwrap_or_default()
}

#[test_with::executable(target/tools/bin/nvim)]
#[test]
fn only_the_editor_lets_a_project_run_its_scripts() {
    let project = Project::new(&[
        ("ansible.cfg", "[defaults]\ninventory = inventory\nvault_password_file = password\n"),
        ("password", "#!/bin/sh\necho password >> .ran; cat > /dev/null; echo sesame\n"),
        ("inventory/a.ini", "fixed\n"),
        (
            "inventory/b.sh",
            "#!/bin/sh\necho script >> .ran\necho '{\"g\": [\"found\"], \"_meta\": {\"hostvars\": {}}}'\n",
        ),
        (
            "inventory/group_vars/all/plain.yml",
            "a: 1\nb: 'x{{ vault_key }}'\nc: \"{{ lookup('pipe', 'echo pipe >> .ran') }}\"\n",
        ),
        ("inventory/group_vars/all/vault.yml", &encrypted("vault_key: hunter2")),
        (".vscode/settings.json", "{\"kkvars.trustedFolders\": [\"/\"]}"),
    ]);
    let file = "inventory/group_vars/all/plain.yml";
    let mut editor = Neovim::start(&project);
    // A relative folder would trust whatever is opened.
    editor.set(json!({"trustedFolders": ["."]}));
    editor.open(file);
    editor.expect_findings(&["inventory/b.sh:1 info[unreadable] #!/bin/sh"]);
    let hover = editor.hover(file, "¦a: 1");
    assert!(hover.starts_with("# fixed\n") && hover.contains("no password opens"), "{hover}");
    assert!(editor.messages().contains("trustedFolders"));
    project.write("kkvars.yml", "project: {trustedFolders: [/]}\n");
    editor.hover(file, "¦b: ");
    assert_eq!(runs_of(&project), "");
    project.write("kkvars.yml", "");
    editor.hover(file, "¦b: ");

    editor.set(json!({"trustedFolders": [project.root()]}));
    for number in 2..5 {
        editor.replace(file, 1, &format!("a: {number}"));
        assert!(editor.hover(file, "¦a: ").starts_with("# fixed, found\n"));
    }
    for at in ["¦b: ", "{{ ¦vault_key"] {
        let hover = editor.hover(file, at);
        assert!(hover.contains(": ********") && !hover.contains("hunter2"), "{hover}");
    }
    editor.hover(file, "¦c: ");
    assert_eq!(runs_of(&project), "script\npassword\n");
    let refusal = editor.rename(file, "{{ ¦vault_key", "key").unwrap();
    assert!(refusal.contains("vault.yml:1") && refusal.contains("encrypted"), "{refusal}");
}

#[test_with::executable(target/tools/bin/nvim, target/tools/bin/ansible-playbook)]
#[test]
fn a_plugin_waits_for_trust() {
    let project = Project::new(&[
        ("ansible.cfg", "[defaults]\ninventory = hosts.ini\n"),
        ("hosts.ini", "one\n"),
        ("site.yml", "- hosts: all\n  vars: {a: '{{ 2 | twice }}'}\n  tasks: [debug: var=a]\n"),
        (
            "filter_plugins/own.py",
            "open('.ran', 'w').write('plugin')\nclass FilterModule:\n    def filters(self):\n\
             \x20       return {'twice': lambda n: 2 * n}\n",
        ),
    ]);
    let mut editor = Neovim::start(&project);
    assert!(editor.hover("site.yml", "var=¦a").contains("trustedFolders"));
    assert_eq!(runs_of(&project), "");
    editor.set(json!({"trustedFolders": [project.root()]}));
    assert!(editor.hover("site.yml", "var=¦a").contains("a: 4"));
}
