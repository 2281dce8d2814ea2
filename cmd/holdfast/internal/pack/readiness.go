package pack

// ReadinessFile is where a folder keeps its [Readiness].
const ReadinessFile = "readiness.json"

// Readiness says what was checked for a package, and what was not.
type Readiness struct {
	Format   int      `json:"v"`
	App      string   `json:"app"`
	Endpoint string   `json:"endpoint"`
	Issuers  []string `json:"issuers"`
	Scopes   []string `json:"scopes,omitempty"`
	Actions  []string `json:"actions"`
	// A check that fails leaves no package, so there are only these two lists.
	Passed      []Check `json:"passed"`
	NotExecuted []Check `json:"not_executed"`
}

// A Check is one thing that must be so for the plugin to work.
type Check struct {
	Name   string `json:"name"`
	Detail string `json:"detail"`
}

// Readiness reports on a source that has an app.
func (s Source) Readiness(probed, hasConnectionID bool) Readiness {
	r := Readiness{Format: 1, App: s.App.Name, Endpoint: s.Endpoint, Issuers: s.Issuers, Scopes: s.Scopes, Actions: s.App.Actions}
	r.Passed = []Check{{"metadata", "The app's metadata and the endpoint's address are well formed."}}
	if probed {
		r.Passed = append(r.Passed, Check{"discovery", "The endpoint refused a request with no token, and pointed to metadata that names it."})
	} else {
		r.NotExecuted = []Check{{"discovery", "The server was not contacted."}}
	}
	connection := Check{"connection", "No connection id was given. Register the endpoint in ChatGPT to get one."}
	if hasConnectionID {
		r.Passed = append(r.Passed, Check{"connection_id_form", "The connection id has the form of one."})
		connection.Detail = "Nobody checked that the connection id exists, or leads to this endpoint."
	}
	r.NotExecuted = append(r.NotExecuted,
		Check{"sign_in", "The issuer was not contacted, and no token was obtained or tried."},
		Check{"tool_calls", "No tool was listed or called, and no run was started."},
		connection,
		Check{"chatgpt", "The plugin was not loaded in ChatGPT, nor was the endpoint reached from there. That takes a public HTTPS address."},
	)
	return r
}
