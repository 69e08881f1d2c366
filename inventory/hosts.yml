# A small made-up cluster. Every node is this machine, so the playbooks run without SSH or root.
all:
  children:
    cluster:
      children:
        control:
          hosts:
            host1: {node_ip: 192.0.2.11, zone: a}
            host2: {node_ip: 192.0.2.12, zone: b}
        workers:
          hosts:
            host3: {node_ip: 192.0.2.21, zone: a}
            host4: {node_ip: 192.0.2.22, zone: b}
            host5: {node_ip: 192.0.2.23, zone: b}
