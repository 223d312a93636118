# frozen_string_literal: true

require_relative "form"
require_relative "comparison"

module Conformance
  # Forms that share a module, and a file of the GPU's answers. The files in table/ define them.
  class Group
    ANSWERS = File.expand_path("../answers/instructions", __dir__)
    HEADER = ".version 8.4\n.target sm_90\n.address_size 64\n"
    # Each form's name, the checksum of its operands and the size of its results, which follow.
    RECORD = "Z*L<L<"

    def self.all = @all ||= []
    def self.define(name, &) = all << new(name, &)

    attr_reader :name

    def initialize(name, &definition)
      @name = name
      @definition = definition
    end

    def forms
      return @forms if @forms

      @forms = []
      instance_eval(&@definition)
      @forms
    end

    def ptx = HEADER + forms.each_with_index.map { |form, index| form.entry("form#{index}") }.join

    def record
      records = each_function.map do |form, function|
        results = form.run(function)
        [form.name, form.checksum, results.bytesize].pack(RECORD) + results
      end
      File.binwrite(path, Zlib.deflate(records.join, Zlib::BEST_COMPRESSION))
    end

    # The GPU's results, by a form's name and checksum.
    def answers
      @answers ||= {}.tap do |found|
        rest = Zlib.inflate(File.binread(path))
        until rest.empty?
          form, checksum, size, rest = rest.unpack("#{RECORD}a*")
          found[[form, checksum]] = rest.slice!(0, size)
        end
      end
    end

    def answer(form)
      answers.fetch([form.name, form.checksum]) { raise KeyError, "#{form.name}: run `rake conformance` on a GPU" }
    end

    # A report on each form that the current driver refuses, or answers differently.
    def differences
      each_function.filter_map do |form, function|
        Comparison.new(form).report(answer(form), form.run(function))
      rescue SGC::CU::CUStandardError => e
        "#{form.name}: #{e.class}: #{e.message}"
      end
    end

    private

    def path = File.join(ANSWERS, "#{name.tr(" ", "_")}.zlib")

    def each_function
      kernels = SGC::CU::CUModule.load_data(ptx)
      forms.each_with_index.map { |form, index| [form, kernels.function("form#{index}")] }
    end

    # What the table is written with.

    def form(ptx, outputs, inputs, **options) = @forms << Form.new(ptx, outputs, inputs, **options)

    # `opcode d, a, b...`, given the kind of each register.
    def op(opcode, result, *operands, **options)
      inputs = %i[a b c e].first(operands.size).zip(operands).to_h
      form("#{opcode} d, #{inputs.keys.join(", ")}", { d: result }, inputs, **options)
    end

    # The same for every spelling of a pattern, where all registers are of the kind that ends the opcode.
    def ops(pattern, arity, **options)
      spellings(pattern).each { |opcode| op(opcode, *[opcode[/\w+\z/]] * (arity + 1), **options) }
    end

    # Expands braces as a shell does: "add{,.sat}.s32" is "add.s32" and "add.sat.s32".
    def spellings(pattern)
      before, choices, after = pattern.partition(/\{[^{}]*\}/)
      return [pattern] if choices.empty?

      choices[1..-2].split(",", -1).flat_map { |choice| spellings(before + choice + after) }
    end

    # Registers of one kind: `registers(:a, 2, "b32")` is a0 and a1.
    def registers(prefix, count, kind) = Array.new(count) { |index| [:"#{prefix}#{index}", kind] }.to_h
    def vector(registers) = "{#{registers.keys.join(", ")}}"
  end
end

Dir["#{__dir__}/table/*.rb"].each { |file| require file }
