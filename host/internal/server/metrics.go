package server

import (
	"net/http"

	"github.com/holdfast/holdfast/host/api"
)

func (s *server) metrics(w http.ResponseWriter, r *http.Request, by api.Caller) error {
	stats, err := s.Service.Stats(r.Context(), by)
	if err == nil {
		w.Header().Set("Cache-Control", "no-store")
		s.Metrics.Serve(w, r, stats)
	}
	return err
}
