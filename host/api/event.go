package api

import "time"

// An EventType says what happened to a run. Readers skip types they do not know.
type EventType string

// The types of event, with the fields that each sets.
const (
	EventAdmitted     EventType = "admitted"     // Text is the task; By
	EventStarted      EventType = "started"      // Attempt
	EventModelCalled  EventType = "model_called" // the output begins afresh
	EventText         EventType = "text"         // Text is more output
	EventTextVoided   EventType = "text_voided"  // discard the text since the last model_called
	EventModelReplied EventType = "model_replied"
	EventToolCalled   EventType = "tool_called"   // Tool, Effect, Attempt; the first attempt has the arguments in Text
	EventToolReturned EventType = "tool_returned" // Tool, Effect, IsError; Text is the result; Run, if it is a child's
	EventToolLost     EventType = "tool_lost"     // Tool, Effect, Note: an attempt got no result
	EventDelegated    EventType = "delegated"     // Tool, Effect; Run is the child; Text has the arguments
	EventAsked        EventType = "asked"         // Tool; Effect is the question's id, and Text the question
	EventAnswered     EventType = "answered"      // Tool, Effect, Text, By
	EventWaiting      EventType = "waiting"       // Effect, Text and Run are the question that the run shows
	EventFindings     EventType = "findings"      // Findings has those that are new
	EventDrifted      EventType = "drifted"       // Drift
	EventInterrupted  EventType = "interrupted"   // Note is "crash" or "shutdown"
	EventPaused       EventType = "paused"        // Note, By
	EventResumed      EventType = "resumed"       // By
	EventRestored     EventType = "restored"      // Effect stands for what the run did after its backup
	EventUnknown      EventType = "unknown"
	EventResolved     EventType = "resolved" // Tool, Effect, Decision, Note, By
	EventSucceeded    EventType = "succeeded"
	EventFailed       EventType = "failed"    // Error
	EventCancelled    EventType = "cancelled" // Error, By; Note may be "parent-cancel"

	EventRevoked    EventType = "revoked"    // Text is a [Resource]; Note and By, or Run for the parent that it came from
	EventReinstated EventType = "reinstated" // Text is a [Resource]; By

	// Each of the rest has Effect, and may follow a final event.
	EventRemoteCalled      EventType = "remote_called"   // Attempt: a request that may start or change the remote run
	EventRemoteStarted     EventType = "remote_started"  // Text is the remote run's id
	EventRemoteEnded       EventType = "remote_ended"    // Text is a [RemoteState]; Note
	EventDelivering        EventType = "delivering"      // Attempt
	EventDeliveryFailed    EventType = "delivery_failed" // Note
	EventDelivered         EventType = "delivered"
	EventDeliveryAbandoned EventType = "delivery_abandoned" // Note

	// With a [Meter], these and model_called have the key of a [ModelCall] in Effect. The last two may follow a final event.
	EventUsageReserved EventType = "usage_reserved"
	EventUsageSettled  EventType = "usage_settled"
	EventUsageReleased EventType = "usage_released"
)

// An Event is one durable entry of a run's history.
type Event struct {
	// Offset counts from 1, with no gaps.
	Offset int64     `json:"offset"`
	Type   EventType `json:"type"`
	At     time.Time `json:"at"`

	Text    string `json:"text,omitempty"`
	Attempt int    `json:"attempt,omitzero"`
	Tool    string `json:"tool,omitempty"`
	// Effect is the tool call's key.
	Effect   string   `json:"effect,omitempty"`
	IsError  bool     `json:"is_error,omitzero"`
	Decision Decision `json:"decision,omitempty"`
	Note     string   `json:"note,omitempty"`
	// By is the subject who caused the event.
	By string `json:"by,omitempty"`
	// Run is another run that the event is about.
	Run      string    `json:"run,omitempty"`
	Findings *Findings `json:"findings,omitempty"`
	Drift    []string  `json:"drift,omitempty"`
	Error    *Error    `json:"error,omitempty"`
}

// An EventPage is a stretch of a run's events.
type EventPage struct {
	Events []Event `json:"events"`
	// More is set if the run already has later events.
	More bool `json:"more,omitzero"`
}
