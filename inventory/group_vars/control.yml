node_role: control-plane
max_pods: 30
open_ports: ["{{ api_port }}", 2379, 2380]
etcd_peers: "{{ groups.control | map('extract', hostvars, 'node_ip') | list }}"
