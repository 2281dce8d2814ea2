Feature: Any plugin

  Scenario: It describes itself
    Then its description is well formed

  Scenario: It asks for no credential, in its config or its capabilities
    Then it asks for no credential

  Scenario: An unknown operation is unsupported
    Then it answers an unknown operation with unsupported

  Scenario: Unknown fields and features in describe are ignored
    Given the host is newer, and adds fields to every request
    Then it answers describe

  Scenario: A request that lacks its data is borne
    Then it bears requests that lack their data
