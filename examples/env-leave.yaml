# Takes a workload off every list. What another workload still uses stays.
workflow: env-leave
stack: shop-production
workload: api
