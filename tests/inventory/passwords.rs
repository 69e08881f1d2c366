//! A mistake in an inventory is reported without the password near it.

use crate::common::Project;

#[test]
fn no_error_or_warning_quotes_a_password() {
    let kubekey = "apiVersion: kubekey.kubesphere.io/v1\nkind: Inventory\nspec:\n";
    for (file, text) in [
        ("hosts", "web1 ansible_password=Vx4pw port"),
        ("hosts", "web1 ansible_password=my Vx4pw"),
        ("hosts", "web1 ansible_password='Vx4pw"),
        ("hosts", "web[1:x] ansible_password=Vx4pw"),
        ("hosts", "web1\nansible_password=Vx4pw"),
        ("hosts", "web1\nansible_become_pass=a[Vx4pw]"),
        ("hosts", "[all:vars]\nansible_password: Vx4pw"),
        ("hosts", "[all:children]\nansible_password=Vx4pw"),
        ("hosts.yml", "all:\n  hosts:\n    web1 ansible_password=Vx4pw:"),
        ("hosts.yml", "all:\n  ansible_password=Vx4pw:"),
        ("hosts.yml", "all:\n  hosts:\n    web1:\n      ansible_password:Vx4pw"),
        ("hosts.yml", "all:\n  vars:\n    ansible_password: *Vx4pw"),
        ("hosts.yml", "all:\n  vars:\n    ansible_password: !Vx4pw"),
        ("hosts.yml", "all:\n  vars:\n    ansible_password: !!int Vx4pw"),
        ("hosts.yml", "all:\n  vars:\n    ansible_password: {{ x }}Vx4pw"),
        ("hosts.yml", "all:\n  vars:\n    ansible_password: a: Vx4pw"),
        ("hosts.yml", &format!("{kubekey}  vars:\n    connector:\n      password: *Vx4pw")),
        ("hosts.toml", "[all.vars]\nansible_password = Vx4pw"),
        ("hosts.json", "{\"all\": {\"vars\": {\"ansible_password\": \"Vx4pw}}}"),
        ("hosts.sh", "#!/bin/sh\necho '{\"ansible_password\": Vx4pw}'"),
        ("hosts.sh", "#!/bin/sh\necho 'ansible_password = Vx4pw' >&2\nexit 1"),
    ] {
        let outcome = Project::new(&[(file, text)]).kkvars(&format!("hosts all -i {file}"));
        assert!(outcome.stderr.contains(file), "{text}: {outcome:?}");
        assert!(!format!("{outcome:?}").contains("Vx4pw"), "{text}: {outcome:?}");
    }
}
