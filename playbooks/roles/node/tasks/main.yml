- name: Hand over the join token
  ansible.builtin.copy:
    content: "{{ hostvars[founder].join_token }}\n"
    dest: "{{ node_root }}/token"
    mode: "0600"
  when: inventory_hostname != founder
  no_log: true
  notify: Restart the kubelet

- name: Write the node's config
  ansible.builtin.template:
    src: node.yml.j2
    dest: "{{ node_root }}/node.yml"
    mode: "0644"
  notify: Restart the kubelet

- name: Write the control plane's config
  ansible.builtin.template:
    src: control-plane.yml.j2
    dest: "{{ node_root }}/control-plane.yml"
    mode: "0644"
  when: "'control' in group_names"

- name: List the cluster's nodes
  ansible.builtin.blockinfile:
    path: "{{ node_root }}/hosts"
    block: |
      {% for node in groups.cluster %}
      {{ hostvars[node].node_ip }} {{ hostvars[node].fqdn }} {{ node }}
      {% endfor %}
    create: true
    mode: "0644"
