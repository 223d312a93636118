# frozen_string_literal: true

# A checkout and the precompiled gem hold one library for each Ruby. Otherwise RubyGems or Bundler built one for this
# Ruby and put it on the load path.
bundled = "#{__dir__}/#{RUBY_VERSION[/\A\d+\.\d+/]}/sgc_cuda.so"
built_on_install = "sgc/cuda/sgc_cuda.so"

begin
  require File.exist?(bundled) ? bundled : built_on_install
rescue LoadError => e
  raise unless e.path == built_on_install

  raise LoadError, "sgc-cuda has no native extension for Ruby #{RUBY_VERSION}: #{bundled} is missing. " \
                   "In a checkout, run `rake compile`. Otherwise build the gem for this Ruby with " \
                   "`gem install sgc-cuda --platform ruby`.", cause: nil
end
