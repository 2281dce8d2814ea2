Feature: An adapter with the feature render
  It may decline with an error. Any files that it gives have paths of their own below the
  root, and are the same each time. One named .json or .toml is in that format.

  Scenario: It renders agents that are described in any text
    When the host asks it to render:
      """
      [{"name": "odd", "server": {"command": ["C:\\Program Files\\holdfast.exe", "mcp", "it's \"odd\""]}, "agent": {
        "name": "odd.one-1", "description": "\"}\\ \u0000\u007f\n---\n''' \u0022\u0022\u0022 <é> 🦀", "capabilities": ["a \"b\""], "exclusions": ["\\"]}}]
      """
    And the host asks it to render:
      """
      [{"name": "odd", "server": {"url": "https://example.com/mcp/odd.one-1"}, "agent": {
        "name": "odd.one-1", "description": "\"}\\ \u0000\u007f\n---\n''' \u0022\u0022\u0022 <é> 🦀", "required_context": ["case \"id\""]}}]
      """

  Scenario: It renders two bindings of one agent
    When the host asks it to render:
      """
      [{"name": "a", "agent": {"name": "a", "writes": true, "needs_confirmation": true}, "server": {"url": "https://example.com/mcp/a", "token_env": "TOKEN"}},
       {"name": "a-old", "agent": {"name": "a", "draining": true}, "server": {"url": "https://example.com/mcp/a?policy=1", "token_env": "TOKEN"}}]
      """

  Scenario: Bindings that lack their data are borne
    When the host asks it to render []
    And the host asks it to render [{"name": "a"}]
