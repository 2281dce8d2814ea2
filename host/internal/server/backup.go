package server

import (
	"io"
	"net/http"
	"strconv"

	"github.com/holdfast/holdfast/host/api"
)

func (s *server) backup(w http.ResponseWriter, r *http.Request, by api.Caller) error {
	stream, err := s.Service.Backup(r.Context(), by)
	if err != nil {
		return err
	}
	defer stream.Close()
	h := w.Header()
	h.Set("Content-Type", "application/octet-stream")
	h.Set("Content-Length", strconv.FormatInt(stream.Bytes, 10))
	h.Set("Cache-Control", "no-store")
	_, _ = io.Copy(w, stream) // the length tells a client that it was cut short
	return nil
}
