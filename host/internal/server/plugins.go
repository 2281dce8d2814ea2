package server

import (
	"net/http"

	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/internal/service"
)

// managing checks authority first, so that no stranger's upload is read.
func (s *server) managing(do func(*http.Request, service.Loader) ([]api.Plugin, error)) Route {
	return func(w http.ResponseWriter, r *http.Request, by api.Caller) error {
		loader, err := s.Service.Plugins(r.Context(), by)
		if err != nil {
			return err
		}
		plugins, err := do(r, loader)
		return answer[api.PluginList](w)(api.PluginList{Plugins: plugins}, err)
	}
}

func (s *server) listPlugins(*http.Request, service.Loader) ([]api.Plugin, error) {
	return s.Catalog.Current().PluginList(), nil
}

func (s *server) loadPlugin(r *http.Request, loader service.Loader) ([]api.Plugin, error) {
	wasm, err := readBody(r, s.Limits.PluginFile, "limits.plugin_file")
	if err != nil {
		return nil, err
	}
	return loader.Load(r.Context(), wasm, r.URL.Query().Get("sha256"))
}

func (s *server) unloadPlugin(r *http.Request, loader service.Loader) ([]api.Plugin, error) {
	if err := loader.Unload(r.Context(), r.PathValue("kind"), r.PathValue("name")); err != nil {
		return nil, err
	}
	return s.listPlugins(r, loader)
}
