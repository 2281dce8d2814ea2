// Package a2a is the adapter that offers each agent over A2A 1.0, in its JSON-RPC binding.
//
// A task is a run, a context is a thread, and a message's id is its idempotency key.
package a2a

import (
	"bytes"
	"cmp"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/abi/guest"
	"github.com/holdfast/holdfast/plugins/adapter/internal/member"
)

const (
	protocolVersion = "1.0"
	cardPath        = "/.well-known/agent-card.json"
)

// Plugin returns the adapter, for [guest.Register].
func Plugin() guest.Plugin {
	return guest.Plugin{Name: "a2a", Version: "1.0.0", Features: []abi.Feature{abi.FeatureHTTP}, Adapter: adapter{}}
}

type adapter struct{}

func (adapter) Decode(_ *guest.Call, d *abi.Decode) (*abi.Decoded, error) {
	r := d.HTTP
	if r == nil {
		return nil, abi.Errorf(abi.Unsupported, "this adapter takes only HTTP requests")
	}
	path, wantsCard := strings.CutSuffix(r.Path, cardPath)
	agent, method := cmp.Or(strings.Trim(path, "/"), d.Agent.Name), "POST"
	if wantsCard {
		method = "GET"
	}
	x := exchange{id: "null"}
	var command *abi.Command
	var refused *failure
	switch {
	case agent == "" || strings.Contains(agent, "/"):
		refused = &failure{kind: invalidRequest, status: 404, message: "there is no such route; an agent is at " + r.Mount + "/NAME, and its card under that at " + cardPath}
	case r.Method != method:
		refused = &failure{kind: invalidRequest, status: 405, message: "this route takes " + method, header: abi.Header{Name: "allow", Value: method}}
	case wantsCard:
		x.method, x.url, command = getCard, r.Mount+"/"+agent, &abi.Command{Kind: abi.CommandAgents}
	default:
		command, refused = x.call(r)
	}
	if refused != nil {
		return &abi.Decoded{Reply: x.refuse(refused)}, nil
	}
	command.Agent = agent
	if command.Kind == abi.CommandSubmit && command.Thread == "" {
		command.Thread = contextFor(agent, command.Key)
	}
	return &abi.Decoded{Command: command, State: x.pack()}, nil
}

// call reads a JSON-RPC request.
func (x *exchange) call(r *abi.ClientRequest) (*abi.Command, *failure) {
	switch {
	case r.NotJSON == "":
	case bytes.HasPrefix(bytes.TrimSpace(r.Body), []byte("[")):
		return nil, fail(invalidRequest, "batches are not taken; send one request at a time")
	default:
		return nil, fail(parseError, r.NotJSON)
	}
	body := gjson.ParseBytes(r.Body)
	id := body.Get("id")
	if id.Type != gjson.String && id.Type != gjson.Number {
		return nil, fail(invalidRequest, `the request needs an "id" that is a string or a number`)
	}
	x.id, x.method = id.Raw, body.Get("method").Str
	if body.Get("jsonrpc").Str != "2.0" || x.method == "" {
		return nil, fail(invalidRequest, `the request needs "jsonrpc": "2.0" and a "method"`)
	}
	// A patch number makes no difference to the protocol.
	if asked := versionOf(r); asked != protocolVersion && !strings.HasPrefix(asked, protocolVersion+".") {
		return nil, fail(versionNotSupported, "the request is for A2A "+asked+", and only "+protocolVersion+" is served; send the header A2A-Version: "+protocolVersion)
	}

	var read member.Reader
	params := read.Object(body, "params")
	read.Need(read.Text(params, "tenant") == "", `leave out "tenant": the token says which it is`)
	command, refused := x.command(&read, params)
	if read.Mistake != "" {
		refused = fail(invalidParams, read.Mistake)
	}
	return command, refused
}

func versionOf(r *abi.ClientRequest) string {
	version := r.Header("a2a-version")
	for pair := range strings.SplitSeq(r.Query, "&") {
		if name, value, _ := strings.Cut(pair, "="); strings.EqualFold(name, "a2a-version") {
			version = cmp.Or(version, value)
		}
	}
	// Clients of 0.3 send none.
	return cmp.Or(version, "0.3")
}

func (x *exchange) command(read *member.Reader, params gjson.Result) (*abi.Command, *failure) {
	switch x.method {
	case sendMessage, sendStreamingMessage:
		return send(read, params, x.streams())
	case listTasks:
		return x.list(read, params), nil
	case getTask, subscribeToTask, cancelTask:
		command := &abi.Command{Kind: abi.CommandGet, RunID: read.Text(params, "id"), Stream: x.streams()}
		read.Need(command.RunID != "", `the params need the task's "id"`)
		read.Count(params, "historyLength")
		if x.method == cancelTask {
			command.Kind = abi.CommandCancel
		}
		return command, nil
	case "CreateTaskPushNotificationConfig", "GetTaskPushNotificationConfig", "ListTaskPushNotificationConfigs", "DeleteTaskPushNotificationConfig":
		return nil, noPush()
	case "GetExtendedAgentCard":
		return nil, fail(unsupportedOperation, "there is no extended card; the public one is whole")
	}
	return nil, fail(methodNotFound, "A2A "+protocolVersion+" has no method "+member.Quote(x.method))
}

func (adapter) Encode(_ *guest.Call, e *abi.Encode) (*abi.ClientReply, error) {
	x := unpack(e.State)
	switch run := e.Run; {
	// A context that nothing has begun has no tasks.
	case x.method == listTasks && (e.Problem == nil || e.Problem.Code == "thread_not_found"):
		return x.result(x.page(e), ""), nil
	case e.Problem != nil:
		return x.refuse(x.failureOf(e.Problem)), nil
	case x.method == getCard && len(e.Agents) == 1:
		return &abi.ClientReply{HTTP: &abi.ClientResponse{Body: card(&e.Agents[0], x.url)}}, nil
	case x.task != "":
		return x.update(e), nil
	case run == nil:
		return nil, abi.Errorf(abi.Internal, "the outcome has no run")
	case x.method == cancelTask && run.State != "cancelled":
		return x.refuse(fail(taskNotCancelable, "the task has "+run.State+" already")), nil
	case x.method == subscribeToTask && (run.State == "succeeded" || run.Error != nil):
		return x.refuse(fail(unsupportedOperation, "the task has ended; read it with "+getTask)), nil
	case x.streams():
		return x.open(run), nil
	case x.method == sendMessage:
		return x.result(`{"task":`+task(run, true)+`}`, run.Output), nil
	}
	return x.result(task(e.Run, true), e.Run.Output), nil
}
