# frozen_string_literal: true

module RandomBlocks
  # Writes the text of one block, with its helpers and the values that it captures.
  class Generator
    HOLE = /<([A-Z]+(?: \w+)*)>/
    RESULTS = "[i, j, x, y, m, ok, n, z]"
    VARIABLES = "m = 0; ok = i > j; n = nil; z = Complex(x, y)"

    # `jumps` are the ways out that may stand here, `leaves` the further values, and `calls` the further forms.
    Scope = Struct.new(:jumps, :leaves, :calls) do
      def with(jumps: self.jumps, leaves: {}, calls: {})
        Scope.new(jumps, self.leaves.merge(leaves) { |_, old, new| old + new }, self.calls.merge(calls))
      end
    end

    def initialize(seed)
      @random = Random.new(seed)
      @names = 0
    end

    def text
      opening, leaving = pick([["->(i, j, x, y, row) do", "return"], ["proc do |i, j, x, y, row|", "next"]])
      scope = Scope.new({}, {}, {})
      helpers, scope = helpers(scope)
      scope = scope.with(jumps: { leaving => "#{leaving} [*#{RESULTS}, 0.0]" }, leaves: Leaves::CAPTURED)
      statements = Array.new(@random.rand(2..3)) { expand("DO", @random.rand(1..6), scope) }
      last = "[*#{RESULTS}, #{expand("NEAR", @random.rand(8).zero? ? 1 : 0, scope)}]"
      [*captured, *helpers, opening, *[VARIABLES, *statements, last].map { "  #{_1}" }, "end"].join("\n")
    end

    private

    def pick(choices) = choices.sample(random: @random)

    def captured
      integer, float = [Inputs::INTEGERS, Inputs::FLOATS].map { |all| -> { pick(all.first(12)) } }
      ["LIMIT, @offset, count = #{Array.new(3) { integer.call }.join(", ")}",
       "@weight, scale, flag, span = #{float.call}, #{float.call}, #{pick([true, false])}, (1..#{@random.rand(4)})"]
    end

    # At most one method and one lambda, which the block is then likely to call.
    def helpers(scope)
      lines = []
      if @random.rand(4).zero?
        type = pick(%w[INT FLOAT NUM])
        lines << "def helper(row, i, x, j = i ^ 1, y: x / 2); #{routine(type, scope)} end"
        scope = calling(scope, type, ["helper(row, <INT>, <FLOAT>)", "helper(row, j, y, <INT>, y: <FLOAT>)"])
      end
      if @random.rand(5).zero?
        lines << "test = ->(row, i, j, x, y) { #{routine("BOOL", scope.with(leaves: Leaves::CAPTURED))} }"
        scope = calling(scope, "BOOL", ["test.call(row, <INT>, i, <FLOAT>, x)", "test[row, j, <INT>, y, x]"])
      end
      [lines, scope]
    end

    def routine(type, scope)
      "#{VARIABLES}; #{fill("<DO>; <#{type}>", 4, scope.with(jumps: { "return" => "return <#{type}>" }))}"
    end

    def calling(scope, type, forms)
      statement = "#{{ "INT" => "j", "FLOAT" => "y", "NUM" => "m", "BOOL" => "ok" }.fetch(type)} = "
      scope.with(calls: { type => forms * 4, "DO" => forms.map { statement + _1 } * 8 })
    end

    # The size is how many forms may still be nested here.
    def expand(type, size, scope)
      form = size.zero? ? pick(Leaves::BY_TYPE.fetch(type) + scope.leaves.fetch(type, [])) : form_for(type, scope)
      text = fill(form.gsub("SAME", type), size - 1, scope)
      type == "DO" ? "‹#{text}›" : text
    end

    def form_for(type, scope)
      if type == "DO" && scope.jumps.any? && @random.rand(4).zero?
        return pick(["(%s) if <BOOL>", "(%s) unless <BOOL>", "if <BOOL> then <DO>; %s end"]) % pick(scope.jumps.values)
      end

      pick(Grammar::FORMS.fetch(type) + scope.calls.fetch(type, []))
    end

    def fill(form, size, scope)
      form = form.gsub("#", (@names += 1).to_s) if form.include?("#")
      sizes = Array.new(form.scan(HOLE).size, 0)
      size.times { sizes[@random.rand(sizes.size)] += 1 } if sizes.any?
      form.gsub(HOLE) { hole(Regexp.last_match(1).split, sizes.shift, scope, form) }
    end

    def hole(words, size, scope, form)
      outer = scope.jumps.slice("return")
      case words
      in ["TEST", type] then expand(type, size, scope.with(jumps: outer))
      in ["LAMBDA", type] then body(type, size, scope, form, "return" => "return <#{type}>", "next" => "next <#{type}>")
      in ["BODY", *] then body_of_loop(words.drop(1), size, scope, form, outer)
      in [type] then expand(type, size, scope)
      end
    end

    def body_of_loop(words, size, scope, form, jumps)
      type = words.first unless words.first == "break"
      broken = words.last if words.include?("break")
      body(type, size, scope, form,
           jumps.merge("next" => "next#{" <#{type}>" if type}", "break" => "break#{" <#{broken}>" if broken}"))
    end

    def body(type, size, scope, form, jumps)
      inner = scope.with(jumps:, leaves: { "INT" => form.scan(/\bk\d+/) * 6, "FLOAT" => form.scan(/\bf\d+/) * 6 })
      fill(type ? "<DO>; <#{type}>" : "<DO>; <DO>", size + @random.rand(2), inner)
    end
  end
end
