package openai

import (
	"hash/crc32"

	"github.com/holdfast/holdfast/abi"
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
	var text []byte
	if run != nil && x.head == "" {
		x.head, x.run, response.Headers = head(run), run.ID, replayed(run)
		x.holding = x.holding || len(e.Agents) == 0 || e.Agents[0].UsesTools
		x.stale = run.State != "running" && run.Output != ""
		response.Events, text = append(response.Events, x.delta(`"role":"assistant","content":""`, "null")), []byte(run.Output)
	}
	for _, event := range e.Events {
		switch event.Type {
		case "model_called", "text_voided":
			// The new text may yet begin as the old did.
			text, x.stale, x.holding = nil, false, x.holding || x.sent > 0
		case "text":
			text = append(text, event.Text...)
		}
	}

	switch {
	case run != nil && !e.More:
		return x.finish(run, response)
	case len(text) > 0 && !x.holding && !x.stale:
		x.sent, x.sum = x.sent+len(text), crc32.Update(x.sum, crc32.IEEETable, text)
		response.Events = append(response.Events, x.content(string(text)))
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
	if rest != "" {
		response.Events = append(response.Events, x.content(rest))
	}
	if response.Events = append(response.Events, x.delta("", finishReason(run))); x.wantsUsage {
		response.Events = append(response.Events, x.chunk(`"choices":[],`+usage(run)))
	}
	response.Events = append(response.Events, abi.Frame{Data: []byte("[DONE]")})
	return &abi.ClientReply{HTTP: response}
}

func (p *progress) content(text string) abi.Frame { return p.delta(`"content":`+quote(text), "null") }

func (p *progress) delta(members, finishReason string) abi.Frame {
	return p.chunk(`"choices":[{"index":0,"delta":{` + members + `},"finish_reason":` + finishReason + `}]`)
}

func (p *progress) chunk(members string) abi.Frame {
	return abi.Frame{Data: []byte(`{"object":"chat.completion.chunk",` + p.head + `,` + members + `}`)}
}
