# The sample has no service to restart, so it logs the restart instead.
- name: Restart the kubelet
  ansible.builtin.shell: echo restarted >> {{ (node_root ~ '/kubelet.log') | quote }}
