package server

import (
	"context"
	"net/http"

	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/internal/service"
)

func (s *server) submit(w http.ResponseWriter, r *http.Request, by api.Caller) error {
	wait, err := waitParam(r)
	if err != nil {
		return err
	}
	var sub api.Submission
	if sub.Key, err = idempotencyKey(r.Header); err != nil {
		return err
	}
	if err := s.readJSON(r, &sub); err != nil {
		return err
	}
	run, err := s.Service.Submit(r.Context(), by, sub, service.SubmitOptions{Wait: wait})
	if err != nil {
		return err
	}
	status := http.StatusCreated
	if run.Replayed {
		status = http.StatusOK
		w.Header().Set("Idempotent-Replayed", "true")
	}
	// Relative, so that it holds wherever an embedder mounts the handler.
	w.Header().Set("Location", "runs/"+run.ID)
	writeJSON(w, status, run)
	return nil
}

func (s *server) get(w http.ResponseWriter, r *http.Request, by api.Caller) error {
	wait, err := waitParam(r)
	if err != nil {
		return err
	}
	return answer[api.Run](w)(s.Service.Get(r.Context(), by, r.PathValue("id"), wait))
}

func (s *server) list(w http.ResponseWriter, r *http.Request, by api.Caller) error {
	q := r.URL.Query()
	limit, err := count("limit", q.Get("limit"))
	if err != nil {
		return err
	}
	filter := api.Filter{
		Agent: q.Get("agent"), State: api.State(q.Get("state")), Thread: q.Get("thread"), Parent: q.Get("parent"),
		Key: q.Get("key"), Limit: limit, Cursor: q.Get("cursor"),
	}
	return answer[api.RunPage](w)(s.Service.List(r.Context(), by, filter))
}

// byID serves a request that has nothing but the id in its path.
func byID[T any](do func(context.Context, api.Caller, string) (T, error)) Route {
	return func(w http.ResponseWriter, r *http.Request, by api.Caller) error {
		return answer[T](w)(do(r.Context(), by, r.PathValue("id")))
	}
}

func (s *server) resume(w http.ResponseWriter, r *http.Request, by api.Caller) error {
	var body api.Answer
	if err := s.readJSON(r, &body); err != nil {
		return err
	}
	if body == (api.Answer{}) {
		return byID(s.Service.Resume)(w, r, by)
	}
	var err error
	if body.Key, err = idempotencyKey(r.Header); err != nil {
		return err
	}
	return answer[api.Run](w)(s.Service.Answer(r.Context(), by, r.PathValue("id"), body))
}

func (s *server) resolve(w http.ResponseWriter, r *http.Request, by api.Caller) error {
	var resolution api.Resolution
	if err := s.readJSON(r, &resolution); err != nil {
		return err
	}
	return answer[api.Run](w)(s.Service.Resolve(r.Context(), by, r.PathValue("id"), resolution))
}

func (s *server) agents(w http.ResponseWriter, r *http.Request, by api.Caller) error {
	if r.URL.Query().Get("remote") == "true" {
		return answer[api.AgentList](w)(s.Service.AgentsWithRemotes(r.Context(), by))
	}
	return answer[api.AgentList](w)(s.Service.Agents(r.Context(), by))
}

func (s *server) agent(w http.ResponseWriter, r *http.Request, by api.Caller) error {
	return answer[api.Agent](w)(s.Service.Agent(r.Context(), by, r.PathValue("name")))
}

func (s *server) seal(w http.ResponseWriter, r *http.Request, by api.Caller) error {
	var body struct {
		Reason string `json:"reason"`
	}
	if err := s.readJSON(r, &body); err != nil {
		return err
	}
	return answer[api.Agent](w)(s.Service.Seal(r.Context(), by, r.PathValue("name"), body.Reason))
}

func (s *server) fork(w http.ResponseWriter, r *http.Request, by api.Caller) error {
	var body api.NewFork
	if err := s.readJSON(r, &body); err != nil {
		return err
	}
	return answerCreated[api.Agent](w)(s.Service.Fork(r.Context(), by, r.PathValue("name"), body))
}
