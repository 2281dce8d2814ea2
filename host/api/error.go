package api

import (
	"errors"
	"fmt"
)

// A Code says why a request was refused or a run did not succeed.
type Code string

// The codes that refuse a request.
const (
	CodeInvalidRequest       Code = "invalid_request"
	CodeKeyRequired          Code = "key_required"
	CodeConfirmationRequired Code = "confirmation_required"
	CodeUnauthenticated      Code = "unauthenticated"
	CodeForbidden            Code = "forbidden"
	CodeAdmissionRefused     Code = "admission_refused"  // by the admission hook, for good
	CodeAdmissionDeferred    Code = "admission_deferred" // for now: by that hook, or for want of a provider or tool
	CodeNotFound             Code = "not_found"          // no such route
	CodeMethodNotAllowed     Code = "method_not_allowed"
	CodeAgentUnknown         Code = "agent_unknown"
	CodeRunNotFound          Code = "run_not_found"
	CodeRunExpired           Code = "run_expired" // it was deleted or has expired, and its key never runs again
	CodeThreadNotFound       Code = "thread_not_found"
	CodeSecretNotFound       Code = "secret_not_found"
	CodeVersionConflict      Code = "version_conflict"
	CodeVaultShredded        Code = "vault_shredded"
	CodeKeysUnavailable      Code = "keys_unavailable" // the root key did not wrap or unwrap
	CodeThreadBusy           Code = "thread_busy"      // the same request may come again
	CodeThreadArchived       Code = "thread_archived"
	CodePluginNotFound       Code = "plugin_not_found"
	CodePluginRejected       Code = "plugin_rejected"
	CodeNotSealable          Code = "not_sealable"
	CodeNameTaken            Code = "name_taken"
	CodeWrongState           Code = "wrong_state"
	CodeBindingDraining      Code = "binding_draining" // the agent's policy has changed since the client was bound to it
	CodeKeyConflict          Code = "key_conflict"
	CodeOverloaded           Code = "overloaded"
	CodeStorageFailed        Code = "storage_failed"     // the outcome is unknown: retry with the same key
	CodeShuttingDown         Code = "shutting_down"      // likewise
	CodeStarting             Code = "starting"           // the host has not opened, and nothing was done
	CodeIssuerUnavailable    Code = "issuer_unavailable" // the token could not be checked, and may be good
)

// The codes that end a run.
const (
	CodeTruncated       Code = "truncated"
	CodeBudgetExhausted Code = "budget_exhausted"
	CodeUsageRefused    Code = "usage_refused" // by the embedder's [Meter]
	CodeCrashLoop       Code = "crash_loop"
	CodeEffectFailed    Code = "effect_failed"
	CodeCancelled       Code = "cancelled"
)

// The codes that do either.
const (
	CodeAgentSealed        Code = "agent_sealed"
	CodeEnvironmentChanged Code = "environment_changed" // a remote is no longer the one that was pinned
	CodeUpstreamFailed     Code = "upstream_failed"
	CodeTooLarge           Code = "too_large"
	CodePluginFailed       Code = "plugin_failed"
	CodeUnsupported        Code = "unsupported"
	CodeRecordDamaged      Code = "record_damaged"
	CodeInternal           Code = "internal"
)

// An Error is a refusal or a run's failure.
type Error struct {
	Code    Code   `json:"code"`
	Message string `json:"message"`
	// RunID names the run that holds the key, for [CodeKeyConflict] and [CodeRunExpired].
	RunID string `json:"run_id,omitempty"`
}

// Errorf returns an error with the given code and a formatted message.
func Errorf(code Code, format string, args ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// Error returns the message and the code.
func (e *Error) Error() string { return fmt.Sprintf("%s (%s)", e.Message, e.Code) }

// CodeOf returns the code of the [*Error] in err's chain, or "" if there is none.
func CodeOf(err error) Code {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Code
	}
	return ""
}
