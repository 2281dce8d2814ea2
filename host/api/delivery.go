package api

// A DeliveryState says whether a result has reached a webhook's client.
type DeliveryState string

// The states of a delivery.
const (
	DeliveryPending   DeliveryState = "pending"
	DeliveryDone      DeliveryState = "delivered"
	DeliveryAbandoned DeliveryState = "abandoned" // though an attempt may have arrived
)

// A Delivery is the sending of a run's result, once it has ended.
type Delivery struct {
	State DeliveryState `json:"state"`
	// Key is the Idempotency-Key of every attempt.
	Key      string `json:"key"`
	Attempts int    `json:"attempts"`
	// Note says what last went wrong.
	Note string `json:"note,omitempty"`
}
