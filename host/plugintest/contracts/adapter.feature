Feature: Any adapter
  Beside what a scenario says, every call is held to these rules. It never traps.
  Decode gives one known command or one reply, and every outcome gets a reply. Tools
  have valid schemas that ask for no credential. A structured reply is a JSON object.
  A new instance answers as a warm one does.

  Scenario: It lists its tools
    When the client lists the tools

  Scenario: It lists its tools for an agent described in any text
    Given the agent is:
      """
      {"name": "odd.one-1", "description": "\"}\\ \u0000\n <é> 🦀", "capabilities": ["a \"b\""], "exclusions": ["\\"],
       "required_context": ["case \"id\""], "needs_confirmation": true}
      """
    When the client lists the tools

  Scenario: A run that succeeds is no error, whatever its text
    When the client calls each tool as its schema asks
    And the run succeeds with "\"}\\ \u0000\r\n\t <é> %s 日本語 🦀"
    Then the reply is not an error

  Scenario: A run that fails gets a reply
    When the client calls each tool as its schema asks
    And the run fails with "The model said \"no\".\n"

  Scenario: A run in any state gets a reply
    When the client calls each tool as its schema asks
    And the run's state is "queued"
    And the run's state is "running"
    And the run's state is "waiting"
    And the run's state is "paused"
    And the run's state is "unknown"
    And the run's state is "cancelled"
    And the run's state is "from_a_newer_host"

  Scenario Outline: The refusal <code> is an error
    When the client calls each tool as its schema asks
    And the host refuses with "<code>" and "It \"cannot\" be done.\n"
    Then the reply is an error

    Examples:
      | code              |
      | agent_sealed      |
      | storage_failed    |
      | from_a_newer_host |

  Scenario: Unknown fields in decode and encode are ignored
    Given the host is newer, and adds fields to every request
    When the client calls each tool as its schema asks
    And the run succeeds with "Hello."
    Then the reply is not an error

  Scenario: Unknown members of _meta are borne
    Given the call's _meta is {"progressToken": 7, "example.com/trace": {"id": [null]}}
    When the client calls each tool as its schema asks

  Scenario: A tool that it does not have gives no command
    When the client calls "no such \"tool\"" with {"task": "Say hello."}
    Then there is no command

  Scenario: Missing and unknown arguments are borne
    When the client calls each tool with {}
    And the client calls each tool with {"from_a_newer_client": {"a": [1]}, "\"": "\\"}

  Scenario Outline: Arguments that are all <what> are borne
    When the client sets every argument of each tool to <value>

    Examples:
      | what          | value                 |
      | null          | null                  |
      | empty strings | ""                    |
      | odd strings   | "\"} \u0000\u000a 🦀" |
      | huge numbers  | -1e300                |
      | arrays        | [[], null]            |
      | objects       | {"a": {}}             |
