package config

// TLS has the serve command speak HTTPS. Both files are PEM, and may be the same file.
type TLS struct {
	// CertFile holds the server's certificate, and then those that sign it.
	CertFile string `toml:"cert_file"`
	KeyFile  string `toml:"key_file"`
}

func (v *validator) tls(k key, t TLS) {
	switch {
	case t.CertFile == "" && t.KeyFile != "":
		v.add(k.with("cert_file"), "is missing: name the certificate that goes with key_file")
	case t.CertFile != "" && t.KeyFile == "":
		v.add(k.with("key_file"), "is missing: name the private key that goes with cert_file")
	}
}
