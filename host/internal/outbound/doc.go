// Package outbound holds the tests of what a host owes to other services: remote
// runs and deliveries. Whole hosts run there on one simulated clock and network,
// with the stock plugins built natively, so each can be killed at every commit.
package outbound
