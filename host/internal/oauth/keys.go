package oauth

import (
	"context"
	"crypto"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/go-jose/go-jose/v4"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/internal/egress"
	"github.com/holdfast/holdfast/internal/netaddr"
)

const (
	// Keys are read again after freshFor, so that one which the issuer has dropped stops
	// working. While the issuer is down they serve for usableFor.
	freshFor  = 5 * time.Minute
	usableFor = 24 * time.Hour
	// fetchPause is the least time between readings. Anyone can send a token with a new key id.
	fetchPause   = 10 * time.Second
	fetchTimeout = 10 * time.Second
	maxDocument  = 1 << 20
)

// A keyring is an issuer's public keys, read when a token first needs them. The
// library's own reads again for every bad signature, and never drops a key.
type keyring struct {
	issuer string
	client *egress.Client
	log    *slog.Logger
	now    func() time.Time

	mu            sync.Mutex
	keys          []jose.JSONWebKey
	read, lastTry time.Time
	failed        bool          // the last try did
	reading       chan struct{} // nil, or closed when the try under way ends
}

// find returns the keys that may have made a signature. With none and no error, the issuer has no such key.
func (k *keyring) find(ctx context.Context, header jose.Header) ([]crypto.PublicKey, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	found := k.matching(header)
	if len(found) > 0 && k.now().Sub(k.read) < freshFor {
		return found, nil
	}
	if k.reading == nil && k.now().Sub(k.lastTry) >= fetchPause {
		k.reading = make(chan struct{})
		go k.refresh(context.WithoutCancel(ctx))
	}
	// A known key does not wait for an issuer that has failed already.
	if reading := k.reading; reading != nil && (len(found) == 0 || !k.failed) {
		k.mu.Unlock()
		select {
		case <-reading:
		case <-ctx.Done():
		}
		k.mu.Lock()
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		found = k.matching(header)
	}
	if len(found) == 0 && k.failed {
		// Anyone may ask, so the cause stays in the log.
		return nil, api.Errorf(api.CodeIssuerUnavailable, "the token cannot be checked, since its issuer's keys cannot be read now; send it again later")
	}
	return found, nil
}

func (k *keyring) matching(header jose.Header) (found []crypto.PublicKey) {
	if k.now().Sub(k.read) >= usableFor {
		return nil
	}
	for _, key := range k.keys {
		if (header.KeyID == "" || header.KeyID == key.KeyID) && (key.Algorithm == "" || key.Algorithm == header.Algorithm) {
			found = append(found, key.Key)
		}
	}
	return found
}

func (k *keyring) refresh(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	keys, err := k.fetch(ctx)
	if err != nil {
		k.log.Warn("the issuer's keys cannot be read", "issuer", k.issuer, "error", err)
	}

	k.mu.Lock()
	defer k.mu.Unlock()
	if k.lastTry, k.failed = k.now(), err != nil; err == nil {
		k.keys, k.read = keys, k.lastTry
	}
	close(k.reading)
	k.reading = nil
}

func (k *keyring) fetch(ctx context.Context) (keys []jose.JSONWebKey, err error) {
	var discovery struct {
		Issuer  string `json:"issuer"`
		KeysURL string `json:"jwks_uri"`
	}
	if err := k.get(ctx, strings.TrimSuffix(k.issuer, "/")+"/.well-known/openid-configuration", &discovery); err != nil {
		return nil, fmt.Errorf("its discovery document: %w", err)
	}
	if discovery.Issuer != k.issuer {
		return nil, fmt.Errorf("it calls itself %.200q; oauth.issuer must be exactly that", discovery.Issuer)
	}
	if u, err := url.Parse(discovery.KeysURL); err != nil || u.Scheme != "https" && (!strings.HasPrefix(k.issuer, "http:") || !netaddr.IsLoopback(u.Hostname())) {
		return nil, errors.New("its jwks_uri is not an https URL")
	}
	var set struct {
		Keys []json.RawMessage `json:"keys"`
	}
	if err := k.get(ctx, discovery.KeysURL, &set); err != nil {
		return nil, fmt.Errorf("its jwks_uri: %w", err)
	}
	if set.Keys == nil {
		return nil, errors.New("its jwks_uri has no list of keys")
	}
	// A key of an unknown kind must not spoil the others.
	for _, text := range set.Keys {
		var key jose.JSONWebKey
		if key.UnmarshalJSON(text) == nil && key.IsPublic() && (key.Use == "" || key.Use == "sig") {
			keys = append(keys, key)
		}
	}
	return keys, nil
}

func (k *keyring) get(ctx context.Context, address string, document any) error {
	endpoint, err := k.client.Endpoint(address, "", "", 0)
	if err != nil {
		return err
	}
	req, err := endpoint.Prepare(&abi.HTTPRequest{Method: http.MethodGet, Headers: []abi.Header{{Name: "Accept", Value: "application/json"}}})
	if err != nil {
		return err
	}
	resp, err := req.Send(ctx, maxDocument)
	if err != nil {
		return err
	}
	defer resp.Close()
	if resp.Head.Status != http.StatusOK {
		return fmt.Errorf("the status is %d", resp.Head.Status)
	}
	var body []byte
	for {
		batch, err := resp.Next()
		for _, frame := range batch.Frames {
			body = append(body, frame.Data...)
		}
		if errors.Is(err, io.EOF) {
			return json.Unmarshal(body, document)
		} else if err != nil {
			return err
		}
	}
}
