- name: Check that there is something to balance
  assert:
    that: .groups.kube_control_plane | empty | not
    fail_msg: The group kube_control_plane has no hosts.

- name: Write the settings
  template:
    src: balancer.cfg
    dest: "out/{{ .inventory_hostname }}/balancer.cfg"
    mode: 0644
