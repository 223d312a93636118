name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    name: Ruby ${{ matrix.ruby }}
    runs-on: ubuntu-24.04
    strategy:
      fail-fast: false
      matrix:
        ruby: ["3.1", "3.2", "3.3", "3.4", "4.0"]
    steps:
      - uses: actions/checkout@v4
      - uses: ruby/setup-ruby@v1
        with:
          ruby-version: ${{ matrix.ruby }}
      - uses: Swatinem/rust-cache@v2
        with:
          key: ruby-${{ matrix.ruby }}
      - run: bin/demo
      - run: bin/test
      - name: Run the specs on M:N threads
        if: matrix.ruby == '4.0'
        run: bin/test spec
        env:
          RUBY_MN_THREADS: "1"

  gems:
    name: Build and install the gems
    # The precompiled gem needs a glibc as new as its builder's, so build on the older image.
    runs-on: ubuntu-22.04
    steps:
      - uses: actions/checkout@v4
      - { id: ruby31, uses: ruby/setup-ruby@v1, with: { ruby-version: "3.1" } }
      - { id: ruby32, uses: ruby/setup-ruby@v1, with: { ruby-version: "3.2" } }
      - { id: ruby33, uses: ruby/setup-ruby@v1, with: { ruby-version: "3.3" } }
      - { id: ruby34, uses: ruby/setup-ruby@v1, with: { ruby-version: "3.4" } }
      - { id: ruby40, uses: ruby/setup-ruby@v1, with: { ruby-version: "4.0" } }
      - run: bin/setup test
      - run: rake install_check:source install_check:native
        env:
          RUBIES: >-
            ${{ steps.ruby31.outputs.ruby-prefix }}/bin/ruby
            ${{ steps.ruby32.outputs.ruby-prefix }}/bin/ruby
            ${{ steps.ruby33.outputs.ruby-prefix }}/bin/ruby
            ${{ steps.ruby34.outputs.ruby-prefix }}/bin/ruby
            ${{ steps.ruby40.outputs.ruby-prefix }}/bin/ruby
      - uses: actions/upload-artifact@v4
        with:
          name: gems
          path: pkg/*.gem
          if-no-files-found: error
