// Package guest is the Go SDK for Holdfast plugins. Implement [Adapter],
// [Provider] or [Ledger], and call [Register] from an init function of a main
// package:
//
//	func init() {
//		guest.Register(guest.Plugin{Name: "shout", Version: "1.0.0", Provider: shout{}})
//	}
//
//	func main() {}
//
// Build it with
//
//	GOOS=wasip1 GOARCH=wasm go build -buildmode=c-shared -o plugin.wasm
//
// The same code runs natively through [Handle], for plain tests and debuggers.
//
// The interfaces here never gain methods. A method's error reaches the host with
// its code if it is an [*abi.Error], and as [abi.Internal] if not.
package guest

import (
	"slices"

	"github.com/holdfast/holdfast/abi"
)

// A Plugin is one implementation and its description. Exactly one of Adapter,
// Provider and Ledger is set.
type Plugin struct {
	Name    string
	Version string
	// ConfigSchema is a JSON Schema that the host holds the operator's config
	// to. If it is empty, the plugin takes no config.
	ConfigSchema string
	// Capabilities are those the plugin needs, besides log.
	Capabilities []abi.Capability
	// Features may have [abi.FeatureHTTP], [abi.FeatureLookup] or [abi.FeaturePostgres]. An adapter that
	// is a [Deliverer] or a [Renderer] gets that feature without listing it.
	Features []abi.Feature

	Adapter  Adapter
	Provider Provider
	Ledger   Ledger
}

// An Adapter translates between a client's protocol and the host's commands.
// It does no I/O, and its two methods may run on different instances.
type Adapter interface {
	// Decode turns a request into one command or a direct reply.
	Decode(*Call, *abi.Decode) (*abi.Decoded, error)
	// Encode turns the command's outcome into the reply.
	Encode(*Call, *abi.Encode) (*abi.ClientReply, error)
}

// A Deliverer is an [Adapter] that sends results to its clients later.
type Deliverer interface {
	Deliver(*Call, *abi.Deliver) (*abi.HTTPRequest, error)
}

// A Renderer is an [Adapter] that writes its client's files.
type Renderer interface {
	Render(*Call, *abi.Render) (*abi.Rendered, error)
}

// A Provider translates between the host and a model service. It does no I/O,
// and keeps nothing between steps but the state that it returns.
type Provider interface {
	Step(*Call, *abi.Step) (*abi.StepResult, error)
}

// A Ledger is an ordered key-value store. All of Holdfast's promises rest on
// this contract.
//
// Its capability decides how it runs:
//
//   - With [abi.CapSQL], as several instances at once, any of which may be
//     replaced. It keeps nothing in memory between calls.
//   - With [abi.CapFiles], as one instance that gets one call at a time, so it
//     may keep an index in memory. If the instance is lost, the first call to
//     its replacement is Open. Open may also come to an instance that has been
//     open before, and must then rebuild all that it keeps from the files.
//   - With neither, as one instance that is never replaced.
type Ledger interface {
	// Open declares the ledger's limits. It returns only when everything that
	// can be read is durable, rewriting whatever a failed sync may have lost.
	// The host calls it at start, and again after any error.
	Open(*Call) (*abi.LedgerInfo, error)

	// Commit applies transactions, strictly serializably and in batch order.
	// That covers checks on absent keys, and on keys that the transaction does
	// not write. It reports [abi.Committed] only for what is durable.
	//
	// The host settles an unknown outcome by sending the same transaction
	// again, and then reading.
	Commit(*Call, *abi.Commit) (*abi.CommitResult, error)

	// Get and Scan are linearizable. Where there are several instances, they
	// should not queue behind a commit.
	Get(*Call, *abi.Get) (*abi.Page, error)
	Scan(*Call, *abi.Scan) (*abi.Page, error)
}

func (p Plugin) kind() abi.Kind {
	switch {
	case p.Adapter != nil:
		return abi.KindAdapter
	case p.Provider != nil:
		return abi.KindProvider
	case p.Ledger != nil:
		return abi.KindLedger
	}
	return ""
}

func (p Plugin) features() []abi.Feature {
	features := slices.Clip(p.Features)
	if _, ok := p.Adapter.(Deliverer); ok {
		features = append(features, abi.FeatureDeliver)
	}
	if _, ok := p.Adapter.(Renderer); ok {
		features = append(features, abi.FeatureRender)
	}
	return features
}
