package guest

import "github.com/holdfast/holdfast/abi"

// Files runs a batch on the ledger's directory, and returns the result of each
// operation. [abi.Files] says what is durable, and when. To write a record:
//
//	_, err := call.Files(
//		abi.FileOp{Action: abi.FileAppend, Name: "log", Data: record},
//		abi.FileOp{Action: abi.FileSync, Name: "log"},
//	)
func (c *Call) Files(ops ...abi.FileOp) ([]abi.FileResult, error) {
	reply := c.ask(&abi.HostRequest{Capability: abi.CapFiles, Files: &abi.Files{Ops: ops}})
	switch {
	case reply.Error != nil:
		return nil, reply.Error
	case reply.Files == nil || len(reply.Files.Results) != len(ops):
		return nil, abi.Errorf(abi.Internal, "the host did not answer every file operation")
	}
	return reply.Files.Results, nil
}
