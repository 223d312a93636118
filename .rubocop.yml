require:
  - rubocop-rspec

inherit_mode:
  merge:
    - Exclude
    - AllowedNames

AllCops:
  TargetRubyVersion: 3.1
  NewCops: enable
  SuggestExtensions: false
  Exclude:
    - ".tools/**/*"
    - "pkg/**/*"
    - "target/**/*"

Layout/LineLength:
  Max: 120

# Each style compiles to other instructions, so these blocks use many.
Style:
  Exclude:
    - spec/blocks/language_spec.rb

Style/StringLiterals:
  EnforcedStyle: double_quotes

Style/StringLiteralsInInterpolation:
  EnforcedStyle: double_quotes

# Bundler requires a gem by its name.
Naming/FileName:
  Exclude:
    - lib/sgc-cuda.rb

# The names that BLAS and launch shapes have everywhere.
Naming/MethodParameterName:
  AllowedNames: [a, b, c, k, m, "n", x, "y", z]

Metrics/AbcSize:
  Max: 20

Metrics/MethodLength:
  Max: 15
  CountAsOne: [array, hash, heredoc]

Metrics/ParameterLists:
  CountKeywordArgs: false

Metrics/BlockLength:
  Exclude:
    - "spec/**/*"

# A spec file covers a topic, and an example follows one scenario to its end.
RSpec/DescribeClass:
  Enabled: false

RSpec/FilePath:
  Enabled: false

RSpec/ExampleLength:
  Max: 40

RSpec/MultipleExpectations:
  Enabled: false

RSpec/MultipleMemoizedHelpers:
  Max: 10
