# frozen_string_literal: true

# The name under which sgc-ruby-cuda offered SGC::Memory::Buffer.
require_relative "../sgc/cuda"
