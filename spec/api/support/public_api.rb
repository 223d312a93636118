# frozen_string_literal: true

require "sgc/cuda/simulator"

# The public API as the loaded code has it. Methods have names like `SGC::CU::CUDevice.get` and `...#name`.
module PublicApi
  LIST = File.expand_path("../public_api.txt", __dir__)
  HEADING = "# The public API, which must stay compatible. `rake api` rewrites this list from the code.\n" \
            "# `_` is a parameter of a native method, and `?` a default value.\n"
  INTERNAL = SGC.const_get(:Internal)
  FORMS = { req: "%s", opt: "%s = ?", rest: "*%s", keyreq: "%s:", key: "%s: ?", keyrest: "**%s" }.freeze

  class << self
    # Every public constant by its full name, with its value.
    def constants(scope = SGC)
      scope.constants(false).sort.each_with_object({}) do |name, found|
        value = found["#{scope}::#{name}"] = scope.const_get(name)
        found.update(constants(value)) if definition?("#{scope}::#{name}", value)
      end
    end

    # False for a value, and for a second name of a class.
    def definition?(name, value) = value.is_a?(Module) && value.name == name

    def modules = [SGC, *constants.select { |name, value| definition?(name, value) }.values]

    # Every public method by name, with its parameters as Method#parameters gives them.
    def parameters
      modules.flat_map { |scope| methods_of(scope).to_a }.to_h do |name, method|
        [name, with_hidden_keywords(name, method.parameters)]
      end
    end

    # Enumerable, for example.
    def mixins(scope) = own_ancestors(scope).grep_v(Class).reject { _1 == scope || internal?(_1) }

    def lines
      [*constants.map { |name, value| constant_line(name, value) },
       *modules.flat_map { |scope| member_lines(scope) },
       *parameters.map { |name, list| "#{name}(#{format_parameters(list)})" }].sort
    end

    def write = File.write(LIST, "#{HEADING}#{lines.join("\n")}\n")

    def recorded = File.readlines(LIST, chomp: true).grep_v(/\A#/)

    def format_parameters(list)
      keywords, positional = without(:block, list).partition { |kind, _| kind.start_with?("key") }
      (positional + keywords.sort_by { |_, name| name.to_s }).map do |kind, name|
        format(FORMS.fetch(kind), name.to_s[/\w+/] || ("_" if kind == :req))
      end.join(", ")
    end

    private

    def without(kind, parameters) = parameters.reject { _1.first == kind }

    def internal?(scope) = scope.name.to_s.start_with?("#{INTERNAL}::")

    def own_ancestors(scope) = scope.is_a?(Class) ? scope.ancestors - scope.superclass.ancestors : scope.ancestors

    # What a private mixin brings counts as the class's own.
    def own_methods(scope)
      owners = own_ancestors(scope).select { _1 == scope || internal?(_1) }
      owners.flat_map { _1.public_instance_methods(false) }.select { scope.public_method_defined?(_1) }
            .to_h { |name| [name, scope.instance_method(name)] }
    end

    def methods_of(scope)
      found = { "#" => own_methods(scope).merge(module_functions(scope)), "." => class_methods(scope) }
      found.flat_map { |mark, methods| methods.map { |name, method| ["#{scope}#{mark}#{name}", method] } }.to_h
    end

    # Ruby gives a Struct class methods that differ between versions.
    def class_methods(scope)
      scope.respond_to?(:members) ? {} : constructor(scope).merge(own_methods(scope.singleton_class))
    end

    def constructor(scope)
      return {} unless scope.respond_to?(:new) && scope.private_method_defined?(:initialize, false)

      { new: scope.instance_method(:initialize) }
    end

    # Whoever includes the module gets these.
    def module_functions(scope)
      return {} if scope.is_a?(Class)

      (scope.private_instance_methods(false) & scope.singleton_methods(false)).to_h { [_1, scope.instance_method(_1)] }
    end

    # These methods pass their keywords on, or read them in native code.
    def with_hidden_keywords(name, list)
      compile = INTERNAL::CompileRequest.method(:fields).parameters if name.include?(".compile")
      case name.delete_prefix("SGC::CU::")
      when "CUProgram.compile" then [*without(:keyrest, list), *compile]
      when /\ACUModule\.compile/ then [*without(:keyrest, list), %i[key arch], *compile]
      when "CUFunction#call" then [*list, *launch_keywords]
      when "CUFunction#bind" then launch_keywords
      else list
      end
    end

    # The extension lists them when it is given another.
    def launch_keywords
      @launch_keywords ||= SGC::CU::CUDevice.get(0).primary_context.with do
        ptx = ".version 8.0\n.target sm_50\n.address_size 64\n.entry k() { ret; }"
        SGC::CU::CUModule.load_data(ptx).function("k").call(other: 1)
      rescue ArgumentError => e
        e.message[/valid ones are (.*)/, 1].split.map { [:key, _1.chomp(":").to_sym] }
      end
    end

    def constant_line(name, value)
      return "#{name} = #{value}" if value.is_a?(Module) && !definition?(name, value)
      return "#{name} (#{value.class})" unless value.is_a?(Module)

      value.is_a?(Class) ? "#{name} < #{value.superclass}" : "#{name} (module)"
    end

    def member_lines(scope)
      members = scope.is_a?(INTERNAL::Enum) ? INTERNAL::Enum.table(scope) : {}
      members.map { |name, code| "#{scope}[:#{name}] = #{code}" } + mixins(scope).map { "#{scope} includes #{_1}" }
    end
  end
end
