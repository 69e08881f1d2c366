apiVersion: kubekey.kubesphere.io/v1
kind: Config
spec:
  balancer: {port: 8443}
