node_role: worker
open_ports: [80, 443]
