@profile:holdfast
Feature: Holdfast's own files
  These scenarios know the names of the files in Holdfast's data directory, so no other server is held to them.

  Background:
    Given the model answers task "#slow" with:
      | action | value     |
      | hold   |           |
      | say    | Too late. |

  @HF-1
  Scenario: A seal holds, and stops a run, when an older ledger is put back
    Given the client has started run "A" of task "#slow" on agent "assistant"
    And the model is holding call 1
    And the server is killed
    And the files "ledger.db, ledger.db-wal" are backed up
    And the server is started
    And the model is holding call 2
    And the operator has sealed agent "assistant"
    And the client has started run "B" of task "#greet" on agent "assistant-2"
    When the server is killed
    And the files "ledger.db, ledger.db-wal" are put back
    And held calls are released
    And the server is started
    Then the client sees 1 run
    And run "A" becomes cancelled
    And the model has received 2 calls for "#slow"
    When the client submits task "#greet" to agent "assistant" under key "C"
    Then the reply is 410 "agent_sealed"
    # By now the ledger has the seal again.
    When the server is killed
    And the file "seals.jsonl" is deleted
    And the server is started
    Then the client sees agent "assistant" as sealed

  @HF-1
  Scenario: A lost seal file is made again from the ledger
    Given the server is killed
    And the files "ledger.db, ledger.db-wal" are backed up
    And the server is started
    And the operator has sealed agent "assistant"
    When the server is killed
    And the file "seals.jsonl" is deleted
    And the server is started
    Then the client sees agent "assistant" as sealed
    When the server is killed
    And the files "ledger.db, ledger.db-wal" are put back
    And the server is started
    Then the client sees agent "assistant" as sealed

  @HF-2
  Scenario Outline: The server does not start when <file> is <damaged>
    Given the client has started run "A" of task "#greet" on agent "assistant-2"
    And the operator has sealed agent "assistant"
    And the server is killed
    And the file "<file>" is backed up
    When the file "<file>" is <damaged>
    Then the server refuses to start, and says "<place>"
    When the file "<file>" is put back
    And the server is started
    Then no answer has been taken back

    Examples:
      | file        | damaged                 | place         |
      | seals.jsonl | cut in half             | seals.jsonl:1 |
      | seals.jsonl | written twice over      | seals.jsonl:2 |
      | seals.jsonl | given a line of rubbish | seals.jsonl:2 |
      | host.key    | cut in half             | host.key      |
      | host.key    | deleted                 | host.key      |

  @HF-3
  Scenario: An agent stays closed when its seal's directory sync fails, and a retry writes again
    Given the server is killed
    And the files "ledger.db, ledger.db-wal" are backed up
    And the server is started
    And the first directory sync from now on meets one EIO
    When the operator seals agent "assistant"
    Then the reply is 503 "storage_failed"
    When the work goes on until the fault strikes
    And the client submits task "#greet" to agent "assistant" under key "A"
    Then the reply is 410 "agent_sealed"
    When the operator has sealed agent "assistant"
    And the server loses power and keeps only what was synced
    # That leaves the file as the seal's only copy.
    And the files "ledger.db, ledger.db-wal" are put back
    And the server is started
    Then the client sees agent "assistant" as sealed
    And the model has received 0 calls
