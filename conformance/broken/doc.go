// Package broken shows that the conformance suite can fail. Its tests run the
// suite on the example server, which must pass, and on variants of that server
// with one bug each, which must be caught as docs/broken-servers.md says.
package broken
