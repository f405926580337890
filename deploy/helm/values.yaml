# Required. Build it from deploy/Dockerfile.
image: ""
imagePullSecrets: []

# Required. The address under which users, and the pods of runs, reach the server: https://oxisol.example.com.
url: ""

# Required. A Secret whose keys become the server's environment: OXISOL_SERVER_KEY, OXISOL_DATABASE with PostgreSQL,
# and as needed OXISOL_ADMIN_TOKEN and the object store's credentials.
secretName: ""

# Whether the Secret has OXISOL_DATABASE. Without it there is one replica, with SQLite on a volume.
postgres: false
replicas: 1
# Such as s3://bucket/prefix.
storage: ""

# For SQLite. It is kept when the release is uninstalled.
volume:
  size: 10Gi
  storageClassName: ""

runs:
  # For each replica.
  parallel: 10
  memory: 4GiB
  # It must exist. By default the release's own.
  namespace: ""
  # Merged into the built-in pod template, whose container is named `run`.
  podTemplate: {}

ingress:
  enabled: false
  className: ""
  annotations: {}
  tlsSecretName: ""

extraArgs: []
extraEnv: []
serviceAccountAnnotations: {}
podAnnotations: {}
nodeSelector: {}
tolerations: []
resources:
  requests:
    cpu: 250m
    memory: 256Mi
