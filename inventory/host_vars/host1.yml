max_pods: 50
