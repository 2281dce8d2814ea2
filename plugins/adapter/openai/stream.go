package openai

import (
	"hash/crc32"
	"strings"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/plugins/adapter/internal/member"
)

// A progress is how far a stream has got. No text can be taken back, so only a
// result that begins with what was sent can end it well.
type progress struct {
	// head and run are set once it has begun.
	head, run string
	// holding: no more text goes out before the end.
	holding bool
	// stale: the run has output that was held back, and that the next model call will void.
	stale bool
	// sent and sum are the length and the checksum of the text that has gone out.
	sent int
	sum  uint32
}

func (x *exchange) follow(e *abi.Encode) *abi.ClientReply {
	run, response := e.Run, new(abi.ClientResponse)
	if run != nil && !e.More {
		if f := x.shortfall(run); f != nil {
			return x.refuse(f)
		}
	}
	var pieces []string
	if run != nil && x.head == "" {
		x.head, x.run, response.Headers = head(run), run.ID, replayed(run)
		x.holding = x.holding || len(e.Agents) == 0 || e.Agents[0].UsesTools
		x.stale = run.State != "running" && run.Output != ""
		response.Events, pieces = append(response.Events, frame(x.delta(`"role":"assistant","content":""`, "null"))), []string{run.Output}
	}
	for _, event := range e.Events {
		switch event.Type {
		case "model_called", "text_voided":
			// The new text may yet begin as the old did.
			pieces, x.stale, x.holding = nil, false, x.holding || x.sent > 0
		case "text":
			pieces = append(pieces, event.Text)
		}
	}

	switch text := strings.Join(pieces, ""); {
	case run != nil && !e.More:
		return x.finish(run, response)
	case text != "" && !x.holding && !x.stale:
		x.sent, x.sum = x.sent+len(text), crc32.Update(x.sum, crc32.IEEETable, []byte(text))
		response.Events = append(response.Events, x.content(text)...)
	}
	return &abi.ClientReply{HTTP: response, State: x.pack()}
}

// finish sends the rest of the result, or the question.
func (x *exchange) finish(run *abi.Run, response *abi.ClientResponse) *abi.ClientReply {
	var rest string
	switch {
	case run.Question != nil && x.sent > 0:
		rest = "\n\n" + marked(run)
	case run.Question != nil:
		rest = marked(run)
	case len(run.Output) < x.sent || crc32.ChecksumIEEE([]byte(run.Output[:x.sent])) != x.sum:
		return x.refuse(&failure{status: 409, code: "output_replaced", run: run.ID, output: run.Output,
			message: "the model began again, so the text that was streamed is void; the run has succeeded" + x.recourse(run.ID)})
	default:
		rest = run.Output[x.sent:]
	}
	response.Events = append(response.Events, x.content(rest)...)
	if response.Events = append(response.Events, frame(x.delta("", finishReason(run)))); x.wantsUsage {
		response.Events = append(response.Events, frame(x.chunk(`"choices":[],`+usage(run))))
	}
	response.Events = append(response.Events, frame("[DONE]"))
	return &abi.ClientReply{HTTP: response}
}

func (p *progress) content(text string) []abi.Frame {
	if text == "" {
		return nil
	}
	return []abi.Frame{frame(member.Fill(p.delta(`"content":`+member.Hole, "null"), text))}
}

func (p *progress) delta(members, finishReason string) string {
	return p.chunk(`"choices":[{"index":0,"delta":{` + members + `},"finish_reason":` + finishReason + `}]`)
}

func (p *progress) chunk(members string) string {
	return `{"object":"chat.completion.chunk",` + p.head + `,` + members + `}`
}

func frame(data string) abi.Frame { return abi.Frame{Data: []byte(data)} }
