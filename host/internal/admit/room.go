package admit

import (
	"context"
	"sync/atomic"

	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/config"
	"github.com/holdfast/holdfast/host/internal/share"
)

// A Room bounds the admissions in progress: those whose key is known to be
// new, and whose commit has not ended. Replays and waits take none of it.
type Room struct {
	places, bytes *share.Pool
	refused       atomic.Int64
}

// NewRoom returns an empty room of the size that the limits give.
func NewRoom(limits config.Limits) *Room {
	return &Room{places: share.New(int64(limits.Admissions)), bytes: share.New(int64(limits.AdmissionMemory))}
}

// enter never waits, so that overload costs a caller no time, and the host no memory.
func (r *Room) enter(ctx context.Context, req *Request) (leave func(), err error) {
	tenant, size := req.Caller.Tenant, int64(len(req.Submission.Task)+len(req.Submission.Context)+len(req.ReplyTo))
	if !r.places.Take(tenant, 1) {
		return nil, r.refuse("limits.admissions")
	}
	if !r.bytes.Take(tenant, size) {
		r.places.Return(tenant, 1)
		return nil, r.refuse("limits.admission_memory")
	}
	handOver(ctx)
	return func() {
		r.bytes.Return(tenant, size)
		r.places.Return(tenant, 1)
	}, nil
}

func (r *Room) refuse(limit string) error {
	r.refused.Add(1)
	return api.Errorf(api.CodeOverloaded, "the host has no room for another new run just now (%s); repeat the same request in a moment", limit)
}

// RoomStats say how full a [Room] is, and how many it has turned away.
type RoomStats struct{ Admissions, Bytes, Refused int64 }

// Stats returns the room's figures.
func (r *Room) Stats() RoomStats { return RoomStats{r.places.Used(), r.bytes.Used(), r.refused.Load()} }
