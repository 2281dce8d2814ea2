package abi

// Render asks an adapter that has [FeatureRender] for the files that give a client these agents.
type Render struct {
	Bindings []Binding `json:"bindings"`
}

// A Binding is an agent, and the MCP server that offers it.
type Binding struct {
	// Name is unique among the bindings: lower-case words joined by hyphens, fit for a file's name.
	Name   string `json:"name"`
	Agent  Agent  `json:"agent"`
	Server Server `json:"server"`
}

// A Server is reached by a Command, on its standard input and output, or else at a URL.
type Server struct {
	Command []string `json:"command,omitempty"`
	// Env names the environment variables that Command reads, for a client that passes on only those it is told of.
	Env []string `json:"env,omitempty"`
	URL string   `json:"url,omitempty"`
	// TokenEnv names the environment variable in which the client finds its token, if it needs one.
	TokenEnv string `json:"token_env,omitempty"`
}

// Rendered is a client's files.
type Rendered struct {
	Files []ClientFile `json:"files,omitempty"`
}

// A ClientFile is one file for a client.
type ClientFile struct {
	// Path is relative, with forward slashes, and stays below its root.
	Path string `json:"path"`
	Text string `json:"text"`
	// Comment, if set, is what begins a comment line in the file, such as "#". The file
	// is then the user's, and Text is a section of it, which is kept between two comments.
	Comment string `json:"comment,omitempty"`
}
