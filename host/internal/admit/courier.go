package admit

import "context"

// A Courier is what brought a submission to the host, through whichever adapter.
type Courier interface {
	// HandOver says that the submission's memory is no longer the courier's to account for.
	HandOver()
	// Admitted gives the key's run, or the refusal.
	Admitted(run string, err error)
}

type courierKey struct{}

// WithCourier returns a context whose submissions are reported to c.
func WithCourier(ctx context.Context, c Courier) context.Context {
	return context.WithValue(ctx, courierKey{}, c)
}

func handOver(ctx context.Context) {
	if c, ok := ctx.Value(courierKey{}).(Courier); ok {
		c.HandOver()
	}
}

// report ends a submission. A wait may follow, for which the courier must hold no room.
func report(ctx context.Context, run string, err error) {
	if c, ok := ctx.Value(courierKey{}).(Courier); ok {
		c.HandOver()
		c.Admitted(run, err)
	}
}
