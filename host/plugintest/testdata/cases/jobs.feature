@plugin:jobs
Feature: The steps for lookup

  Scenario: Case of an identity
    When the host asks who the service is
    Then it sends GET "/who"
    When the service answers 200 with "am store-7\n"
    Then it ends with {"kind": "identify", "remote": {"identity": "store-7"}}

  Scenario: Case of a start and a question
    When the task is "Go."
    Then it sends PUT "/keys/key_1"
    When the service answers 200 with "id 7\nsay Well.\nask Which?\n"
    Then the checkpoint has {"run_id": "7"}
    And it ends with {"kind": "ask", "question": {"id": "service_1", "text": "Which?"}}

  Scenario: Case of a recovery
    Given the remote call is {"checkpoint": {"run_id": "7"}}
    When the host recovers the task "Go."
    Then it sends GET "/jobs?id=7"
    When the service answers 200 with "say Done.\nended\n"
    Then the reply is "Done."
    And it has only read

  Scenario: Case of a cancel
    When the host cancels the remote run
    And the service answers 200 with "ended succeeded\n"
    Then it ends with {"finish": {"outcome": "succeeded"}}

  Scenario: Case of a service that is away
    When the task is "Go."
    And the connection fails
    Then it ends with {"kind": "fail", "error": {"code": "unavailable"}}
    And it fails with "no answer"

  Scenario Outline: Case that fails with <reason>
    When the task is "Go."
    And the service answers 200 with "<lines>"
    Then <step>

    Examples:
      | lines          | step                               | reason                     |
      | gone           | the reply is ""                    | the remote run is lost     |
      | gone           | it ends with {"kind": "fail"}      | the last action differs    |
      | id 7           | the checkpoint has {"run_id": "8"} | the checkpoint differs     |
      | id 7\u000aid 8 | it sends nothing                   | names another remote run   |
      | ended          | it has only read                   | does not set reads         |
      | ended          | the run is cancelled               | the host cancels the remote |
