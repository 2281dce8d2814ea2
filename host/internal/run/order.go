package run

// An Order is an input from a person, in a form that can be passed to the run's
// owner. One field is set. Hosts of two versions may share a ledger, so its JSON,
// with that of the inputs, is a format: add fields freely, and never rename one.
type Order struct {
	Cancel  *Cancel  `json:"cancel,omitempty"`
	Pause   *Pause   `json:"pause,omitempty"`
	Resume  *Resume  `json:"resume,omitempty"`
	Answer  *Answer  `json:"answer,omitempty"`
	Resolve *Resolve `json:"resolve,omitempty"`
	Revoke  *Revoke  `json:"revoke,omitempty"`
}

// Input returns nil for an order that is from a newer version.
func (o Order) Input() Input {
	switch {
	case o.Cancel != nil:
		return *o.Cancel
	case o.Pause != nil:
		return *o.Pause
	case o.Resume != nil:
		return *o.Resume
	case o.Answer != nil:
		return *o.Answer
	case o.Resolve != nil:
		return *o.Resolve
	case o.Revoke != nil:
		return *o.Revoke
	}
	return nil
}
