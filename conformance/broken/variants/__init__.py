"""The bugs. docs/broken-servers.md says what each is, and which scenario catches it."""
