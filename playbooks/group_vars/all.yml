# Each node's files go into a folder of its own, so the install needs no root.
install_root: "{{ playbook_dir }}/out"
node_root: "{{ install_root }}/{{ inventory_hostname }}"
founder: "{{ groups.control | first }}"

# Every node is this machine, so Ansible can run its modules with its own Python.
ansible_python_interpreter: "{{ ansible_playbook_python }}"
