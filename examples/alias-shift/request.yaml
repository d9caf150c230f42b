workflow: alias-shift
function: checkout
alias: live
version: 2
steps: [10, 50]
bake: 2m
