package a2a

import (
	"strconv"

	"github.com/tidwall/gjson"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/plugins/adapter/internal/member"
)

const (
	sendMessage          = "SendMessage"
	sendStreamingMessage = "SendStreamingMessage"
	getTask              = "GetTask"
	listTasks            = "ListTasks"
	cancelTask           = "CancelTask"
	subscribeToTask      = "SubscribeToTask"
	// getCard is no method of A2A's.
	getCard = "card"
)

// An exchange is what Encode must know of the request, and of a stream so far.
type exchange struct {
	// id is the request's, as JSON.
	id, method string
	// url is the agent's, for its card.
	url string
	filter
	// task and context are set once a stream has begun.
	task, context string
	// working, hasText: the client has been told so, and holds some output.
	working, hasText bool
}

func (x *exchange) streams() bool {
	return x.method == sendStreamingMessage || x.method == subscribeToTask
}

func (x *exchange) pack() []byte {
	return []byte(member.Array([]string{
		x.id, member.Quote(x.method), member.Quote(x.url),
		member.Quote(x.state), strconv.FormatInt(x.since, 10), strconv.Itoa(x.size), strconv.FormatBool(x.artifacts),
		member.Quote(x.task), member.Quote(x.context), strconv.FormatBool(x.working), strconv.FormatBool(x.hasText),
	}))
}

func unpack(state []byte) exchange {
	var v [11]gjson.Result
	copy(v[:], gjson.ParseBytes(state).Array())
	return exchange{
		v[0].Raw, v[1].Str, v[2].Str,
		filter{v[3].Str, v[4].Int(), int(v[5].Int()), v[6].Bool()},
		v[7].Str, v[8].Str, v[9].Bool(), v[10].Bool(),
	}
}

func (x *exchange) envelope(name, value string) string {
	return `{"jsonrpc":"2.0","id":` + x.id + `,"` + name + `":` + value + `}`
}

func (x *exchange) result(value, output string) *abi.ClientReply {
	return &abi.ClientReply{HTTP: &abi.ClientResponse{Body: member.Fill(x.envelope("result", value), output)}}
}
