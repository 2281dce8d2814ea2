@profile:seal
Feature: A seal outlasts the disk's faults
  No power cut and no disk error brings back an agent whose seal was acknowledged.

  Background:
    Given the model answers task "#slow" with:
      | action | value     |
      | hold   |           |
      | say    | Too late. |

  # Nothing else has been stored, so the seal may need a new file or a new directory.
  @SEAL-12
  Scenario Outline: The very first seal survives a power cut that keeps <kept>
    Given the operator has sealed agent "assistant"
    When the server loses power and keeps <kept>
    And the server is started
    And the client submits task "#greet" to agent "assistant" under key "A"
    Then the reply is 410 "agent_sealed"

    Examples:
      | kept                 |
      | only what was synced |
      | a random part        |
      | a torn write         |

  @SEAL-12
  Scenario: A later seal, and the end of its runs, survive a power cut straight after its reply
    Given the outsider has sealed agent "assistant"
    And the client has started run "A" of task "#slow" on agent "assistant"
    And the model is holding call 1
    And the operator has sealed agent "assistant"
    When the server loses power and keeps only what was synced
    And held calls are released
    And the server is started
    Then no answer has been taken back
    And the outsider sees agent "assistant" as sealed
    And the model has received 1 call
    And run "A" is still cancelled

  @SEAL-12
  Scenario Outline: A seal is whole or absent after a cut in any sync that keeps <kept>
    Given the operator has sealed agent "assistant-2"
    And the client has started run "A" of task "#slow" on agent "assistant"
    And the model is holding call 1
    And the first sync from now on meets a power cut that keeps <kept>
    When the operator seals agent "assistant"
    And the work goes on until the fault strikes
    And the server is started
    Then no answer has been taken back
    When the operator has sealed agent "assistant"
    Then no answer has been taken back
    And the same holds for every later one

    Examples:
      | kept                 |
      | only what was synced |
      | everything           |
      | a random part        |
      | a torn write         |

  @SEAL-13
  Scenario Outline: A second seal is durable though the first one's sync met <fault>
    Given the first sync from now on meets <fault>
    When the operator seals agent "assistant"
    And the work goes on until the fault strikes
    And the server <restarts>
    And the operator has sealed agent "assistant"
    And the server loses power and keeps only what was synced
    And the server is started
    Then the client sees agent "assistant" as sealed
    And the same holds for every later one

    Examples:
      | fault       | restarts                    |
      | a kill      | is started                  |
      | lasting EIO | is killed and started again |

  # "Any sync" takes in a directory's, if the server needs one.
  @SEAL-14
  Scenario Outline: No seal is acknowledged and lost when any <operation> meets <error>
    Given the first <operation> from now on meets <error>
    When the operator seals agent "assistant"
    And the work goes on until the fault strikes
    And the client submits task "#slow" to agent "assistant" under key "A"
    And the operator seals agent "assistant"
    And the server loses power and keeps only what was synced
    And the server is started
    Then no answer has been taken back
    And the same holds for every later one

    Examples:
      | operation | error          |
      | sync      | one EIO        |
      | sync      | lasting ENOSPC |
      | write     | one ENOSPC     |
      | write     | lasting EIO    |

  @SEAL-15
  Scenario Outline: One order explains every answer to a crowd while the server <crashes>
    When 4 clients submit, cancel and seal at random while the server <crashes>, 4 times over
    Then no answer has been taken back

    Examples:
      | crashes                                    |
      | is killed                                  |
      | loses power and keeps only what was synced |
      | loses power and keeps a random part        |
