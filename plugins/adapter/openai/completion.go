package openai

import (
	"strconv"
	"time"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/plugins/adapter/internal/member"
)

func (x *exchange) completion(run *abi.Run) *abi.ClientReply {
	if f := x.shortfall(run); f != nil {
		return x.refuse(f)
	}
	text := run.Output
	if run.Question != nil {
		text = marked(run)
	}
	body := `{"object":"chat.completion",` + head(run) + `,"choices":[{"index":0,"message":{"role":"assistant","content":` + member.Hole +
		`,"refusal":null},"logprobs":null,"finish_reason":` + finishReason(run) + `}],` + usage(run) + `}`
	return &abi.ClientReply{HTTP: &abi.ClientResponse{Headers: replayed(run), Body: member.Fill(body, text)}}
}

// head writes the members that a completion and all its chunks have.
func head(run *abi.Run) string {
	created, _ := time.Parse(time.RFC3339, run.CreatedAt) // the host wrote it
	return `"id":` + member.Quote(run.ID) + `,"model":` + member.Quote(run.Agent) + `,"created":` + strconv.FormatInt(created.Unix(), 10)
}

func finishReason(run *abi.Run) string {
	if run.Truncated {
		return `"length"`
	}
	return `"stop"`
}

func usage(run *abi.Run) string {
	return `"usage":{"prompt_tokens":` + strconv.FormatInt(run.InputTokens, 10) + `,"completion_tokens":` + strconv.FormatInt(run.OutputTokens, 10) +
		`,"total_tokens":` + strconv.FormatUint(uint64(run.InputTokens)+uint64(run.OutputTokens), 10) + `}`
}

func replayed(run *abi.Run) []abi.Header {
	if !run.Replayed {
		return nil
	}
	return []abi.Header{{Name: "idempotent-replayed", Value: "true"}}
}
