# frozen_string_literal: true

require "open3"

simulated = { "SGC_CUDA_DRIVER" => "simulated" }

desc "Validate the signatures in sig/, and compare them with the code"
task rbs: %i[compile nvrtc] do
  output, errors, status = Open3.capture3(RbConfig.ruby, Gem.bin_path("rbs", "rbs"), "-I", "sig", "validate")
  # Older versions of rbs name every type as they go, which buries the error.
  abort [*output.lines.grep_v(/\AValidating /), errors].join unless status.success?

  # These specs skip themselves where rbs cannot load. Requiring it here makes that a failure.
  sh simulated, RbConfig.ruby, "-rrbs", "-rrbs/test", "-rrspec/core", "-e", "RSpec::Core::Runner.invoke", "--",
     "--tag", "rbs", "spec/api"
end

desc "Rewrite spec/api/public_api.txt, the list of the public API, from the code"
task api: :compile do
  sh simulated, RbConfig.ruby, "-Ilib", "-r./spec/api/support/public_api", "-e", "PublicApi.write"
end
