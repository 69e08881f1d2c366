- name: Prepare the nodes
  hosts: cluster
  any_errors_fatal: true
  tasks:
    - name: Check the node
      ansible.builtin.assert:
        that:
          - ansible_facts.processor_vcpus >= 1
          - max_pods is number
        quiet: true

    - name: Make the node's folder
      ansible.builtin.file:
        path: "{{ node_root }}"
        state: directory
        mode: "0755"

- name: Found the cluster
  hosts: control[0]
  gather_facts: false
  roles: [token]

- name: Join the nodes
  hosts: cluster
  gather_facts: false
  roles: [node]
