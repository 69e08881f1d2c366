//! The examples at the end of each `--help`.

pub const MAIN: &str = "\
Examples:
  kkvars get host1                    every variable of host1
  kkvars get web app.port -o table    one value, for each host of a group
  kkvars explain host1 app.port       where that value comes from
  kkvars check                        undefined variables, cycles and likely mistakes
  kkvars diff --from main             what your changes do to every host
  kkvars run site.yml --check         run a playbook";

pub const GET: &str = "\
Examples:
  kkvars get host1
  kkvars get host1 'site.listeners[1].port'
  kkvars get 'web:&prod' app.port -o table
  kkvars get all --playbook site.yml --facts facts -o json";

pub const HOSTS: &str = "\
Examples:
  kkvars hosts 'web:&prod:!web3'
  kkvars hosts all --where 'app.port > 1024'";

pub const GROUPS: &str = "\
Example:
  kkvars groups -i inventory/prod";

pub const EVAL: &str = "\
Example:
  kkvars eval host1 \"groups.all | map('extract', hostvars, 'node_ip')\"";

pub const RENDER: &str = "\
Example:
  kkvars render host1 templates/node.conf.j2";

pub const EXPLAIN: &str = "\
Examples:
  kkvars explain host1 app.port
  kkvars explain host1 app --playbook site.yml -o json";

pub const REFS: &str = "\
Examples:
  kkvars refs max_pods
  kkvars refs 'kube_*' --playbook site.yml -o json";

pub const CHECK: &str = "\
Examples:
  kkvars check
  kkvars check --playbook site.yml --facts facts --strict
  kkvars check --untrusted -o sarif";

pub const DIFF: &str = "\
Examples:
  kkvars diff --from main
  kkvars diff web --from v1.2 --to HEAD -o markdown
  kkvars diff --from main --playbook site.yml
  kkvars diff host1 host2";

pub const PLAN: &str = "\
Examples:
  kkvars plan site.yml
  kkvars plan site.yml --limit web1 --tags config --facts facts -o json";

pub const GRAPH: &str = "\
Examples:
  kkvars graph
  kkvars graph host1 fqdn -o mermaid";

pub const SET: &str = "\
Examples:
  kkvars set web app.port=8080
  kkvars set workers 'join_ip={{ node_ip }}' --from host1
  kkvars set db1 -f credentials.yml --secret";

pub const UNSET: &str = "\
Example:
  kkvars unset web app.port";

pub const FACTS: &str = "\
Examples:
  kkvars facts all --gather
  kkvars facts host1 -f host1.json";

pub const RESULT: &str = "\
Examples:
  kkvars result
  kkvars result -f endpoints.yml";

pub const APPLY: &str = "\
Example:
  kkvars apply web -f tuning.yml --name tuning --dry-run";

pub const HISTORY: &str = "\
Examples:
  kkvars history
  kkvars history host1 app.port
  kkvars history --prune 100";

pub const ROLLBACK: &str = "\
Example:
  kkvars rollback 12 --dry-run";

pub const RUN: &str = "\
Examples:
  kkvars run site.yml --check --diff
  kkvars run site.yml --limit web --tags config --save";

pub const LOCALIZE: &str = "\
Examples:
  kkvars localize site.yml ../offline -i inventory
  kkvars localize overlays/prod ../offline --scope .";

pub const COMBINE: &str = "\
Examples:
  kkvars combine base.yml site.yml
  kkvars combine --rules rules.yml --recorded old.yml live.yml new.yml";

pub const LSP: &str = "\
An editor starts it, and speaks the Language Server Protocol on its input and output.

Example:
  kkvars lsp";

pub const INIT: &str = "\
Example:
  kkvars init my-cluster";

pub const COMPLETIONS: &str = "\
Example:
  echo 'source <(kkvars completions bash)' >> ~/.bashrc";

pub const MAN: &str = "\
Examples:
  kkvars man | man -l -
  kkvars man ~/.local/share/man/man1";
