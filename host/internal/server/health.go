package server

import (
	"net/http"

	"github.com/holdfast/holdfast/host/api"
)

type health struct {
	Status string `json:"status"`
}

// ready says whether to send the host work.
func (s *server) ready(w http.ResponseWriter, r *http.Request) {
	if err := s.Service.Ready(); err != nil {
		// Anyone may ask, so the cause stays in the log.
		writeProblem(w, r, &api.Error{Code: api.CodeOf(err), Message: "the host cannot take work now"})
		return
	}
	alive(w, r)
}

// alive says only that a restart would not help.
func alive(w http.ResponseWriter, _ *http.Request) { writeJSON(w, http.StatusOK, health{"ok"}) }
