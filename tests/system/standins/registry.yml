# Debian's docker-registry, behind registry.py.
version: 0.1
log: {level: error, accesslog: {disabled: true}}
storage:
  filesystem: {rootdirectory: /var/lib/standins/registry}
  delete: {enabled: true}
http: {addr: "127.0.0.1:5000", relativeurls: true}
