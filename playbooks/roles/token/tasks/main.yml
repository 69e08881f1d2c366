- name: Make the join token
  ansible.builtin.shell:
    cmd: umask 077 && sha256sum | cut -c 1-32 > {{ (node_root ~ '/token') | quote }}
    stdin: "{{ token_seed }}"
    creates: "{{ node_root }}/token"
  register: made
  no_log: true

- name: Read the join token
  ansible.builtin.slurp:
    src: "{{ node_root }}/token"
  when: not (ansible_check_mode and made is changed)
  register: token_file
  no_log: true

- name: Keep the join token for the other nodes
  ansible.builtin.set_fact:
    join_token: "{{ token_file.content | default('') | b64decode | trim }}"
  no_log: true
