balancer:
  port: 6443
  max_connections: 2000
  # Rendered once, when the role starts. It sees the Config's port, which beats the one above.
  address: "127.0.0.1:{{ .balancer.port }}"
