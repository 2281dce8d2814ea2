Feature: The steps for an adapter

  Scenario: Case of a listing
    When the client lists the tools
    Then the tools are ["run_agent", "resume_run", "recover_runs"]

  Scenario: Case of a run that goes on
    Given the config is {"wait_seconds": 2}
    And the call's _meta is {"holdfast/idempotency-key": "k"}
    When the client calls "run_agent" with {"task": "Go."}
    Then the command is {"kind": "submit", "key": "k", "task": "Go.", "wait_millis": 2000}
    When the run is still going
    Then the structured reply has {"handle": "run_1", "state": "running"}
    When the run fails with "No luck."
    Then the reply contains "No luck. (upstream_failed)"
    And the reply is an error

  Scenario: Case of a list
    When the client calls "recover_runs" with {}
    And the outcome is {"omitted": 3}
    Then the structured reply is {"omitted": 3, "runs": []}

  Scenario: Case of another agent
    Given the agent is {"name": "scout"}
    When the client calls "other" with {}
    Then there is no command
    And the reply contains "agent scout"

  Scenario Outline: Case that fails with <reason>
    When the client calls "run_agent" with {"task": "Go."}
    And the host refuses with "overloaded" and "Later."
    Then <step>

    Examples:
      | step                              | reason                       |
      | the command is {"kind": "submit"} | the command differs          |
      | the command has {"kind": "get"}   | the command differs          |
      | the tools are ["run_agent"]       | the tools differ             |
      | the reply is "Later."             | the reply differs            |
      | the reply contains "Sooner"       | does not contain             |
      | the reply is not an error         | without is_error             |
      | the structured reply is {}        | the structured reply differs |
      | the structured reply has {"a": 1} | the structured reply differs |

  Scenario: Case with no outcome, which fails with has had no outcome
    When the client calls "run_agent" with {"task": "Go."}
    Then the reply is ""

  Scenario: Case with no command, which fails with no command to have an outcome
    When the client calls "run_agent" with {}
    And the run is still going

  Scenario: Case with no call, which fails with the client has sent nothing
    Then there is no command
