# Gives an instance a fixed public IP, and a name in DNS.
workflow: eip-attach
name: web # A second run finds the address again by this name.
target: i-0123456789abcdef0
dns:
  hosted_zone: example.com
  record: www.example.com
  ttl: 60
