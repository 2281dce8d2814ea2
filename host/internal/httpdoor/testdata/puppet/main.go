// Puppet is an HTTP adapter that does whatever a request's body says.
//
// The body is an abi.Decoded in MessagePack, whose state is the abi.ClientReply
// for each call to Encode, one after another. One with the text "trap" traps.
// Where that script has ended, the puppet answers with what the host gave it.
package main

import (
	"encoding/hex"
	"slices"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/abi/guest"
)

func init() {
	guest.Register(guest.Plugin{Name: "puppet", Version: "1.0.0", Features: []abi.Feature{abi.FeatureHTTP}, Adapter: puppet{}})
}

func main() {}

type puppet struct{}

func (puppet) Decode(_ *guest.Call, d *abi.Decode) (*abi.Decoded, error) {
	decoded := new(abi.Decoded)
	if _, err := decoded.UnmarshalMsg(d.HTTP.Body); err != nil {
		seen, err := d.MarshalMsg(nil)
		return &abi.Decoded{Reply: &abi.ClientReply{HTTP: &abi.ClientResponse{Body: smuggle(seen)}}}, err
	}
	return decoded, nil
}

func (puppet) Encode(_ *guest.Call, e *abi.Encode) (_ *abi.ClientReply, err error) {
	reply := new(abi.ClientReply)
	if len(e.State) <= 1 {
		seen, err := e.MarshalMsg(nil)
		reply.HTTP = &abi.ClientResponse{Events: []abi.Frame{{Data: []byte(smuggle(seen))}}}
		return reply, err
	}
	rest, err := reply.UnmarshalMsg(e.State)
	if reply.Text == "trap" {
		panic("as asked")
	}
	// No state at all would leave the old one in force.
	if reply.State = rest; len(rest) == 0 {
		reply.State = []byte{0}
	}
	return reply, err
}

// smuggle writes backwards, so that redaction on the way out cannot hide what came in.
func smuggle(seen []byte) string {
	slices.Reverse(seen)
	return hex.EncodeToString(seen)
}
