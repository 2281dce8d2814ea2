// Package subject holds what the contracts of all kinds share: the plugin under
// test, the steps about its description, and the comparison of a warm instance
// with new ones.
package subject

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/host/config"
	"github.com/holdfast/holdfast/host/internal/name"
	"github.com/holdfast/holdfast/host/internal/postgres"
	"github.com/holdfast/holdfast/host/internal/sandbox"
	"github.com/holdfast/holdfast/host/internal/schema"
	"github.com/holdfast/holdfast/host/plugintest/internal/script"
)

// A Subject is the plugin under test. Each scenario has its own copy.
type Subject struct {
	Ctx      context.Context // of the whole test, since steps take none
	Module   *sandbox.Module
	Info     abi.PluginInfo
	Config   string
	Limits   config.Limits
	Database *postgres.Target // for a ledger on PostgreSQL
	Newer    *NewerHost       // shared, since it belongs to the sandbox
}

// Has reports whether the plugin declares a feature.
func (s *Subject) Has(feature abi.Feature) bool { return slices.Contains(s.Info.Features, feature) }

// Need returns an error unless the plugin declares a feature that a step is about.
func (s *Subject) Need(feature abi.Feature) error {
	if !s.Has(feature) {
		return fmt.Errorf("this step is for a plugin with the feature %q, which its description lacks", feature)
	}
	return nil
}

// Steps returns the steps that hold for every kind.
func (s *Subject) Steps() []script.Step {
	return []script.Step{
		{Form: "the config is JSON", Do: s.setConfig},
		{Form: "the host is newer, and adds fields to every request", Do: func() error { s.Newer.On.Store(true); return nil }},
		{Form: "it answers describe", Do: s.checkDescribe},
		{Form: "its description is well formed", Do: s.checkDescription},
		{Form: "it asks for no credential", Do: s.checkNoCredential},
		{Form: "it answers an unknown operation with unsupported", Do: s.checkUnknownOp},
		{Form: "it bears requests that lack their data", Do: s.checkEmptyRequests},
	}
}

func (s *Subject) setConfig(config script.JSON) error {
	s.Config = string(config)
	_, err := s.Bind()
	return err
}

// Bind returns the plugin with instances of its own. A ledger gets no storage.
func (s *Subject) Bind() (*sandbox.Plugin, error) {
	binding := sandbox.Binding{Kind: s.Info.Kind, Name: s.Info.Name, Config: s.Config}
	for _, c := range s.Info.Capabilities {
		if c == abi.CapSQL || c == abi.CapFiles {
			binding.Grant = &sandbox.Grant{Capability: c, Begin: func(context.Context) sandbox.Session { return noStorage{} }}
		}
	}
	plugin, err := s.Module.Bind(binding)
	if err != nil {
		return nil, errors.New(err.Error()) // the host's refusal must not pass for an error that the plugin returned
	}
	return plugin, nil
}

type noStorage struct{}

func (noStorage) Handle(*abi.HostRequest) *abi.HostReply {
	return &abi.HostReply{Error: abi.Errorf(abi.Unavailable, "the ledger is not open")}
}

func (noStorage) End() {}

// Returned gives the error that a plugin put in its reply, if err is one. Any
// other error of a call is a trap, a limit or a malformed reply.
func Returned(err error) *abi.Error {
	returned, _ := errors.AsType[*abi.Error](err)
	return returned
}

// Borne returns nil if a call ended in a well-formed reply, be that an error.
func Borne(err error) error {
	if err == nil || Returned(err) != nil {
		return nil
	}
	return fmt.Errorf("%w\nwhatever the input, a plugin must answer with a result or an error", err)
}

func (s *Subject) checkDescription() error {
	if err := name.Check("plugin", s.Info.Name); err != nil {
		return err
	}
	if s.Info.Version == "" {
		return errors.New(`it has no version: give it one, such as "1.0.0"`)
	}
	if s.Info.ConfigSchema != "" {
		if _, err := schema.Compile(s.Info.ConfigSchema); err != nil {
			return fmt.Errorf("its config schema is broken: %w", err)
		}
	}
	return nil
}

func (s *Subject) checkDescribe() error {
	plugin, err := s.Bind()
	if err != nil {
		return err
	}
	_, err = plugin.Call(s.Ctx, "", &abi.Request{Op: abi.OpDescribe, Describe: &abi.Describe{ABI: abi.Version, Features: []abi.Feature{newField}}})
	return err
}

func (s *Subject) checkUnknownOp() error {
	plugin, err := s.Bind()
	if err != nil {
		return err
	}
	_, err = plugin.Call(s.Ctx, "", &abi.Request{Op: newField})
	if returned := Returned(err); returned == nil || returned.Code != abi.Unsupported {
		return fmt.Errorf("%w\nan unknown operation must get an error with the code %q, so that a newer host can do without it", err, abi.Unsupported)
	}
	return nil
}

func (s *Subject) checkEmptyRequests() error {
	plugin, err := s.Bind()
	if err != nil {
		return err
	}
	requests := map[abi.Kind][]*abi.Request{
		abi.KindProvider: {{Op: abi.OpStep}, {Op: abi.OpStep, Step: &abi.Step{}}},
		abi.KindAdapter:  {{Op: abi.OpDecode}, {Op: abi.OpEncode}, {Op: abi.OpDecode, Decode: &abi.Decode{}}, {Op: abi.OpEncode, Encode: &abi.Encode{}}, {Op: abi.OpDeliver}, {Op: abi.OpRender}},
		abi.KindLedger:   {{Op: abi.OpCommit}, {Op: abi.OpGet}, {Op: abi.OpScan}},
	}
	for _, req := range requests[s.Info.Kind] {
		if _, err := plugin.Call(s.Ctx, "", req); Borne(err) != nil {
			return Borne(err)
		}
	}
	return nil
}
