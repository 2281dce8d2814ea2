Feature: Any provider
  Beside what a scenario says, every step is held to these rules. It never traps.
  Its actions are ones that the host can carry out. Its requests have no credential
  and name no origin. A new instance answers as a warm one does.

  Scenario: A plain task begins
    Given the instructions are "Be brief."
    When the task is "Say hello."
    Then it sends a request or finishes

  Scenario: A task may hold any text
    Given the context is {"note": "a \"quoted\" line\n", "list": [1, null]}
    When the task is "\"}\\ \u0000\r\n\t <é> %s {{x}} 日本語 🦀"
    Then it sends a request or finishes

  Scenario: A long task begins
    When the task is 200 KiB long
    Then it sends a request or finishes

  Scenario: Tools and their results are borne
    Given the tool "lookup" has the schema {"type": "object", "properties": {"city": {"type": "string"}}}
    And the tool "lookup" was called with {"city": "Oslo"}
    And the tool returned "Rain."
    When the task is "What is the weather?"
    And the service always answers 400 with "{}"

  Scenario: Parts of unknown kinds are skipped
    Given the conversation goes on with:
      """
      [{"role": "assistant", "parts": [{"kind": "text", "text": "Look."}, {"kind": "hologram", "opaque": "/wA="}]},
       {"role": "user", "parts": [{"kind": "hologram"}, {"kind": "text", "text": "Go on."}]}]
      """
    When the task is "Say hello."
    Then it sends a request or finishes

  Scenario: Calls that overlap do not mix
    When the task is "The first."
    And the task is "The second."
    And the service always answers 400 with "{}"
    And the task is "The third."
    Then it sends a request or finishes

  Scenario Outline: It gives up on a service that always answers <status>
    Given the response's header "retry-after" is "<retry after>"
    When the task is "Say hello."
    And the service always answers <status> with <body>
    Then it fails, unless it needed no service

    Examples:
      | status | retry after | body                                 |
      | 401    |             | "{\"error\": {\"message\": \"no\"}}" |
      | 429    | 1           | "{\"error\": \"slow down\"}"         |
      | 500    | soon        | "<html>Oops</html>"                  |
      | 503    | -5          | ""                                   |

  Scenario: It gives up on a service that it cannot reach
    When the task is "Say hello."
    And the connection always fails
    Then it fails, unless it needed no service

  Scenario: It does not take a broken response for an answer
    When the task is "Say hello."
    And the service always answers 200 and breaks off after ""
    Then it fails, unless it needed no service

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
      | empty                 | ""                                                                              |
      | not JSON              | "<html>\u0000Welcome</html>"                                                    |
      | JSON of another shape | "[null, {\"error\": 7}]"                                                        |
      | a stream of nonsense  | "data: {}\u000a\u000adata: null\u000a\u000aevent: x\u000adata: {\"a\": [\u000a" |

  Scenario: A cancel may come at any step
    Given the run may be cancelled at any step
    When the task is "Say hello."
    And the service always answers 503 with "{}"

  Scenario: Unknown fields in a step are ignored
    Given the host is newer, and adds fields to every request
    When the task is "Say hello."
    And the service always answers 400 with "{}"
    Then no step has returned an error

  Scenario: An unknown event is borne
    Then it bears the step {"event": {"kind": "from_a_newer_host"}}

  Scenario: Events that lack their data or come out of turn are borne
    Then it bears the step {"event": {"kind": "start"}}
    And it bears the step {"event": {"kind": "start", "turn": {"messages": []}}}
    And it bears the step {"event": {"kind": "start", "turn": {"messages": [{"role": "user", "parts": []}]}}}
    And it bears the step {"event": {"kind": "response"}}
    And it bears the step {"event": {"kind": "frames"}}
    And it bears the step {"event": {"kind": "frames", "frames": [{"data": "/w=="}]}}
    And it bears the step {"event": {"kind": "end"}}
    And it bears the step {"event": {"kind": "timer"}}

  Scenario: State that it did not write is borne
    Then it bears the step {"state": "/w==", "event": {"kind": "end"}}
    And it bears the step {"state": "bm90IG1pbmU=", "event": {"kind": "response", "response": {"status": 200}}}
