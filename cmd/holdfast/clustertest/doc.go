// Package clustertest holds only tests, which need Linux. They run three
// "holdfast serve" processes on one PostgreSQL server, break them under load,
// and judge what the clients, the model, the tools and the database saw.
//
//	CI=true go test ./cmd/holdfast/clustertest                       # the short form
//	go test ./cmd/holdfast/clustertest -v -timeout 1h -runs 20000    # the full form
//	go test ./cmd/holdfast/clustertest -run '^$' -bench . -benchtime 3x -timeout 1h
//
// A seed fixes the requests and the faults, but not how they interleave. Add
// -artifacts to keep the hosts' logs.
package clustertest
