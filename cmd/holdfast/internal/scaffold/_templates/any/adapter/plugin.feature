Feature: Asking an agent

  Scenario: The tools on offer
    When the client lists the tools
    Then the tools are ["ask"]

  Scenario: A task and its answer
    When the client calls "ask" with {"task": "Say hello."}
    Then the command has {"kind": "submit", "task": "Say hello."}
    When the run succeeds with "Hello."
    Then the reply is "Hello."
    And the reply is not an error

  Scenario: A run that outlasts the wait
    When the client calls "ask" with {"task": "Think hard."}
    And the run is still going
    Then the reply is "The run run_1 is running."

  Scenario: A run that fails
    When the client calls "ask" with {"task": "Say hello."}
    And the run fails with "the model is down"
    Then the reply is an error
    And the reply contains "the model is down"

  Scenario: A call with no task
    When the client calls "ask" with {}
    Then there is no command
    And the reply is an error
