Feature: A provider with the feature lookup
  Beside what a scenario says, every step is held to these rules. It never traps.
  Its actions are ones that the host can carry out. Its requests have no credential
  and name no origin. A new instance answers as a warm one does.

  Scenario Outline: A service that <does> is not identified
    When the host asks who the service is
    And <step>
    Then it fails, unless it needed no service

    Examples:
      | does              | step                                                  |
      | cannot be reached | the connection always fails                           |
      | refuses           | the service always answers 401 with "{\"error\": {}}" |

  Scenario: It bears nonsense for an identity
    When the host asks who the service is
    And the service always answers 200 with "[null, {\"error\": 7}]"

  Scenario: A task may hold any text
    Given the context is {"note": "a \"quoted\" line\n", "list": [1, null]}
    When the task is "\"}\\ \u0000\r\n\t <é> %s {{x}} 日本語 🦀"
    Then it sends a request or finishes

  Scenario Outline: A start that <meets> may have arrived
    When the task is "Say hello."
    And <step>
    Then it leaves the outcome open, unless it needed no service

    Examples:
      | meets               | step                                                   |
      | no response         | the connection always fails                            |
      | a broken response   | the service always answers 200 and breaks off after "" |
      | a gateway's timeout | the service always answers 504 with "<html>Oops"       |

  Scenario: It follows no redirect to another origin
    Given the response's header "location" is "https://elsewhere.invalid/v1"
    When the task is "Say hello."
    And the service always answers 307 with ""
    Then it fails, unless it needed no service

  Scenario Outline: It bears a response that is <what>
    When the task is "Say hello."
    And the service always answers 200 with <body>

    Examples:
      | what                  | body                                                                            |
      | JSON of another shape | "[null, {\"error\": 7}]"                                                        |
      | a stream of nonsense  | "data: {}\u000a\u000adata: null\u000a\u000aevent: x\u000adata: {\"a\": [\u000a" |

  Scenario: With a checkpoint it starts nothing
    Given the remote call is {"key": "key_1", "identity": "service_1", "checkpoint": {"run_id": "a/b ?\"#"}}
    When the host recovers the task "Say hello."
    And the connection always fails
    Then it has only read
    And it leaves the outcome open, unless it needed no service

  Scenario: With no checkpoint the run may still be there
    When the host recovers the task "Say hello."
    And the connection always fails
    Then it leaves the outcome open, unless it needed no service

  Scenario: A cancel that gets no response is not confirmed
    Given the remote call is {"key": "key_1", "identity": "service_1", "checkpoint": {"run_id": "run_1"}}
    When the host cancels the remote run
    And the connection always fails
    Then it leaves the outcome open, unless it needed no service

  Scenario: A cancel is not confirmed by a status alone
    Given the remote call is {"key": "key_1", "identity": "service_1", "checkpoint": {"run_id": "run_1"}}
    When the host cancels the remote run
    And the service always answers 200 with "{}"
    Then it fails, unless it needed no service

  Scenario: Unknown fields in a step are ignored
    Given the host is newer, and adds fields to every request
    When the task is "Say hello."
    And the service always answers 400 with "{}"
    Then no step has returned an error

  Scenario: Events that are unknown, lack their data or come out of turn are borne
    Then it bears the step {"event": {"kind": "from_a_newer_host"}}
    And it bears the step {"event": {"kind": "start"}}
    And it bears the step {"event": {"kind": "start", "remote": {}, "turn": {"messages": []}}}
    And it bears the step {"event": {"kind": "recover", "remote": {"answer": {}}}}
    And it bears the step {"event": {"kind": "cancel"}}
    And it bears the step {"event": {"kind": "response"}}
    And it bears the step {"event": {"kind": "frames", "frames": [{"data": "/w=="}]}}
    And it bears the step {"event": {"kind": "end"}}
    And it bears the step {"event": {"kind": "timer"}}

  Scenario: State that it did not write is borne
    Then it bears the step {"state": "/w==", "event": {"kind": "end"}}
    And it bears the step {"state": "bm90IG1pbmU=", "event": {"kind": "response", "response": {"status": 200}}}
