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

// A Delivery is one attempt to give a client its result.
type Delivery struct {
	Adapter  Plugin
	To       *egress.Endpoint
	Tenant   string
	Parcel   *abi.Deliver
	Redactor *redact.Redactor
	// MayStillSend is asked last, since the adapter may take its time.
	MayStillSend func() bool
}

// Send has the adapter word the result, and sends that once.
func (d *Delivery) Send(ctx context.Context) DeliveryOutcome {
	failed := func(reason string) (outcome DeliveryOutcome) {
		outcome.Reason, outcome.Masked = safeMessage(d.Redactor, reason)
		return outcome
	}
	reply, err := d.Adapter.Call(ctx, d.Tenant, &abi.Request{Op: abi.OpDeliver, Deliver: d.Parcel})
	if err != nil {
		return failed(err.Error())
	}
	req, err := d.To.Prepare(withKey(reply.Deliver, d.Parcel.Key, d.Redactor.WithoutShapes()))
	if err != nil {
		return failed("the adapter's request was refused: " + err.Error())
	}
	if !d.MayStillSend() {
		return failed("nothing was sent, because the config had just changed")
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
	outcome := failed(WithStatus(status, ""))
	// An operator can mend a credential or an address while the attempts go on.
	mendable := status == http.StatusUnauthorized || status == http.StatusForbidden || status == http.StatusNotFound
	outcome.Refused = status < 500 && !PutsOff(status) && !mendable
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
