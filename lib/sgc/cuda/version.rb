# frozen_string_literal: true

module SGC
  # The version of this gem (not of CUDA).
  VERSION = "1.1.0"
end
