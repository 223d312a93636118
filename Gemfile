# frozen_string_literal: true

source "https://rubygems.org"

gemspec

gem "irb"
gem "parallel_tests", ">= 4.1"
gem "rake", "~> 13.0"
gem "rbs"
gem "rspec", "~> 3.12"
gem "yard", "~> 0.9"

gem "fiddle" if RUBY_VERSION >= "4.0"

# The versions that bin/setup gets from Debian, so that both give one verdict. They predate Ruby 3.4.
if RUBY_VERSION < "3.4"
  gem "rubocop", "~> 1.39.0"
  gem "rubocop-rspec", "~> 2.16.0"
end
