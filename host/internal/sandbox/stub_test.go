package sandbox

import (
	"github.com/tinylib/msgp/msgp"

	"github.com/holdfast/holdfast/host/internal/wasmtest"
)

type stub = wasmtest.Stub

// object is a message that need not fit the types of package abi.
type object = map[string]any

func pack(message any) []byte {
	data, err := msgp.AppendIntf(nil, message)
	if err != nil {
		panic(err)
	}
	return data
}

// stateOnly is the reply {"step": {"state": ...}}, less the state.
var stateOnly = []byte("\x81\xa4step\x81\xa5state")
