# kkvars run site.yaml -i inventory.yaml --config config.yaml
- name: Choose the first node
  hosts: [kube_control_plane]
  tasks:
    - name: Tell every node its name
      run_once: true
      add_hostvars:
        hosts: k8s_cluster
        vars:
          first_node: "{{ .inventory_hostname }}"

- name: Balance the API on the workers
  hosts: [kube_worker]
  roles: [balancer]
