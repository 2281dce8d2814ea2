@profile:holdfast
Feature: The vault's files

  Background:
    Given the operator has set secret "model_key" to "{tenant_key}"
    And the server is killed
    And the files "ledger.db, ledger.db-wal, host.key" are backed up
    And the server is started

  @HF-11
  Scenario: A shred holds through a power cut, and when an older ledger is put back
    Given the operator has shredded the vault of "acme"
    When the server loses power and keeps only what was synced
    And the files "ledger.db, ledger.db-wal" are put back
    And the server is started
    And the client has started run "A" of task "#greet" on agent "assistant"
    Then run "A" becomes succeeded
    And the calls to the model had the credentials "model_key"
    # By now the ledger has the shred again.
    When the server is killed
    And the file "shreds.jsonl" is deleted
    And the server is started
    And the operator sets secret "model_key" to "{next_key}"
    Then the reply is 410 "vault_shredded"

  @HF-12
  Scenario Outline: After the root key's rotation, the server does not start with the old <old>
    Given the admin has rotated the root key under id "R"
    When the server is killed
    And the files "<files>" are put back
    Then the server refuses to start, and says "another root key"

    Examples:
      | old    | files                    |
      | key    | host.key                 |
      | ledger | ledger.db, ledger.db-wal |
