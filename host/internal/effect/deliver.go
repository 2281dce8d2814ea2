package effect

import (
	"context"
	"net/http"
	"slices"
	"strings"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/host/internal/egress"
	"github.com/holdfast/holdfast/host/internal/redact"
)

// A DeliveryOutcome is the end of an attempt. With no Reason the client has the result.
type DeliveryOutcome struct {
	Reason string
	// Refused: no other attempt would fare better.
	Refused bool
	Masked  int
}

// Deliver has an adapter word a run's result, and sends that once.
func Deliver(ctx context.Context, adapter Plugin, to *egress.Endpoint, tenant string, parcel *abi.Deliver, redactor *redact.Redactor) DeliveryOutcome {
	failed := func(reason string) (outcome DeliveryOutcome) {
		outcome.Reason, outcome.Masked = safeMessage(redactor, reason)
		return outcome
	}
	reply, err := adapter.Call(ctx, tenant, &abi.Request{Op: abi.OpDeliver, Deliver: parcel})
	if err != nil {
		return failed(err.Error())
	}
	req, err := to.Prepare(withKey(reply.Deliver, parcel.Key, redactor.WithoutShapes()))
	if err != nil {
		return failed("the adapter's request was refused: " + err.Error())
	}
	resp, err := req.Send(ctx, maxMessage)
	if err != nil {
		return failed(err.Error())
	}
	resp.Release()
	status := resp.Head.Status
	if status/100 == 2 {
		return DeliveryOutcome{}
	}
	outcome := failed(withStatus(status, ""))
	// An operator can mend a credential or an address while the attempts go on.
	mendable := status == http.StatusUnauthorized || status == http.StatusForbidden || status == http.StatusNotFound
	outcome.Refused = status < 500 && !putsOff(status) && !mendable
	return outcome
}

// withKey redacts the request too, since the adapter's instance has seen its clients' raw requests.
func withKey(r *abi.HTTPRequest, key string, redactor *redact.Redactor) *abi.HTTPRequest {
	clean := &abi.HTTPRequest{Method: r.Method}
	clean.Path, _ = redactor.Text(r.Path)
	body, _ := redactor.JSON(string(r.Body))
	clean.Body = []byte(body)
	for _, h := range slices.DeleteFunc(r.Headers, func(h abi.Header) bool { return strings.EqualFold(h.Name, "Idempotency-Key") }) {
		h.Name, _ = redactor.Text(h.Name)
		h.Value, _ = redactor.Text(h.Value)
		clean.Headers = append(clean.Headers, h)
	}
	clean.Headers = append(clean.Headers, abi.Header{Name: "Idempotency-Key", Value: key})
	return clean
}
