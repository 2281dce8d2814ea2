// Package openai is the adapter that offers agents to clients of OpenAI's Chat
// Completions API, as if each were a model.
package openai

import (
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/abi/guest"
	"github.com/holdfast/holdfast/plugins/adapter/internal/member"
)

// defaultWaitSeconds is inside the ten minutes after which the official SDKs give up.
const defaultWaitSeconds = 540

const configSchema = `{
	"type": "object",
	"additionalProperties": false,
	"properties": {
		"wait_seconds": {"type": "number", "minimum": 0, "maximum": 3600, "description": "How long a request that is not streamed waits for the result."}
	}
}`

const chatPath, modelsPath = "/v1/chat/completions", "/v1/models"

// Plugin returns the adapter, for [guest.Register].
func Plugin() guest.Plugin {
	return guest.Plugin{Name: "openai", Version: "1.0.0", ConfigSchema: configSchema, Features: []abi.Feature{abi.FeatureHTTP}, Adapter: adapter{}}
}

type adapter struct{}

// An exchange is what Encode must know of the request, and of a stream so far.
type exchange struct {
	// listsModels tells a list of one from a model.
	listsModels bool
	// keyed: a repeat of the request finds the same run.
	keyed              bool
	stream, wantsUsage bool
	progress
}

func (x *exchange) pack() []byte {
	flag := strconv.FormatBool
	return []byte(member.Array([]string{
		flag(x.listsModels), flag(x.keyed), flag(x.stream), flag(x.wantsUsage),
		member.Quote(x.head), member.Quote(x.run), flag(x.holding), flag(x.stale), strconv.Itoa(x.sent), strconv.FormatInt(int64(x.sum), 10),
	}))
}

func unpack(state []byte) exchange {
	var v [10]gjson.Result
	copy(v[:], gjson.ParseBytes(state).Array())
	return exchange{
		v[0].Bool(), v[1].Bool(), v[2].Bool(), v[3].Bool(),
		progress{v[4].Str, v[5].Str, v[6].Bool(), v[7].Bool(), int(v[8].Int()), uint32(v[9].Int())},
	}
}

func (adapter) Decode(call *guest.Call, d *abi.Decode) (*abi.Decoded, error) {
	r := d.HTTP
	if r == nil {
		return nil, abi.Errorf(abi.Unsupported, "this adapter takes only HTTP requests")
	}
	model, oneModel := strings.CutPrefix(r.Path, modelsPath+"/")
	x, method := exchange{listsModels: r.Path == modelsPath || oneModel && model == ""}, "POST"
	if x.listsModels || oneModel {
		method = "GET"
	}
	command := &abi.Command{Kind: abi.CommandAgents}
	var refused *failure
	switch {
	case method == "POST" && r.Path != chatPath:
		refused = &failure{status: 404, code: "not_found", message: "there is no such route; " + r.Mount + " serves " + chatPath + " and " + modelsPath}
	case r.Method != method:
		refused = &failure{status: 405, code: "method_not_allowed", message: "this route takes " + method, allow: method}
	// A path with /.well-known/ needs no token, and the host's refusal would name the mount's agent.
	case oneModel && strings.Contains(model, "/"):
		refused = &failure{status: 404, code: "model_not_found", param: "model", message: "no agent's name has a slash; GET " + modelsPath + " lists them"}
	case oneModel:
		command.Agent = model
	case !x.listsModels:
		command, refused = x.chat(r, waitMillis(call.Config))
	}
	if refused != nil {
		return &abi.Decoded{Reply: x.refuse(refused)}, nil
	}
	return &abi.Decoded{Command: command, State: x.pack()}, nil
}

func waitMillis(config string) int64 {
	if wait := gjson.Get(config, "wait_seconds"); wait.Exists() {
		return int64(wait.Float() * 1000)
	}
	return defaultWaitSeconds * 1000
}

func (adapter) Encode(_ *guest.Call, e *abi.Encode) (*abi.ClientReply, error) {
	x := unpack(e.State)
	switch {
	case e.Problem != nil:
		return x.refuse(x.failureOf(e.Problem)), nil
	case x.stream:
		return x.follow(e), nil
	case e.Run != nil:
		return x.completion(e.Run), nil
	}
	models := make([]string, len(e.Agents))
	for i, agent := range e.Agents {
		models[i] = `{"id":` + member.Quote(agent.Name) + `,"object":"model","created":0,"owned_by":"holdfast","description":` + member.Quote(agent.Description) + `}`
	}
	body := `{"object":"list","data":` + member.Array(models) + `}`
	if !x.listsModels && len(models) == 1 {
		body = models[0]
	}
	return &abi.ClientReply{HTTP: &abi.ClientResponse{Body: body}}, nil
}
