# frozen_string_literal: true

require "etc"
require "fileutils"
require "open3"
require "rbconfig"
require "sgc/cuda"
require "timeout"
require "tmpdir"
require_relative "bugs/bug"
require_relative "instructions/group"
require_relative "random/batch"

module Conformance
  # Asks a GPU for everything in answers/. `rake conformance` runs it.
  #
  # The work is done in processes of its own, because a kernel's fault ends a process's use of the GPU.
  module Recorder
    PARTS = %w[instructions random_kernels sanitizer].freeze
    TOOLS = %w[memcheck racecheck initcheck synccheck].freeze
    # A random kernel whose result depends on how it is optimised has no one right answer. So each runs in both of these
    # ways, and a spec refuses a pair of digests.
    BUILDS = { optimised: [], plain: ["--device-debug"] }.freeze
    REHEARSAL_SECONDS = 20

    # What those processes do. Each prints its answer.
    module Jobs
      module_function

      def select_gpu
        device = SGC::CU::CUDevice.get(0)
        raise "the answers must come from a real sm_90 GPU" if SGC::CU.simulated? || device.arch_version != 900

        device.select
      end

      def instructions = Group.all.each(&:record)

      def compile(folder, number)
        batch = Batch.new(Integer(number))
        BUILDS.each do |build, options|
          program = batch.compile("sm_90", *options)
          rehearse(batch, program.ptx)
          File.binwrite("#{folder}/#{number}.#{build}", program.cubin)
        end
      end

      # Nothing can stop a kernel on a GPU, so one that the compiler has made endless must show on the simulated driver.
      def rehearse(batch, ptx)
        SGC::CU::CUDevice.get(0).select
        kernels = SGC::CU::CUModule.load_data(ptx)
        batch.seeds.each do |seed|
          Timeout.timeout(REHEARSAL_SECONDS, RuntimeError, "seed #{seed} never ends") { batch.result(kernels, seed) }
        rescue SGC::CU::CUStandardError
          # The simulated driver is what the answers judge, so its faults keep no kernel from the GPU.
        end
      end

      # A line for each kernel of those batches, after the kernels that are done and up to one that faults.
      def kernels(folder, done, *numbers)
        SGC::CU::CUContext.set_limit(:STACK_SIZE, 4096)
        batches = numbers.map { |number| Batch.new(Integer(number)) }
        left = batches.flat_map { |batch| [batch].product(batch.seeds) }.drop(Integer(done))
        left.group_by(&:first).each { |batch, pairs| run_builds(folder, batch, pairs.map(&:last)) }
      rescue SGC::CU::CULaunchFailedError, Timeout::Error
        puts Batch::FAULT
      end

      def run_builds(folder, batch, seeds)
        builds = BUILDS.keys.map { |build| SGC::CU::CUModule.load("#{folder}/#{batch.number}.#{build}") }
        seeds.each { |seed| puts Timeout.timeout(2) { builds.map { batch.result(_1, seed) } }.uniq.join("/") }
        builds.each(&:unload)
      end

      def bug(name)
        Bug[name].run(planted: true, options: ["-lineinfo"])
      rescue SGC::CU::Error => e
        puts "raised #{e.class.name[/\w+\z/]}"
      end

      def twins
        Bug.all.each do |bug|
          result = bug.run(planted: false, options: ["-lineinfo"])
          raise "the twin of #{bug.name} gave #{result}" unless result == bug.result
        end
      end
    end

    class << self
      def work(job, *arguments)
        Jobs.select_gpu unless job == "compile"
        Jobs.public_send(job, *arguments)
      end

      def instructions
        FileUtils.mkdir_p(Group::ANSWERS)
        job("instructions")
      end

      def random_kernels
        Dir.mktmpdir do |folder|
          batches = compiled(folder)
          found = results(folder, batches.map(&:number))
          lines = batches.map { |batch| [batch.number, batch.source_digest, *found.shift(Batch::SIZE)].join(" ") }
          File.write(Batch::ANSWERS, "#{lines.join("\n")}\n")
        end
      end

      def sanitizer
        twins = TOOLS.zip(in_parallel(TOOLS) { |tool| findings(tool, "twins") }).to_h
        verdicts = in_parallel(Bug.all) { |bug| [bug.name, { bug: planted(bug), twin: corrected(bug, twins) }] }
        File.write(Bug::VERDICTS, "#{JSON.pretty_generate(verdicts.to_h)}\n")
      end

      private

      # A batch is left out if a kernel never ends, or if ptxas 13.0 crashes on one, as on about one in a thousand.
      def compiled(folder)
        waiting = Queue.new(Batch.all).close
        made = in_parallel(1..Etc.nprocessors) do
          Enumerator.produce { waiting.pop or raise StopIteration }.select { |batch| compiles?(folder, batch) }
        end
        made.flatten.sort_by(&:number)
      end

      def compiles?(folder, batch)
        job("compile", folder, batch.number, under: %w[env SGC_CUDA_DRIVER=simulated])
      rescue RuntimeError => e
        warn "batch #{batch.number} is left out: #{e.message.lines.first(3).join}"
      end

      def results(folder, numbers)
        found = []
        found += job("kernels", folder, found.size, *numbers).split while found.size < numbers.size * Batch::SIZE
        found
      end

      def planted(bug)
        return unless bug.tool

        found = findings(bug.tool, "bug", bug.name)
        { tool: bug.tool, report: found.first&.gsub(/\+?0x\h+/, ""), places: places(bug, found),
          raised: (job("bug", bug.name)[/^raised (\w+)/, 1] unless bug.hazard?) }
      end

      # The twins share a process, so a finding that is at none of their lines counts against all.
      def corrected(bug, twins)
        twins.transform_values do |found|
          next "clean" if found.empty?

          flagged = Bug.all.select { |other| places(other, found).any? }
          flagged.empty? || flagged.include?(bug) ? found.first : "clean"
        end
      end

      def places(bug, found) = found.join(" ").scan(/\b#{Regexp.escape(bug.file)}:\d+/).uniq.sort

      # The lines of compute-sanitizer's reports, without its heading and its summary.
      def findings(tool, *arguments)
        output = job(*arguments,
                     under: %W[compute-sanitizer --tool #{tool} --report-api-errors no --show-backtrace device])
        raise "compute-sanitizer did not finish:\n#{output}" unless output.include?(" SUMMARY: ")

        output.scan(/^=+ +(\S.*)/).flatten.grep_v(/\ACOMPUTE-SANITIZER| SUMMARY: /)
      end

      def job(*arguments, under: [])
        output, errors, status = Open3.capture3(*under, RbConfig.ruby, "-I#{__dir__}/../../lib", "-r#{__FILE__}",
                                                "-e", "Conformance::Recorder.work(*ARGV)", *arguments.map(&:to_s))
        status.success? ? output : raise("#{arguments.join(" ")} failed:\n#{output}#{errors}")
      end

      def in_parallel(items) = items.map { |item| Thread.new { yield item } }.map(&:value)
    end
  end
end
