package guest

import "github.com/holdfast/holdfast/abi"

// A Host answers a plugin's calls. In Wasm it is the real host; a native test
// supplies its own, or nil for one that grants nothing.
type Host func(*abi.HostRequest) *abi.HostReply

// A Call is a plugin's view of the host for the length of one method call.
type Call struct {
	// Config is the operator's settings: a JSON object that has passed the
	// plugin's schema, or empty if there are none.
	Config string

	host Host
}

// Log writes a line to the host's log. The level is on the scale of log/slog.
func (c *Call) Log(level int, message string) {
	c.ask(&abi.HostRequest{Capability: abi.CapLog, Log: &abi.Log{Level: level, Message: message}})
}

// SQL runs a batch on the ledger's database, and returns the rows of each statement.
func (c *Call) SQL(batch abi.SQL) ([]abi.Rows, error) {
	reply := c.ask(&abi.HostRequest{Capability: abi.CapSQL, SQL: &batch})
	switch {
	case reply.Error != nil:
		return nil, reply.Error
	case reply.SQL == nil || len(reply.SQL.Results) != len(batch.Statements):
		return nil, abi.Errorf(abi.Internal, "the host did not answer every SQL statement")
	}
	return reply.SQL.Results, nil
}

func (c *Call) ask(req *abi.HostRequest) *abi.HostReply {
	if c.host == nil {
		return &abi.HostReply{Error: abi.Errorf(abi.Denied, "capability %q is not granted", req.Capability)}
	}
	return c.host(req)
}
