@profile:holdfast
Feature: Holdfast's own choices for agents and threads
  These go beyond the profiles "agents" and "threads", so no other server is held to them.

  @HF-4
  Scenario Outline: The MCP door refuses a live-only tool, given <name>
    When the operator sends:
      """
      POST /mcp/researcher
      Accept: application/json, text/event-stream

      {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "diary", "arguments": <arguments>}}
      """
    Then the reply contains "is live-only"
    And tool "diary" has received 0 calls
    And the operator sees 0 runs

    Examples:
      | name                 | arguments                                       |
      | no caller's name     | {}                                              |
      | another's name       | {"caller": "manager", "agent": "manager"}       |
      | its own agent's name | {"caller": "researcher", "agent": "researcher"} |

  @HF-5
  Scenario: A call of a tool that has gone pauses the run, and is dropped if the tool comes back changed
    Given the model answers task "#order" with:
      | turn | try | action | value                                              |
      | 1    | 1   | hold   |                                                    |
      | 1    | 2   | call   | charge {"note": "the old plan"}                    |
      | 2    |     | call   | charge {"note": "the new plan", "region": "north"} |
    And the client has started run "A" of task "#order" on agent "clerk"
    And the model is holding call 1
    When the set-up changes so that tool "charge" is gone
    And the server is killed and started again
    Then run "A" becomes paused
    When the set-up changes so that tool "charge" needs a region
    And the server is killed and started again
    Then run "A" becomes succeeded
    And tool "charge" has received 1 call
    And the last call to tool "charge" contains "the new plan"
    And the last call to the model contains "tool:charge"

  @HF-6
  Scenario: A submission begins a thread by naming it, and the name stands for its id
    Given the client sends:
      """
      POST /v1/runs
      Idempotency-Key: A

      {"agent": "assistant", "task": "#first", "thread": "T"}
      """
    And the reply admits run "A"
    When the client begins thread "T" on agent "assistant"
    Then the reply is 200
    When the client sends GET /v1/threads/T
    Then the reply has:
      | field | value      |
      | id    | {thread T} |
      | runs  | 1          |

  @HF-6
  Scenario: An interrupt that names no run ends the current one, and its repeat spares the next
    Given the model answers task "#slow" with:
      | action |
      | hold   |
    And the client has begun thread "T" on agent "assistant"
    And the client has started run "A" of task "#slow" on agent "assistant" in thread "T"
    And the client has started run "B" of task "#slow" on agent "assistant" in thread "T"
    When the client sends POST /v1/threads/T/interrupt
    Then run "A" is still cancelled
    When the server is killed and started again
    And the client sends POST /v1/threads/T/interrupt
    Then the reply is 200
    When held calls are released
    Then run "B" becomes succeeded

  @HF-7
  Scenario: A run that waits or is paused holds up its thread, and its children stay out of the history
    Given the model answers task "#lead" with:
      | action | value                                       |
      | call   | delegate {"agent": "buyer", "task": "#buy"} |
    And the model answers task "#buy" with:
      | turn | action | value                              |
      | 1    | call   | ask_user {"question": "How many?"} |
      | 2    | say    | Bought.                            |
    And the client has begun thread "T" on agent "manager"
    And the client has started run "A" of task "#lead" on agent "manager" in thread "T"
    And the client has started run "B" of task "#second" on agent "manager" in thread "T"
    And run "A" asks question "Q"
    And the model has received 0 calls for "#second"
    And the client has paused run "A"
    When the server is killed and started again
    Then the model has received 0 calls for "#second"
    When the client has resumed run "A"
    And the client has answered question "Q" with "A dozen."
    Then run "B" becomes succeeded
    And the conversation for "#second" is:
      | role      | contains |
      | user      | #lead    |
      | assistant |          |
      | tool      | Bought.  |
      | assistant | Done.    |
      | user      | #second  |
