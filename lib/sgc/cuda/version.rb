# frozen_string_literal: true

module SGC
  # The version of this gem (not of CUDA).
  VERSION = "1.0.0"
end
