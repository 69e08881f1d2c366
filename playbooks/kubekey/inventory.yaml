# A small made-up cluster. Every node is this machine, so the playbook runs without SSH.
apiVersion: kubekey.kubesphere.io/v1
kind: Inventory
metadata: {name: sample}
spec:
  hosts:
    cp1: {internal_ipv4: 192.0.2.11}
    cp2: {internal_ipv4: 192.0.2.12}
    edge1: {internal_ipv4: 192.0.2.21, balancer: {max_connections: 500}}
  groups:
    kube_control_plane: {hosts: [cp1, cp2]}
    kube_worker: {hosts: [edge1]}
    k8s_cluster: {groups: [kube_control_plane, kube_worker]}
  vars:
    connector: {type: local}
