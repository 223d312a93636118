# frozen_string_literal: true

require "json"
require "open3"

# Runs Python with NumPy and safetensors: those that bin/setup has installed, or else python3's own.
module Python
  PACKAGES = File.expand_path("../../.tools/formats", __dir__)
  ENVIRONMENT = (File.directory?(PACKAGES) ? { "PYTHONPATH" => PACKAGES } : {}).freeze
  PRELUDE = "import json, numpy as np, safetensors, safetensors.numpy as st\n"

  # What the code prints, as JSON.
  def python(code, chdir:)
    out, err, status = Open3.capture3(ENVIRONMENT, "python3", "-B", "-c", PRELUDE + code, chdir:)
    skip "bin/setup installs NumPy and safetensors" if ENVIRONMENT.empty? && err.include?("ModuleNotFoundError")
    raise "Python failed: #{err}" unless status.success?

    JSON.parse(out.force_encoding("UTF-8")) unless out.empty?
  end
end
