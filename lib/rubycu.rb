# frozen_string_literal: true

# The name that programs written for sgc-ruby-cuda require.
require_relative "sgc/cuda"
