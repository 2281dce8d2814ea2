Feature: An A2A client

  Scenario Outline: Case of <method>
    Given the client's header "A2A-Version" is "1.0"
    When the client sends POST "/helper" with:
      """
      {"jsonrpc": "2.0", "id": 1, "method": "<method>", "params": <params>}
      """
    Then the command has {"kind": "<kind>"}
    And any command gets a reply, whatever its outcome

    Examples:
      | method               | params                                                                           | kind   |
      | SendStreamingMessage | {"message": {"messageId": "m", "role": "ROLE_USER", "parts": [{"text": "Go."}]}} | submit |
      | GetTask              | {"id": "run_1"}                                                                  | get    |
      | ListTasks            | {}                                                                               | list   |
