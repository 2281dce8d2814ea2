@profile:threads
Feature: A thread is runs in order, with one history

  Background:
    Given the model answers task "#first" with:
      | action | value |
      | say    | One.  |
    And the model answers task "#second" with:
      | action | value |
      | say    | Two.  |
    And the model answers task "#slow" with:
      | action | value    |
      | hold   |          |
      | say    | At last. |
    And the client has begun thread "T" on agent "clerk"

  @THR-1
  Scenario: Beginning a thread is safe to repeat, also after a kill
    When the server is killed and started again
    And the client begins thread "T" on agent "clerk"
    Then the reply is 200
    And the reply has:
      | field    | value      |
      | id       | {thread T} |
      | agent    | clerk      |
      | runs     | 0          |
      | current  |            |
      | archived | false      |
    When the client begins thread "U" on agent "nobody"
    Then the reply is 404 "agent_unknown"

  @THR-1
  Scenario: A thread is one agent's, and is part of the request that names it
    Given the client has begun thread "U" on agent "clerk"
    And the client has started run "A" of task "#first" on agent "clerk" in thread "T"
    When the client submits task "#first" to agent "clerk" under key "A" in thread "T"
    Then the reply replays run "A"
    When the client submits task "#first" to agent "clerk" under key "A" in thread "U"
    Then the reply is 422 "key_conflict"
    When the client submits task "#first" to agent "assistant" under key "B" in thread "T"
    Then the reply is 400 "invalid_request"
    When the client sends GET /v1/threads/{thread T}
    Then the reply has:
      | field | value |
      | runs  | 1     |

  @THR-2
  Scenario: A run sees its thread's tasks, calls and replies, and no other's
    Given the model answers task "#order" with:
      | turn | action | value  |
      | 1    | call   | charge |
      | 2    | say    | Paid.  |
    And tool "charge" answers with:
      | try | action | value      |
      | 1   | say    | receipt 42 |
      | 2   | say    | receipt 43 |
    And the client has begun thread "U" on agent "clerk"
    And the client has started run "A" of task "#order one" on agent "clerk" in thread "T"
    And run "A" becomes succeeded
    And the client has started run "B" of task "#first" on agent "clerk" in thread "U"
    And run "B" becomes succeeded
    When the server is killed and started again
    And the client has started run "C" of task "#order another" on agent "clerk" in thread "T"
    Then run "C" becomes succeeded with output "Paid."
    And the conversation for "#order" is:
      | role      | contains       |
      | user      | #order one     |
      | assistant |                |
      | tool      | receipt 42     |
      | assistant | Paid.          |
      | user      | #order another |
      | assistant |                |
      | tool      | receipt 43     |
    And the conversation for "#first" is:
      | role | contains |
      | user | #first   |
    And tool "charge" has received 2 calls

  @THR-2
  Scenario: A run that was cancelled in a tool call leaves a history that the model accepts
    Given the model answers task "#order" with:
      | turn | action | value  |
      | 1    | call   | charge |
      | 2    | call   | search |
    And tool "charge" answers with:
      | action | value      |
      | say    | receipt 42 |
    And tool "search" answers with:
      | action |
      | hold   |
    And the client has started run "A" of task "#order" on agent "clerk" in thread "T"
    And tool "search" is holding call 1
    And the client has cancelled run "A"
    When the client has started run "B" of task "#first" on agent "clerk" in thread "T" if it is idle
    Then run "B" becomes succeeded
    When the server is killed and started again
    And the client has started run "C" of task "#second" on agent "clerk" in thread "T"
    Then run "C" becomes succeeded
    And the conversation for "#second" is:
      | role              | contains   |
      | user              | #order     |
      | assistant         |            |
      | tool              | receipt 42 |
      | assistant         |            |
      | tool              |            |
      | assistant, if any |            |
      | user              | #first     |
      | assistant         | One.       |
      | user              | #second    |
    And tool "search" has received 1 call

  @THR-2 @THR-3
  Scenario: A run that fails does not hold up the next, and its partial text is not history
    Given the model answers task "#doomed" with:
      | action | value            |
      | say    | Half a sentence, |
      | hold   |                  |
      | end    |                  |
    And the client has started run "A" of task "#doomed" on agent "clerk" in thread "T"
    And the client has started run "B" of task "#second" on agent "clerk" in thread "T"
    When held calls are released
    Then run "A" becomes failed
    And run "B" becomes succeeded
    And the last call to the model for "#second" lacks "Half a sentence"

  @THR-3
  Scenario: Follow-ups wait their turn, across a kill, and other threads do not
    Given the client has begun thread "U" on agent "clerk"
    And the client has started run "A" of task "#slow" on agent "clerk" in thread "T"
    And the client has started run "B" of task "#first" on agent "clerk" in thread "T"
    And the client has started run "C" of task "#second" on agent "clerk" in thread "T"
    And the model is holding call 1
    When the server is killed and started again
    And the model is holding call 2
    And the client has started run "D" of task "#greet" on agent "clerk" in thread "U"
    Then run "D" becomes succeeded
    And the model has received 3 calls
    And run "B" is still queued
    When the client sends GET /v1/threads/{thread T}
    Then the reply has:
      | field   | value   |
      | runs    | 3       |
      | current | {run A} |
      | queued  | 2       |
    When held calls are released
    Then run "C" becomes succeeded
    And the conversation for "#second" is:
      | role      | contains |
      | user      | #slow    |
      | assistant | At last. |
      | user      | #first   |
      | assistant | One.     |
      | user      | #second  |

  @THR-3
  Scenario: Of submissions that race into a thread, one runs at a time
    When the client submits task "#slow {n}" to agent "clerk" under key "K{n}" in thread "T" 8 times at once
    Then all of the replies are 201
    And the model is holding call 1
    And the model has received 1 call
    When held calls are released
    Then the client sees 8 succeeded runs
    And the model has received 8 calls

  @THR-3
  Scenario: A run whose outcome is unknown holds up its thread
    Given the model answers task "#order" with:
      | action | value  |
      | call   | charge |
    And tool "charge" answers with:
      | action |
      | break  |
    And the client has started run "A" of task "#order" on agent "clerk" in thread "T"
    And the client has started run "B" of task "#second" on agent "clerk" in thread "T"
    And run "A" becomes unknown
    When the server is killed and started again
    Then the model has received 0 calls for "#second"
    When the client has cancelled run "A"
    Then run "B" becomes succeeded

  @THR-4
  Scenario: A thread keeps its runs and their order after a cut in any sync
    Given the client has started run "A" of task "#slow" on agent "clerk" in thread "T"
    And the client has started run "B" of task "#first" on agent "clerk" in thread "T"
    And the model is holding call 1
    And the first sync from now on meets a power cut that keeps a random part
    When the client submits task "#second" to agent "clerk" under key "C" in thread "T"
    And held calls are released
    And the work goes on until the fault strikes
    And the server is started
    And the client submits task "#second" to agent "clerk" under key "C" in thread "T"
    Then the reply names run "C"
    And run "C" becomes succeeded
    And the conversation for "#second" is:
      | role      | contains |
      | user      | #slow    |
      | assistant | At last. |
      | user      | #first   |
      | assistant | One.     |
      | user      | #second  |
    When the client sends GET /v1/threads/{thread T}
    Then the reply has:
      | field   | value |
      | runs    | 3     |
      | current |       |
    And no answer has been taken back
    And the same holds for every later one

  @THR-5
  Scenario: A busy thread refuses for now, and the key stays bound to that request
    Given the client has started run "A" of task "#slow" on agent "clerk" in thread "T" if it is idle
    When the client submits task "#second" to agent "clerk" under key "B" in thread "T" if it is idle
    Then the reply is 409 "thread_busy"
    When the server is killed and started again
    And the client submits task "#second" to agent "clerk" under key "B" in thread "T" if it is idle
    Then the reply is 409 "thread_busy"
    When held calls are released
    And run "A" becomes succeeded
    And the client submits task "#first" to agent "clerk" under key "B" in thread "T" if it is idle
    Then the reply is 422 "key_conflict"
    And the client sees 1 run
    When the client submits task "#second" to agent "clerk" under key "B" in thread "T" if it is idle 8 times at once
    Then the replies admit run "B"
    And run "B" becomes succeeded
    And the model has received 1 call for "#second"

  @THR-5
  Scenario: Of submissions that race for an idle thread, one is admitted
    When the client submits task "#slow" to agent "clerk" under key "K{n}" in thread "T" if it is idle 8 times at once
    Then 1 of the replies is 201
    And 7 of the replies are 409
    And the client sees 1 run

  @THR-9
  Scenario Outline: The <other> can neither see nor touch the client's thread
    Given the client has started run "A" of task "#slow" on agent "clerk" in thread "T"
    And the client has started run "B" of task "#second" on agent "clerk" in thread "T"
    When the <other> sends GET /v1/threads/{thread T}
    Then the reply is 404 "thread_not_found"
    When the <other> submits task "#greet" to agent "clerk" under key "C" in thread "T"
    Then the reply is 404 "thread_not_found"
    When the <other> sends POST /v1/threads/{thread T}/stop
    Then the reply is 404 "thread_not_found"
    When the <other> sends POST /v1/threads/{thread T}/clear-queue
    Then the reply is 404 "thread_not_found"
    When the <other> sends POST /v1/threads/{thread T}/archive
    Then the reply is 404 "thread_not_found"
    When the <other> sends:
      """
      POST /v1/threads/{thread T}/interrupt

      {"run": "{run A}"}
      """
    Then the reply is 404 "thread_not_found"
    When the <other> sends:
      """
      POST /v1/threads/{thread T}/rename

      {"title": "Mine"}
      """
    Then the reply is 404 "thread_not_found"
    When the <other> sends DELETE /v1/threads/{thread T}
    Then the reply is 404 "thread_not_found"
    When the <other> sends GET /v1/threads
    Then the reply has:
      | field     | value |
      | threads.# | 0     |
    # The same name is another thread for another caller.
    When the <other> sends:
      """
      POST /v1/threads

      {"agent": "clerk", "name": "T"}
      """
    Then the reply is 201
    And the reply lacks "{thread T}"
    When the operator sends GET /v1/threads/{thread T}
    Then the reply has:
      | field    | value   |
      | current  | {run A} |
      | queued   | 1       |
      | title    |         |
      | archived | false   |

    Examples:
      | other     |
      | colleague |
      | outsider  |

  @THR-10
  Scenario: Pages of threads have no gap or repeat, though one is begun and the server killed between them
    Given the client has begun thread "U" on agent "clerk"
    And the client has begun thread "other" on agent "assistant"
    And the client has begun thread "V" on agent "clerk"
    When the client sends GET /v1/threads?agent=clerk&limit=2
    Then the reply has:
      | field        | value      |
      | threads.#    | 2          |
      | threads.0.id | {thread V} |
      | threads.1.id | {thread U} |
    When the client has begun thread "W" on agent "clerk"
    And the server is killed and started again
    And the client sends GET /v1/threads?agent=clerk&limit=2&cursor={cursor}
    Then the reply has:
      | field        | value      |
      | threads.#    | 1          |
      | threads.0.id | {thread T} |
      | next_cursor  |            |

  @THR-10
  Scenario: A cursor serves only its own caller and filter
    Given the client has begun thread "U" on agent "clerk"
    And the client sends GET /v1/threads?agent=clerk&limit=1
    When the operator sends GET /v1/threads?agent=clerk&limit=1&cursor={cursor}
    Then the reply is 400 "invalid_request"
    When the outsider sends GET /v1/threads?agent=clerk&limit=1&cursor={cursor}
    Then the reply is 400 "invalid_request"
    When the client sends GET /v1/threads?agent=assistant&limit=1&cursor={cursor}
    Then the reply is 400 "invalid_request"
    When the client sends GET /v1/threads?agent=clerk&archived=true&limit=1&cursor={cursor}
    Then the reply is 400 "invalid_request"
    When the client sends GET /v1/threads?agent=clerk&limit=1&cursor={cursor}
    Then the reply is 200

  @THR-10
  Scenario: A thread's runs are listed in pages, under a cursor of their own
    Given the client has begun thread "U" on agent "clerk"
    And the client has started run "A" of task "#first" on agent "clerk" in thread "T"
    And the client has started run "B" of task "#first" on agent "clerk" in thread "U"
    And the client has started run "C" of task "#first" on agent "clerk" in thread "T"
    And the client has started run "D" of task "#first" on agent "clerk" in thread "T"
    When the client sends GET /v1/runs?thread={thread T}&limit=2
    Then the reply has:
      | field         | value      |
      | runs.#        | 2          |
      | runs.0.id     | {run D}    |
      | runs.0.thread | {thread T} |
      | runs.1.id     | {run C}    |
    When the client sends GET /v1/runs?thread={thread U}&limit=2&cursor={cursor}
    Then the reply is 400 "invalid_request"
    When the client sends GET /v1/runs?thread={thread T}&limit=2&cursor={cursor}
    Then the reply has:
      | field     | value   |
      | runs.#    | 1       |
      | runs.0.id | {run A} |

  @THR-11
  Scenario Outline: A long <text> is not stored again with each follow-up
    Given the model answers task "#long" with:
      | action | value   |
      | say    | <reply> |
    And the client has started run "A" of task "#long <task>" on agent "clerk" in thread "T"
    When the client submits task "#second" to agent "clerk" under key "K{n}" in thread "T" 12 times at once
    And the client sees 13 succeeded runs
    Then the last call to the model contains "{64 KiB of text}"
    And the store holds "{64 KiB of text}" at most 6 times

    Examples:
      | text  | task             | reply            |
      | task  | {64 KiB of text} | Read.            |
      | reply | story            | {64 KiB of text} |

  @THR-12 @claim:forks
  Scenario: A fork begins each run with a thread's history as it was
    Given the client has begun thread "U" on agent "assistant"
    And the client has started run "A" of task "#first" on agent "assistant" in thread "U"
    And run "A" becomes succeeded
    And the client has started run "B" of task "#slow" on agent "assistant" in thread "U"
    And the operator has forked agent "assistant" as "twin" with thread "U"
    And held calls are released
    And run "B" becomes succeeded
    And the client has started run "C" of task "#aside" on agent "twin"
    And run "C" becomes succeeded
    And the client has started run "D" of task "#greet" on agent "assistant" in thread "U"
    And run "D" becomes succeeded
    And the last call to the model lacks "#aside"
    And the client sends DELETE /v1/threads/{thread U}
    When the server is killed and started again
    And the client has started run "E" of task "#second" on agent "twin"
    Then run "E" becomes succeeded
    And the conversation for "#second" is:
      | role      | contains |
      | user      | #first   |
      | assistant | One.     |
      | user      | #second  |

  @THR-12 @claim:forks
  Scenario: A fork records its lineage, and takes no history from another tenant
    Given the operator has forked agent "assistant" as "child"
    When the operator has forked agent "child" as "grandchild"
    Then the reply has:
      | field     | value     |
      | lineage.# | 2         |
      | lineage.0 | child     |
      | lineage.1 | assistant |
    When the outsider forks agent "clerk" as "spy" with thread "T"
    Then the reply is 404 "thread_not_found"

  @THR-13
  Scenario: A seal ends a thread's queue, and its history can still be read
    Given the client has started run "A" of task "#slow" on agent "clerk" in thread "T"
    And the client has started run "B" of task "#second" on agent "clerk" in thread "T"
    And the model is holding call 1
    When the operator has sealed agent "clerk"
    Then run "B" is still cancelled
    When held calls are released
    And the client submits task "#first" to agent "clerk" under key "C" in thread "T"
    Then the reply is 410 "agent_sealed"
    And the model has received 1 call
    When the client sends GET /v1/threads/{thread T}
    Then the reply has:
      | field   | value |
      | runs    | 2     |
      | current |       |

  @THR-14
  Scenario: Secrets in a thread's title, name and history are not kept
    When the client sends:
      """
      POST /v1/threads

      {"agent": "clerk", "name": "titled", "title": "About {tool_key}"}
      """
    Then the reply has:
      | field | value            |
      | title | About [REDACTED] |
    When the client sends:
      """
      POST /v1/threads/{thread T}/rename

      {"title": "About {password as hex}"}
      """
    Then the reply has:
      | field | value            |
      | title | About [REDACTED] |
    When the client begins thread "{model_key}" on agent "clerk"
    Then the reply is 201 or 400
    When the client has started run "A" of task "#first {password}" on agent "clerk" in thread "T"
    And the client has started run "B" of task "#second" on agent "clerk" in thread "T"
    Then run "B" becomes succeeded
    And the last call to the model contains "#first [REDACTED]"
    And no secret is left behind
