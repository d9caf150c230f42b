# Puts a workload behind a shared stack's load balancer, and reads that stack's output.
workflow: env-join
stack: shop-production
workload: api
uses: [ALBWorkloads]
aliases: [api.example.com]
outputs: [LoadBalancerDNSName]
min_version: v1.0.0
