# frozen_string_literal: true

require_relative "signatures"

# Makes calls under RBS's run-time type checker, and notes which methods were called.
class TypedCalls
  # Passes every call on to its block.
  class Proxy < BasicObject
    undef_method :==

    def initialize(&handler)
      @handler = handler
    end

    def method_missing(name, *arguments, **keywords, &block) = @handler.call(name, arguments, keywords, block)

    def respond_to_missing?(*) = true
  end

  attr_reader :problems

  def initialize(signatures)
    @signatures = signatures
    @called = []
    @problems = []
  end

  # Stands in for the object. The results of its methods are the real ones.
  def proxy(receiver) = Proxy.new { |*call| perform(receiver, *call) }

  # The methods that these classes or interfaces declare and that nothing has called.
  def uncalled(*types)
    declared = @signatures.definitions.keys.select { |name| types.include?(source(name).first) }
    raise ArgumentError, "nothing is declared in #{types}" if declared.empty?

    declared.reject { |name| @called.include?(source(name)) }
  end

  private

  # One call covers a module function, and an interface's method in every class.
  def source(name)
    definition = @signatures.definitions.fetch(name).defs.first
    [definition.defined_in.name.to_s, definition.member.location.to_s]
  end

  def perform(receiver, name, arguments, keywords, block)
    yields = []
    spy = block && proc { |*values| block.call(*values).tap { |value| yields << outcome(values, value) } }
    result = receiver.public_send(name, *arguments, **keywords, &spy)
    call = outcome(keywords.empty? ? arguments : [*arguments, keywords], result)
    check(receiver, name, RBS::Test::CallTrace.new(method_name: name, method_call: call, block_calls: yields,
                                                   block_given: !block.nil?))
    result
  end

  def outcome(arguments, value) = RBS::Test::ArgumentsReturn.return(arguments:, value:)

  def check(receiver, method, trace)
    owner, mark, self_class = receiver.is_a?(Module) ? [receiver, ".", receiver.singleton_class] : [receiver.class, "#"]
    name = "#{owner}#{mark}#{method}"
    @called << source(name)
    checker = RBS::Test::TypeCheck.new(self_class: self_class || owner, instance_class: owner, sample_size: nil,
                                       builder: @signatures.builder, unchecked_classes: [])
    return if checker.overloaded_call(@signatures.definitions[name], method, trace, errors: []).empty?

    @problems << "#{name} was given #{trace.method_call.arguments} and returned " \
                 "#{trace.method_call.return_value.inspect}, which its signature does not allow"
  end
end
