# add_hostvars and result come from KubeKey, so only kkvars runs this one:
#   kkvars run playbooks/survey.yml --save
#   kkvars get host1 capacity
#   kkvars result
- name: Survey the workers
  hosts: workers
  gather_facts: false
  tasks:
    - name: Tell the control nodes this worker's capacity
      add_hostvars:
        hosts: control
        vars:
          capacity: "{{ {inventory_hostname: max_pods} }}"

- name: Sum up
  hosts: control[0]
  gather_facts: false
  tasks:
    - name: Record the cluster's capacity
      result:
        cluster:
          name: "{{ cluster_name }}"
          worker_pods: "{{ capacity.values() | sum }}"
