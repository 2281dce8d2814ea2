@plugin:web
Feature: The steps for http, deliver and render

  Scenario: Case of a direct reply
    When the client sends GET ""
    Then the status is 405
    And the reply's header "allow" is "POST"
    And the structured reply is {"error": 1}
    And the reply is an error

  Scenario: Case of a stream and its delivery
    Given the agent is {"name": "scout"}
    And the client's header "X-Id" is "7"
    When the client sends POST "/a?to=me" with "Go."
    Then the command is {"kind": "submit", "agent": "scout", "key": "7", "task": "Go.", "reply_to": "to=me", "stream": true}
    When the outcome is {"more": true}
    And the run succeeds with "Done."
    Then the reply is "data: 1\n\ndata: 2\n\n"
    And the reply's header "Content-Type" is "text/event-stream"
    When the result is delivered
    Then it sends PUT ""
    And the request's body is ["to=me", "Done."]

  Scenario: Case of a refusal
    When the client sends POST ""
    And the host refuses with "agent_sealed" and "No."
    Then the status is 410

  Scenario: Case of files
    When the host asks it to render [{"name": "a", "agent": {"description": "Helps."}}, {"name": "b"}]
    Then the files are ["a.json", "b.json"]
    And the file "a.json" contains "Helps."

  Scenario Outline: Case that fails with <reason>
    When the client sends POST ""
    And the run is still going
    And the host asks it to deliver {}
    And the host asks it to render [{"name": "a"}]
    Then <step>

    Examples:
      | step                           | reason                 |
      | the status is 201              | the status differs     |
      | the reply's header "a" is "b"  | has no header          |
      | the client lists the tools     | has no tools           |
      | the result is delivered        | command with reply_to  |
      | it sends PUT ""                | want a request         |
      | the files are []               | the files differ       |
      | the file "b" contains ""       | there is no file       |
      | the file "a.json" contains "x" | does not contain       |
