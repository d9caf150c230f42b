# Says what has expired. With `mode: delete` it announces that, and deletes it a day later.
workflow: janitor
mode: report
exclude: { tags: { env: production } }
