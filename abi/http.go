package abi

// A ClientRequest is an HTTP request to an adapter that has [FeatureHTTP].
type ClientRequest struct {
	Method string `json:"method"`
	// Mount is the absolute URL that the adapter is mounted at, with no final slash.
	Mount string `json:"mount"`
	// Path is what follows Mount: empty, or beginning with a slash. It and Query are percent-encoded.
	Path  string `json:"path,omitempty"`
	Query string `json:"query,omitempty"`
	// Headers have lower-case names. None of them carries a credential or a signature.
	Headers []Header `json:"headers,omitempty"`
	Body    []byte   `json:"body,omitempty"`
	// NotJSON says why Body is not one JSON object, with no duplicate members
	// and within the host's limits. It is empty if Body is one.
	NotJSON string `json:"not_json,omitempty"`
}

// Header returns the first value of a header, by its lower-case name.
func (r *ClientRequest) Header(name string) string { return header(r.Headers, name) }

// Header returns the first value of a header, by its lower-case name.
func (r *Response) Header(name string) string { return header(r.Headers, name) }

func header(headers []Header, name string) string {
	for _, h := range headers {
		if h.Name == name {
			return h.Value
		}
	}
	return ""
}

// A ClientResponse answers a [ClientRequest], with a Body or with Events.
type ClientResponse struct {
	// Status is from 200 to 299, or from 400 to 599. The default is 200.
	Status  int      `json:"status,omitempty"`
	Headers []Header `json:"headers,omitempty"`
	// Body is text. The host redacts it, so it cannot be compressed.
	Body string `json:"body,omitempty"`
	// Events are sent as server-sent events. A stream's first response gives
	// the status and the headers, and one with a Body is the whole answer.
	Events []Frame `json:"events,omitempty"`
	// Close ends a stream before its run stops.
	Close bool `json:"close,omitempty"`
}

// A RunEvent is an entry of a run's history.
type RunEvent struct {
	Offset int64 `json:"offset"`
	// Type is an event type of the HTTP API. The output begins afresh at
	// "model_called" and "text_voided".
	Type string `json:"type"`
	// Text is more output, for the type "text".
	Text string `json:"text,omitempty"`
}

// Deliver asks an adapter that has [FeatureDeliver] for the request that takes a
// run's result to its client. The host sends it to the mount's own URL, with an
// Idempotency-Key, until it gets a 2xx. It asks again for each attempt.
type Deliver struct {
	// ReplyTo is the command's, redacted.
	ReplyTo string `json:"reply_to"`
	// Key is the same on every attempt.
	Key string `json:"key"`
	// Run has ended.
	Run Run `json:"run"`
}
