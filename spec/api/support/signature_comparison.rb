# frozen_string_literal: true

require_relative "public_api"
require_relative "signatures"

# Finds where signatures and code disagree, without calling the methods.
class SignatureComparison
  # These take a splat and count their arguments themselves, so their signatures are narrower than their code.
  SELF_COUNTING = /(Buffer#\[\]|CUDeviceArray#\[\]=?|CUContext[.#]limit=|CUModule\.new)\z/

  def initialize(signatures)
    @signatures = signatures
  end

  def problems
    constants = PublicApi.constants.merge("SGC" => SGC)
    compare(constants, @signatures.modules.merge(@signatures.constants)) { |*pair| constant_problem(*pair) } +
      compare(PublicApi.parameters, @signatures.definitions) { |*pair| method_problem(*pair) }
  end

  private

  def compare(code, declared)
    (code.keys | declared.keys).filter_map do |name|
      next "#{name} has no signature" unless declared.key?(name)
      next "#{name} has a signature but is not public in the code" unless code.key?(name)

      yield(name, code[name], declared[name])&.then { |problem| "#{name} #{problem}" }
    end
  end

  def constant_problem(name, value, declared)
    actual = PublicApi.definition?(name, value) ? heading(value) : type_of(value)
    stated = declared.is_a?(Array) ? declared_heading(declared) : declared.to_s
    "is `#{actual}`, but its signature says `#{stated}`" if actual != stated
  end

  def type_of(value) = value.is_a?(Module) ? "singleton(::#{value})" : "::#{value.class}"

  def heading(scope)
    kind = scope.is_a?(Class) ? "class < ::#{scope.superclass}" : "module"
    [kind, *PublicApi.mixins(scope).map { "::#{_1}" }].join(", ")
  end

  def declared_heading(declarations)
    mixins = declarations.flat_map(&:members).grep(RBS::AST::Members::Include).map(&:name).reject(&:interface?)
    [declared_kind(declarations), *mixins].join(", ")
  end

  def declared_kind(declarations)
    return "module" if declarations.first.is_a?(RBS::AST::Declarations::Module)

    "class < #{declarations.filter_map(&:super_class).first&.name || "::Object"}"
  end

  def method_problem(name, actual, definition)
    return if name.match?(SELF_COUNTING) && actual.assoc(:rest)
    return "takes a block, but its signature has none" if actual.assoc(:block) && definition.method_types.none?(&:block)

    parameter_problem(actual, definition.method_types.map { |overload| parameters(overload.type) })
  end

  def parameter_problem(actual, overloads)
    return if overloads.any? { same?(_1, actual) } && overloads.all? { within?(_1, actual) }

    stated = overloads.map { "(#{PublicApi.format_parameters(_1)})" }.join(" | ")
    "takes (#{PublicApi.format_parameters(actual)}), but its signature says #{stated}"
  end

  # In the form of Method#parameters.
  def parameters(function)
    [[:req, function.required_positionals], [:opt, function.optional_positionals],
     [:rest, [*function.rest_positionals]], [:req, function.trailing_positionals]]
      .flat_map { |kind, list| list.map { [kind, _1.name] } } +
      { keyreq: function.required_keywords.keys, key: function.optional_keywords.keys,
        keyrest: function.rest_keywords ? [nil] : [] }.flat_map { |kind, names| names.map { [kind, _1] } }
  end

  # One overload must be the code's own list. A native method's parameters have no names to compare.
  def same?(stated, actual)
    keywords(stated) == keywords(actual) && positional(stated).size == positional(actual).size &&
      positional(stated).zip(positional(actual)).all? do |(stated_kind, stated_name), (kind, name)|
        stated_kind == kind && (stated_name == name || !name.to_s.match?(/[a-z]/))
      end
  end

  def positional(list) = list.select { |kind, _| kind in :req | :opt | :rest }

  # The other overloads may be narrower.
  def within?(stated, actual)
    arity(actual).cover?(arity(stated)) && (keywords(stated).keys - keywords(actual).keys).empty? &&
      keywords(actual).all? { |name, kind| kind != :keyreq || keywords(stated)[name] == :keyreq }
  end

  def keywords(list)
    list.select { |kind, _| kind.start_with?("key") }.to_h { |kind, name| [kind == :keyrest ? :** : name, kind] }
  end

  def arity(list)
    kinds = list.map(&:first)
    kinds.count(:req)..(kinds.include?(:rest) ? Float::INFINITY : kinds.count(:req) + kinds.count(:opt))
  end
end
