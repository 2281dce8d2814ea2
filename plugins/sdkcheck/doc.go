// Package sdkcheck tests the stock providers against their services' official Go
// SDKs, and the stock adapters against their protocols' official Go clients. It is
// a module of its own so that Holdfast does not depend on those.
//
// The tests build the vendors' services directly, and never a client: a client reads
// credentials from the environment, and knows the address of the real service.
package sdkcheck
