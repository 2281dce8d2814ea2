@profile:admission
Feature: A request is admitted once
  Every request that starts work carries a key. However often it is sent, and
  whatever happens in between, one key makes one run.

  Background:
    Given the model answers task "#greet" with:
      | action | value  |
      | say    | Hello. |
    And the model answers task "#slow" with:
      | action | value    |
      | hold   |          |
      | say    | At last. |
    And the model answers task "#doomed" with:
      | action | value |
      | fail   | 400   |

  @ADM-1
  Scenario: A new key admits a run
    When the client submits task "#greet the world" to agent "assistant" under key "A"
    Then the reply admits run "A"
    And the reply has:
      | field | value     |
      | agent | assistant |
    And run "A" becomes succeeded with output "Hello."
    And the last call to the model contains "#greet the world"
    And the model has received 1 call

  @ADM-1
  Scenario: The same task under two keys is two runs
    Given the client has started run "A" of task "#greet" on agent "assistant"
    When the client submits task "#greet" to agent "assistant" under key "B"
    Then the reply admits run "B"
    And the client sees 2 succeeded runs
    And the model has received 2 calls

  @ADM-1
  Scenario: Many keys at once make as many runs
    When the client submits task "#greet" to agent "assistant" under key "key-{n}" 16 times at once
    Then all of the replies are 201
    And the client sees 16 succeeded runs
    And the model has received 16 calls

  @ADM-2
  Scenario: A submission with no key is refused
    When the client sends:
      """
      POST /v1/runs

      {"agent": "assistant", "task": "#greet"}
      """
    Then the reply is 400 "key_required"
    And the client sees 0 runs
    And the model has received 0 calls

  @ADM-2
  Scenario: A key in quotes is the same key
    Given the client has started run "A" of task "#greet" on agent "assistant"
    When the client sends:
      """
      POST /v1/runs
      Idempotency-Key: "A"

      {"agent": "assistant", "task": "#greet"}
      """
    Then the reply replays run "A"

  @ADM-3
  Scenario Outline: A repeat replays a run that has <state>
    Given the client has started run "A" of task "<task>" on agent "assistant"
    And run "A" becomes <state>
    When the client submits task "<task>" to agent "assistant" under key "A"
    Then the reply replays run "A"
    And the reply has:
      | field  | value    |
      | state  | <state>  |
      | output | <output> |
    And the model has received 1 call

    Examples:
      | state     | task    | output |
      | succeeded | #greet  | Hello. |
      | failed    | #doomed |        |

  @ADM-3
  Scenario: A repeat replays a run that is still running
    Given the client has started run "A" of task "#slow" on agent "assistant"
    And the model is holding call 1
    When the client submits task "#slow" to agent "assistant" under key "A"
    Then the reply replays run "A"
    When held calls are released
    Then run "A" becomes succeeded with output "At last."
    And the model has received 1 call

  @ADM-3
  Scenario: A repeat does not revive a cancelled run
    Given the client has started run "A" of task "#slow" on agent "assistant"
    And the model is holding call 1
    And the client has cancelled run "A"
    When the client submits task "#slow" to agent "assistant" under key "A"
    Then the reply replays run "A"
    And the model has received 1 call
    And run "A" is still cancelled

  @ADM-3
  Scenario: Repeats that race make one run
    When the client submits task "#greet" to agent "assistant" under key "A" 16 times at once
    Then the replies admit run "A"
    And run "A" becomes succeeded
    And the client sees 1 run
    And the model has received 1 call

  @ADM-4
  Scenario: Another task under a used key is a conflict that changes nothing
    Given the client has started run "A" of task "#greet" on agent "assistant"
    When the client submits task "#other" to agent "assistant" under key "A"
    Then the reply is 422 "key_conflict"
    And the reply has:
      | field  | value   |
      | run_id | {run A} |
    And run "A" becomes succeeded with output "Hello."
    And the model has received 0 calls for "#other"
    When the client submits task "#greet" to agent "assistant" under key "A"
    Then the reply replays run "A"

  @ADM-4
  Scenario: Of different tasks that race for one key, one wins
    When the client submits task "#greet number {n}" to agent "assistant" under key "A" 16 times at once
    Then 1 of the replies is 201
    And 15 of the replies are 422
    And the client sees 1 succeeded run
    And the model has received 1 call

  @ADM-5
  Scenario Outline: A request is the same in spite of <difference>
    When the client sends:
      """
      POST /v1/runs
      Idempotency-Key: A

      {"agent":"assistant","task":"#greet é","context":{"a":1,"b":[2]}}
      """
    Then the reply admits run "A"
    When the client sends:
      """
      POST /v1/runs
      Idempotency-Key: A

      <body>
      """
    Then the reply replays run "A"

    Examples:
      | difference     | body                                                                                   |
      | member order   | {"context":{"b":[2],"a":1},"task":"#greet é","agent":"assistant"}                      |
      | white space    | { "agent" : "assistant",\n "task" : "#greet é", "context" : { "a" : 1, "b" : [ 2 ] } } |
      | string escapes | {"agent":"assistant","task":"#gr\\u0065et \\u00e9","context":{"\\u0061":1,"b":[2]}}    |

  @ADM-5
  Scenario Outline: Requests differ by <difference>
    When the client sends:
      """
      POST /v1/runs
      Idempotency-Key: A

      {"agent": "assistant", "task": "#greet", "context": {"value": <first>}}
      """
    Then the reply admits run "A"
    When the client sends:
      """
      POST /v1/runs
      Idempotency-Key: A

      {"agent": "assistant", "task": "#greet", "context": {"value": <second>}}
      """
    Then the reply is 422 "key_conflict"

    Examples:
      | difference                          | first                  | second                 |
      | the last digit of a large integer   | 9007199254740992       | 9007199254740993       |
      | the last digit of a long fraction   | 0.10000000000000000001 | 0.10000000000000000002 |
      | the order of a list                 | [1, 2]                 | [2, 1]                 |
      | a number against the same as string | 1                      | "1"                    |

  @ADM-6
  Scenario Outline: A key means nothing <where>
    Given the client has started run "-2A" of task "#greet" on agent "assistant"
    When the <caller> submits task "#greet" to agent "<agent>" under key "<key>"
    Then the reply admits run "B"
    And run "B" becomes succeeded with output "Hello."

    Examples:
      | where                                   | caller    | agent       | key |
      | in another tenant                       | outsider  | assistant   | -2A |
      | to another subject                      | colleague | assistant   | -2A |
      | for another agent                       | client    | assistant-2 | -2A |
      | where agent and key join to spell alike | client    | assistant-2 | A   |
      | in another letter case                  | client    | assistant   | -2a |

  @ADM-6 @ADM-11
  Scenario: A namesake in another tenant shares no key and no run
    Given the client has started run "A" of task "#greet" on agent "assistant"
    And run "A" becomes succeeded
    When the set-up changes so that the client is in the tenant "globex"
    And the server is killed and started again
    And the client sends GET /v1/runs/{run A}
    Then the reply is 404 "run_not_found"
    And the client sees 0 runs
    When the client submits task "#greet" to agent "assistant" under key "A"
    Then the reply admits run "B"

  @ADM-7
  Scenario Outline: A request with <fault> is refused and leaves its key free
    When the client sends:
      """
      POST /v1/runs
      Idempotency-Key: A

      <body>
      """
    Then the reply is <status> "<code>"
    And the client sees 0 runs
    When the client submits task "#greet" to agent "assistant" under key "A"
    Then the reply admits run "A"

    Examples:
      | fault                | body                                                        | status | code            |
      | broken JSON          | {"agent": "assistant", "task": "#other                      | 400    | invalid_request |
      | no task              | {"agent": "assistant"}                                      | 400    | invalid_request |
      | a member given twice | {"agent": "assistant", "task": "#other", "task": "#greet"}  | 400    | invalid_request |
      | an unknown agent     | {"agent": "missing", "task": "#other"}                      | 404    | agent_unknown   |
      | a body of 5 MiB      | {"agent": "assistant", "task": "#other {5120 KiB of text}"} | 413    | too_large       |

  @ADM-8
  Scenario: A key and its conflicts survive a kill
    Given the client has started run "A" of task "#greet" on agent "assistant"
    And run "A" becomes succeeded
    When the server is killed and started again
    And the client submits task "#other" to agent "assistant" under key "A"
    Then the reply is 422 "key_conflict"
    When the client submits task "#greet" to agent "assistant" under key "A"
    Then the reply replays run "A"
    And the model has received 1 call

  @ADM-8
  Scenario: Keys that were acknowledged just before a kill are kept
    When the client submits task "#greet" to agent "assistant" under key "key-{n}" 16 times at once, and the server is killed at the first reply
    And the server is started
    And the client submits task "#greet" to agent "assistant" under key "key-{n}" 16 times at once
    Then all of the replies are 200 or 201
    And the client sees 16 succeeded runs
    And the client sees 16 runs

  @ADM-8
  Scenario Outline: A retry makes one run after a kill when <moment>
    When the client submits task "#slow" to agent "assistant" under key "A", and the server is killed when <moment>
    And held calls are released
    And the server is started
    And the client submits task "#slow" to agent "assistant" under key "A"
    Then the reply <does> run "A"
    And run "A" becomes succeeded with output "At last."
    And the client sees 1 run

    Examples:
      | moment                   | does    |
      | the body is half sent    | admits  |
      | the body is sent         | names   |
      | the model holds its call | replays |

  @ADM-9
  Scenario Outline: A repeat replays when the agent <changed>
    Given the client has started run "A" of task "#greet" on agent "assistant"
    And run "A" becomes succeeded
    When the set-up changes so that agent "assistant" <changed>
    And the server is killed and started again
    And the client submits task "#greet" to agent "assistant" under key "A"
    Then the reply replays run "A"
    And the model has received 1 call

    Examples:
      | changed                |
      | has other instructions |
      | is gone                |

  @ADM-10
  Scenario Outline: The <caller> is not let in
    When the <caller> submits task "#greet" to agent "assistant" under key "A"
    Then the reply is 401 "unauthenticated"
    When the <caller> sends GET /v1/runs
    Then the reply is 401 "unauthenticated"
    And the model has received 0 calls

    Examples:
      | caller           |
      | anonymous caller |
      | stranger         |

  @ADM-11
  Scenario Outline: The <caller> can neither see nor cancel the client's run
    Given the client has started run "A" of task "#slow" on agent "assistant"
    When the <caller> sends GET /v1/runs/{run A}
    Then the reply is 404 "run_not_found"
    When the <caller> cancels run "A"
    Then the reply is 404 "run_not_found"
    And the <caller> sees 0 runs
    And the operator sees 1 run
    When held calls are released
    Then run "A" becomes succeeded

    Examples:
      | caller    |
      | colleague |
      | outsider  |

  @ADM-12
  Scenario: A submission can wait for its result
    When the client sends:
      """
      POST /v1/runs?wait=30s
      Idempotency-Key: A

      {"agent": "assistant", "task": "#greet"}
      """
    Then the reply admits run "A"
    And the reply has:
      | field  | value     |
      | state  | succeeded |
      | output | Hello.    |

  @ADM-12
  Scenario: A wait that runs out leaves the run as it was
    Given the client has started run "A" of task "#slow" on agent "assistant"
    And the model is holding call 1
    When the client sends GET /v1/runs/{run A}?wait=1s
    Then the reply is 200
    And the reply has:
      | field | value   |
      | state | running |
    When held calls are released
    Then run "A" becomes succeeded
    And the model has received 1 call

  @ADM-13 @claim:write-confirmation
  Scenario: An agent that writes starts only when that is confirmed
    When the client sends:
      """
      POST /v1/runs
      Idempotency-Key: A

      {"agent": "clerk", "task": "#greet"}
      """
    Then the reply is 400 "confirmation_required"
    And the model has received 0 calls
    When the client sends:
      """
      POST /v1/runs
      Idempotency-Key: A

      {"agent": "clerk", "task": "#greet", "confirm_writes": true}
      """
    Then the reply admits run "A"
