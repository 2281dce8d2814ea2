package effect

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/internal/egress"
)

// A stream is far larger than its reply: each token comes in an envelope, and
// keep-alives and reasoning add nothing to the reply at all. So it gets an
// allowance, which a stream that goes nowhere uses up.
const (
	envelopeSlack  = 1 << 20 // for one frame, or a whole stream, beyond MaxReply
	idleStreamSize = 8       // times MaxReply
	envelopeSize   = 1 << 10 // for each byte of reply
	maxStall       = time.Hour
)

func (m *Model) maxFrame() int64 { return m.MaxReply + envelopeSlack }

// exchange sends a request and feeds the provider the response, up to its next decision.
func (s *session) exchange(ctx context.Context, r *abi.HTTPRequest) (*abi.Action, error) {
	req, err := s.prepare(r)
	if err != nil {
		return nil, err
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if err := s.clear(ctx, r); err != nil {
		return nil, err
	}
	s.sleeps, s.slept = 0, 0

	resp, err := req.Send(ctx, s.maxFrame())
	s.noteUnsent(errors.Is(err, egress.ErrNotSent))
	if err != nil {
		return s.end(ctx, err)
	}
	decision, err := s.receive(ctx, resp)
	if err == nil && decision.Kind == abi.ActionFinish {
		resp.Release()
	} else {
		resp.Close()
	}
	return decision, err
}

func (s *session) noteUnsent(unsent bool) {
	if s.Unsent != nil {
		*s.Unsent = unsent
	}
}

// clear returns once a request may go.
func (s *session) clear(ctx context.Context, r *abi.HTTPRequest) error {
	if s.lookup != nil {
		return s.clearLookup(ctx, r)
	}
	if s.mustResend {
		if err := s.Progress.Resend(); err != nil {
			return progressError{err}
		}
	}
	s.draft.void()
	s.mustResend = true
	return nil
}

func (s *session) receive(ctx context.Context, resp *egress.Response) (*abi.Action, error) {
	for i := range resp.Head.Headers {
		h := &resp.Head.Headers[i]
		h.Name, h.Value = s.maskEchoesIn(h.Name), s.maskEchoesIn(h.Value)
	}
	if decision, err := s.step(ctx, abi.Event{Kind: abi.EventResponse, Response: &resp.Head}); decision != nil || err != nil {
		return decision, err
	}

	stall := max(maxStall, s.Endpoint.Silence())
	var read int64
	size, grew := s.draft.size, time.Now()
	for {
		batch, end := resp.Next()
		if len(batch.Frames) > 0 {
			for i := range batch.Frames {
				f := &batch.Frames[i]
				f.Event, f.Data = s.maskEchoesIn(f.Event), s.maskEchoes(f.Data)
			}
			if decision, err := s.step(ctx, abi.Event{Kind: abi.EventFrames, Frames: batch.Frames}); decision != nil || err != nil {
				return decision, err
			}
		}
		if s.draft.size > size {
			size, grew = s.draft.size, time.Now()
		}
		read += batch.Bytes
		switch {
		case end != nil:
			return s.end(ctx, end)
		case (read-envelopeSlack-envelopeSize*size)/idleStreamSize > s.MaxReply:
			return nil, failf(api.CodeTooLarge, "the model's server sent %d bytes for %d bytes of reply, "+
				"which is more than limits.model_reply (%d bytes) allows a stream", read, size, s.MaxReply)
		case time.Since(grew) > stall:
			return s.end(ctx, errors.New("the server kept the stream open for "+stall.String()+" without adding to the reply"))
		}
	}
}

// end tells the provider that an exchange is over, and why.
func (s *session) end(ctx context.Context, why error) (*abi.Action, error) {
	event := abi.Event{Kind: abi.EventEnd}
	switch {
	case errors.Is(why, egress.ErrTooLarge):
		return nil, replyTooLarge(s.MaxReply)
	case !errors.Is(why, io.EOF):
		// An error from net/http can quote what the server sent.
		event.Error = &abi.Error{Code: abi.Unavailable, Message: s.maskEchoesIn(why.Error())}
	}
	return s.decide(ctx, event)
}

func (s *session) maskEchoes(b []byte) []byte {
	b, masked := s.Redactor.Echoes(b)
	s.draft.masked += masked
	s.sawEcho = s.sawEcho || masked > 0
	return b
}

func (s *session) maskEchoesIn(text string) string {
	if text == "" {
		return ""
	}
	return string(s.maskEchoes([]byte(text)))
}
