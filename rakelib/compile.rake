# frozen_string_literal: true

require "rake/clean"
require_relative "support/project"

CLEAN.include("target")
CLOBBER.include("pkg", Project.library("*"))

desc "Build the extension for this Ruby"
task :compile do
  library = Project.library
  mkdir_p [Project.target_dir, File.dirname(library)], verbose: false
  extconf = File.join(Project::ROOT, "ext/sgc_cuda/extconf.rb")
  system(Project.cargo_environment, RbConfig.ruby, extconf, chdir: Project.target_dir) or abort

  # Writing over a library crashes every process that has it loaded; a rename leaves them the old file.
  staged = "#{library}.#{Process.pid}"
  cp File.join(Project.target_dir, "sgc_cuda.so"), staged, verbose: false
  File.rename(staged, library)
end
