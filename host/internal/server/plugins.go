package server

import (
	"net/http"

	"github.com/holdfast/holdfast/host/api"
)

func (s *server) listPlugins(w http.ResponseWriter, r *http.Request, by api.Caller) error {
	return answer[api.PluginList](w)(s.Service.Plugins(r.Context(), by))
}

func (s *server) loadPlugin(w http.ResponseWriter, r *http.Request, by api.Caller) error {
	// Authority is checked before the upload too, so that no stranger's is read.
	if _, err := s.Service.Plugins(r.Context(), by); err != nil {
		return err
	}
	wasm, err := exchangeOf(r).read(r, s.Limits.PluginFile, "limits.plugin_file", nil)
	if err != nil {
		return err
	}
	return answer[api.PluginList](w)(s.Service.LoadPlugin(r.Context(), by, wasm, r.URL.Query().Get("sha256")))
}

func (s *server) unloadPlugin(w http.ResponseWriter, r *http.Request, by api.Caller) error {
	return answer[api.PluginList](w)(s.Service.UnloadPlugin(r.Context(), by, r.PathValue("kind"), r.PathValue("name")))
}
