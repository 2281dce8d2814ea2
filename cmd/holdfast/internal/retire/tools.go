package retire

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/holdfast/holdfast/host"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/config"
)

// The tools' names, by which a config's agents list them.
const (
	requestTool = "request_retirement"
	confirmTool = "confirm_retirement"
)

// maxReason is what a seal takes. A longer one is refused now, and not after the delay.
const maxReason = 4096

type requestArgs struct {
	Reason string `json:"reason" jsonschema:"Why you should be retired. It is recorded with the seal."`
}

type confirmArgs struct {
	Challenge string `json:"challenge" jsonschema:"The challenge that the request gave."`
}

// tools are both keyed. As "once" tools, a crash would leave a run for an
// operator to resolve, who could not know the challenge. As "repeatable" ones
// they would count as reads, and a run would need no confirmation of writes.
func (c *Ceremony) tools() []host.Tool {
	return []host.Tool{
		host.NewTool(host.ToolSpec{
			Name: requestTool, Effect: "keyed", LiveOnly: true, EndsRun: true,
			Description: "Ask to be retired for good. This ends the run, and gives a challenge that a later run can confirm after a delay. " +
				"Nothing is retired until then. It replaces any earlier request.",
		}, c.request),
		host.NewTool(host.ToolSpec{
			Name: confirmTool, Effect: "keyed", LiveOnly: true, EndsRun: true,
			Description: "Confirm the request for retirement that an earlier run made. You and your forks will never run again. There is no undo.",
		}, c.confirm),
	}
}

// request makes a new challenge even when its call is sent again: the result
// of the attempt before was never recorded, so nobody has seen that one.
func (c *Ceremony) request(ctx context.Context, call *host.Call, args requestArgs) (string, error) {
	if strings.TrimSpace(args.Reason) == "" || len(args.Reason) > maxReason {
		return "", fmt.Errorf("nothing was requested: give a reason, of at most %d bytes", maxReason)
	}
	settings, err := c.admit(ctx)
	if err != nil {
		return "", fmt.Errorf("nothing was requested: %w", err)
	}

	a := agent{call.Caller.Tenant, call.Agent}
	c.mu.Lock()
	defer c.mu.Unlock()
	switch earlier, err := c.file.find(a); {
	case ctx.Err() != nil:
		// The host has given this attempt up, and the next one's challenge must stand.
		return "", ctx.Err()
	case err != nil:
		return "", c.storageError("nothing was requested", err)
	case earlier != nil && earlier.Run == call.RunID && earlier.Call != call.Key:
		// The run's output has room for one challenge, which must be the one that holds.
		return "", errors.New("this run has made its request already")
	}

	random := make([]byte, 16)
	rand.Read(random)
	// In hex, which no shape of secret matches, so that it is never masked.
	challenge, now := hex.EncodeToString(random), time.Now().UTC()
	r := &request{
		agent: a, Reason: args.Reason, Run: call.RunID, Call: call.Key, Hash: hash(challenge),
		At: now, From: now.Add(time.Duration(settings.Delay)), Until: now.Add(time.Duration(settings.Expires)),
	}
	if err := c.file.set(a, r); err != nil {
		return "", c.storageError("no challenge was given, and an earlier one may no longer hold", err)
	}
	c.log.Warn("an agent has asked to be retired", "tenant", a.Tenant, "agent", a.Name, "run", r.Run, "from", r.From, "until", r.Until)
	return fmt.Sprintf("Retirement is requested. A later run can confirm it from %s until %s.\nChallenge: %s", opening(r.From), stamp(r.Until), challenge), nil
}

func (c *Ceremony) confirm(ctx context.Context, call *host.Call, args confirmArgs) (string, error) {
	settings, err := c.admit(ctx)
	if err != nil {
		return "", fmt.Errorf("nothing was sealed: %w", err)
	}
	n, err := c.seal(ctx, call, settings, strings.TrimSpace(args.Challenge))
	if n != nil {
		c.notify(ctx, settings, n)
	}
	return "The agent is retired.", err
}

// seal records the confirmation first. After a crash the call is then sent
// again if there is no seal, and the next host finds a notice to send if there is.
func (c *Ceremony) seal(ctx context.Context, call *host.Call, settings *config.Retirement, challenge string) (*notice, error) {
	a := agent{call.Caller.Tenant, call.Agent}
	run, err := c.operator(a.Tenant).Get(ctx, call.RunID)
	if err != nil {
		return nil, fmt.Errorf("nothing was sealed: %w", err)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	r, err := c.file.find(a)
	if err != nil {
		return nil, c.storageError("nothing was sealed", err)
	}
	if err := r.allows(call, run.CreatedAt, challenge, settings, time.Now()); err != nil {
		return nil, fmt.Errorf("nothing was sealed: %w", err)
	}
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	r.Confirmation = call.Key
	if err := c.file.set(a, r); err != nil {
		return nil, c.storageError("nothing was sealed, and the challenge may be spent", err)
	}
	if err = call.Seal(ctx, api.NewSeal{Reason: r.Reason}); err != nil {
		c.log.Error("a retirement was confirmed, and its seal failed", "tenant", a.Tenant, "agent", a.Name, "error", err)
	}
	return c.announce(ctx, a), err
}

// allows says why a call, in a run that began at the given time, cannot confirm the request.
func (r *request) allows(call *host.Call, began time.Time, challenge string, settings *config.Retirement, now time.Time) error {
	const again = "call " + requestTool + " for a new one"
	if r == nil {
		return errors.New("this agent has no request for retirement; call " + requestTool + " first")
	}
	switch from, until := r.window(settings); {
	case hash(challenge) != r.Hash:
		return errors.New("that is not the challenge of this agent's latest request; give that one exactly, or " + again)
	case r.Confirmation != "" && r.Confirmation != call.Key:
		return errors.New("the challenge has been used; " + again)
	case call.RunID == r.Run || began.Before(r.At):
		return errors.New("only a run that began after the request can confirm it")
	case !now.Before(until):
		return fmt.Errorf("the challenge expired at %s; %s", stamp(until), again)
	case now.Before(from):
		return fmt.Errorf("it is too early: the delay ends at %s, and the same challenge will then do", opening(from))
	}
	return nil
}

// admit returns the settings if the ceremony may go on now.
func (c *Ceremony) admit(ctx context.Context) (*config.Retirement, error) {
	select {
	case <-c.opened:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	settings := c.inForce()
	if settings == nil {
		return nil, errors.New("the operator has switched retirement off")
	}
	if settings.HealthURL == "" {
		return settings, nil
	}
	if err := exchange(ctx, http.MethodGet, settings.HealthURL, nil); err != nil {
		c.log.Warn("retirement.health_url has blocked a step of a retirement", "error", err)
		return nil, errors.New("the operator's health check does not pass, which blocks retirement; try again later")
	}
	return settings, nil
}

// storageError keeps the host's paths from the model.
func (c *Ceremony) storageError(outcome string, cause error) error {
	c.log.Error("the requests for retirement cannot be read or saved", "error", cause)
	return errors.New(outcome + ": the host cannot read or save its requests for retirement, and its log says why")
}

func stamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }

// opening rounds up, so that whoever comes at the time that it gives is not too early.
func opening(t time.Time) string { return stamp(t.Add(time.Second - 1)) }
