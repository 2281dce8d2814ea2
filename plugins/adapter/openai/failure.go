package openai

import (
	"cmp"
	"strconv"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/plugins/adapter/internal/member"
)

// A failure is an error in OpenAI's form, with the run and its output if there is one.
type failure struct {
	status               int
	code, message, param string
	run, output          string
	// passing: the same request may succeed later.
	passing bool
	// allow is for the status 405.
	allow string
}

func invalid(mistake string) *failure {
	return &failure{status: 400, code: "invalid_request", message: mistake}
}

// failureOf puts a refusal of the host's in OpenAI's terms.
func (x *exchange) failureOf(p *abi.Problem) *failure {
	f := &failure{status: cmp.Or(p.Status, 500), code: p.Code, message: p.Message, run: cmp.Or(p.RunID, x.run), passing: p.Status == 429 || p.Status == 503}
	switch {
	case p.Code == "agent_unknown":
		f.code, f.param = "model_not_found", "model"
	case p.Code == "key_conflict" && x.holding:
		f.message = "that question has had a different answer; to begin anew, leave it out of the messages"
	case p.Code == "shutting_down" && x.run != "":
		f.message = "the host is shutting down, and the run goes on when it is back" + x.recourse(x.run)
	}
	return f
}

// shortfall is nil for a run that has a result or a question.
func (x *exchange) shortfall(run *abi.Run) *failure {
	f := &failure{status: 409, run: run.ID, output: run.Output}
	switch {
	case run.State == "succeeded" || run.Question != nil:
		return nil
	case run.Error != nil:
		if f.code, f.message = run.Error.Code, run.Error.Message; run.State == "failed" {
			f.status = 502
		}
	case run.State == "paused":
		f.code, f.message = "run_paused", "the run is paused ("+run.Note+"), and goes on once it is resumed"+x.recourse(run.ID)
	case run.State == "unknown":
		f.code, f.message = "run_unknown", "one of the run's calls was sent and no result came, which an operator must resolve"+x.recourse(run.ID)
	default:
		f.status, f.code, f.message, f.passing = 504, "run_unfinished", "the run is still going"+x.recourse(run.ID), true
	}
	return f
}

func (x *exchange) recourse(run string) string {
	if x.keyed {
		return "; repeat the request to get its result"
	}
	return "; get its result with GET /v1/runs/" + run + ", since a repeat with no Idempotency-Key is another run"
}

func (x *exchange) refuse(f *failure) *abi.ClientReply {
	kind, param := "invalid_request_error", "null"
	switch {
	case f.status == 429:
		kind = "rate_limit_error"
	case f.status >= 500:
		kind = "server_error"
	}
	if f.param != "" {
		param = member.Quote(f.param)
	}
	members := `"message":` + member.Quote(f.message) + `,"type":"` + kind + `","param":` + param + `,"code":` + member.Quote(f.code)
	if f.run != "" {
		members += `,"run_id":` + member.Quote(f.run)
	}
	if f.output != "" {
		members += `,"output":` + member.Hole
	}
	body := member.Fill(`{"error":{`+members+`}}`, f.output)
	if x.head != "" {
		return &abi.ClientReply{HTTP: &abi.ClientResponse{Events: []abi.Frame{frame(body)}}}
	}
	// The SDKs would retry many statuses by themselves, and with no key that is a second run.
	headers := []abi.Header{{Name: "x-should-retry", Value: strconv.FormatBool(f.passing && x.keyed)}}
	if f.passing && x.keyed {
		headers = append(headers, abi.Header{Name: "retry-after", Value: "1"})
	}
	if f.allow != "" {
		headers = append(headers, abi.Header{Name: "allow", Value: f.allow})
	}
	return &abi.ClientReply{HTTP: &abi.ClientResponse{Status: f.status, Headers: headers, Body: body}}
}
