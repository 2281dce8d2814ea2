package server

import (
	"net/http"

	"github.com/holdfast/holdfast/host/api"
)

func (s *server) createThread(w http.ResponseWriter, r *http.Request, by api.Caller) error {
	var body api.NewThread
	if err := s.readJSON(r, &body); err != nil {
		return err
	}
	return answerCreated[api.Thread](w)(s.Service.CreateThread(r.Context(), by, body))
}

func (s *server) listThreads(w http.ResponseWriter, r *http.Request, by api.Caller) error {
	q := r.URL.Query()
	limit, err := count("limit", q.Get("limit"))
	if err != nil {
		return err
	}
	archived := q.Get("archived")
	if archived != "" && archived != "true" && archived != "false" {
		return api.Errorf(api.CodeInvalidRequest, "archived must be true or false")
	}
	filter := api.ThreadFilter{Agent: q.Get("agent"), Archived: archived == "true", Limit: limit, Cursor: q.Get("cursor")}
	return answer[api.ThreadPage](w)(s.Service.Threads(r.Context(), by, filter))
}

func (s *server) interruptThread(w http.ResponseWriter, r *http.Request, by api.Caller) error {
	var body struct {
		Run string `json:"run"`
	}
	if err := s.readJSON(r, &body); err != nil {
		return err
	}
	return answer[api.Thread](w)(s.Service.InterruptThread(r.Context(), by, r.PathValue("id"), body.Run))
}

func (s *server) renameThread(w http.ResponseWriter, r *http.Request, by api.Caller) error {
	var body struct {
		Title *string `json:"title"`
	}
	if err := s.readJSON(r, &body); err != nil {
		return err
	}
	if body.Title == nil {
		return api.Errorf(api.CodeInvalidRequest, `the request needs a "title", which may be empty`)
	}
	return answer[api.Thread](w)(s.Service.RenameThread(r.Context(), by, r.PathValue("id"), *body.Title))
}
