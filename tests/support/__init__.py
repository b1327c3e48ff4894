"""What the tests share: running commands, finding real backends, checking derivatives."""
