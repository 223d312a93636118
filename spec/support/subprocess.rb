# frozen_string_literal: true

require "open3"
require "rbconfig"

# For what only a process of its own can show: loading, forks, faults and exit.
module Subprocess
  ROOT = File.expand_path("../..", __dir__)
  Result = Struct.new(:out, :err, :status)

  # Runs Ruby with the gem on the load path, and on the same driver unless `env` says otherwise.
  def ruby(*arguments, env: {}, **options)
    *texts, status = Open3.capture3(env, RbConfig.ruby, "-I#{ROOT}/lib", *arguments, **options)
    Result.new(*texts.map { _1.force_encoding("UTF-8") }, status)
  end

  # Runs a script that starts with the gem loaded and SGC::CU included.
  def script(code, env: {}) = ruby("-rsgc/cuda/simulator", "-e", "include SGC::CU; #{code}", env:)

  # The standard output of a script that must succeed quietly.
  def output_of(code, env: {})
    result = script(code, env:)
    expect([result.err, result.status.exitstatus]).to eq(["", 0])
    result.out
  end
end
