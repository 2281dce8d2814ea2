Feature: An OpenAI client

  Scenario Outline: Case of a completion whose stream is <stream>
    When the client sends POST "/v1/chat/completions" with:
      """
      {"model": "helper", "stream": <stream>, "messages": [{"role": "user", "content": "Go."}]}
      """
    Then the command has {"kind": "submit", "task": "Go."}
    And any command gets a reply, whatever its outcome

    Examples:
      | stream |
      | false  |
      | true   |
