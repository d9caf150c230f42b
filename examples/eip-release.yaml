# Takes the address of eip-attach.yaml out of DNS, waits for the caches, and releases it.
workflow: eip-release
name: web
dns:
  hosted_zone: example.com
  record: www.example.com
