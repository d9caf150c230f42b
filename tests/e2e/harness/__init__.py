"""What the end-to-end tests share: emulators, a proxy, an account, and the CLI."""
