# frozen_string_literal: true

require "json"
require "sgc/cuda/simulator"
require_relative "../drivers"

include SGC::CU # rubocop:disable Style/MixinUsage
include Drivers # rubocop:disable Style/MixinUsage

# The error that the block raises, if any.
def error_of
  yield
  nil
rescue StandardError => e
  e
end

def name_of(error) = error && error.class.name.split("::").last

def error_name_of(&) = name_of(error_of(&))
