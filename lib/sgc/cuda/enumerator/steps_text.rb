# frozen_string_literal: true

module SGC
  module Internal
    module Enumeration
      # Writes a plan as the C++ lambda that takes one element through its steps.
      class StepsText
        # A field in C++. One that comes straight from a column has its `element` type until it is used.
        Term = Struct.new(:text, :element)

        # The kernel parameters for its offsets, and its statements so far.
        attr_reader :offsets, :lines

        def initialize(plan, program)
          @program = program
          @offsets = []
          @lines = []
          @columns = []
          @blocks = 0
          plan.chain.each { |step| __send__(:"write_#{step.kind}", @step = step) }
        end

        # The fields as a block would see them.
        def values = @terms.map { |term| value(term) }

        def text(elements)
          kept = elements.empty? ? [] : @terms.zip(elements).map { |term, element| stored(term, element) }
          <<~CUDA
            auto steps = [&](#{["sgc::Element& e", "Index index", *@columns, "auto keep"].join(", ")}) {
            #{[*lines, "keep(row(#{kept.join(", ")}));"].join("\n").gsub(/^/, "  ")}
            };
          CUDA
        end

        def store(value, element)
          what = Fields::FLOATS.include?(element) ? "so large a number" : "%<detail>d"
          site = (@sites ||= {})[element] ||= @program.site(RangeError, "an array of :#{element} cannot hold #{what}")
          "sgc::store<#{Blocks.storage_type(element)}>(e, #{site}, #{value})"
        end

        # For a number that an algorithm holds in its own type, such as a double where a block's Float is narrower.
        def store_wide(number, type, element)
          return store("sgc::Integer(#{number})", element) if type == :integer

          element == :double ? "double(#{number})" : store("sgc::Float(#{number})", element)
        end

        private

        def value(term)
          return term.text unless term.element

          @load_site ||= @program.site(RangeError, "a :uint64 of 2**63 or more does not fit in an Integer of 64 bits")
          "sgc::load(e, #{@load_site}, #{term.text})"
        end

        def stored(term, element) = term.element == element ? term.text : store(value(term), element)

        def column(element)
          name = "stored#{@columns.size}"
          @columns << "#{Blocks.storage_type(element)} #{name}"
          Term.new(name, element)
        end

        def position
          @offsets << "sgc::Integer offset#{@offsets.size}"
          "offset#{@offsets.size - 1} + index"
        end

        # Writes the call of a step's block, and gives the name of its result.
        def call(step)
          number = @blocks
          @blocks += 1
          before = step.parent
          lines << "auto given#{number} = #{Fields.expression(before.type, values)};"
          lines << "if (e.failed()) return;" if @terms.any? { _1.element == :uint64 }
          arguments = ["e", "given#{number}", *(@position if before.kind == :offset)]
          lines << "auto result#{number} = #{@program.functor(number)}(#{arguments.join(", ")});"
          lines << "if (e.failed()) return;"
          "result#{number}"
        end

        def result(step) = Fields.parts(step.detail.result, call(step)).map { |text| Term.new(text) }

        def truth(step)
          type, terms = step.detail ? [step.detail.result, result(step)] : [step.type, @terms]
          type == :boolean ? value(terms.first) : type != :nil
        end

        def write_array(step) = @terms = [column(step.detail)]

        def write_read(step) = @terms = step.columns.map { |element| column(element) }

        def write_range(_) = @terms = [Term.new(position)]

        def write_zip(step) = @terms += [column(step.detail)]
        alias write_zip_more write_zip

        def write_offset(_) = @position = position

        def write_pair(_) = @terms += [Term.new(@position)]

        def write_effect(step) = call(step)

        def write_map(step) = @terms = result(step)

        def write_key(step) = @terms = result(step) + @terms

        def write_select(step) = truth(step).then { lines << "if (!#{_1}) return;" }

        def write_reject(step) = truth(step).then { lines << "if (#{_1}) return;" }
      end
    end
  end
end
