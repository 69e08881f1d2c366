max_pods: 250
open_ports: [9400]
