package server

import (
	"net/http"

	"github.com/holdfast/holdfast/host/api"
)

func (s *server) revoke(w http.ResponseWriter, r *http.Request, by api.Caller) error {
	var revocation api.Revocation
	if err := s.readJSON(r, &revocation); err != nil {
		return err
	}
	return answer[api.Leases](w)(s.Service.Revoke(r.Context(), by, r.PathValue("id"), revocation))
}
