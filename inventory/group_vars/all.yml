ansible_connection: local

cluster_name: demo
cluster_domain: "{{ cluster_name }}.example.net"
kube_version: "1.33.2"
pod_cidr: 10.244.0.0/16
service_cidr: 10.96.0.0/12

fqdn: "{{ inventory_hostname }}.{{ cluster_domain }}"
api_port: 6443
api_server: "https://{{ hostvars[groups.control[0]].node_ip }}:{{ api_port }}"

max_pods: 110
node_labels:
  role: "{{ node_role }}"
  zone: "{{ zone }}"

# kkvars.yml makes the groups and hosts add to this list.
open_ports: [22, 10250]
