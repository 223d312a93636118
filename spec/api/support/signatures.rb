# frozen_string_literal: true

require "pathname"

# The public API as a folder of RBS files declares it. Names are as in PublicApi.
class Signatures
  FOLDER = File.expand_path("../../../sig", __dir__)

  # Why the specs that need the rbs gem are skipped, or false. `rake rbs` loads the gem first, so it never skips.
  UNAVAILABLE = begin
    require "rbs"
    require "rbs/test"
    false
  rescue LoadError => e
    "the rbs gem cannot load: #{e.message}"
  end

  def self.shipped = @shipped ||= new(FOLDER)

  attr_reader :builder

  def initialize(folder)
    loader = RBS::EnvironmentLoader.new.tap { _1.add(path: Pathname(folder)) }
    @environment = RBS::Environment.from_loader(loader).resolve_type_names
    @builder = RBS::DefinitionBuilder.new(env: @environment)
  end

  # Each class and module by name, with its declarations.
  def modules = ours(@environment.class_decls).transform_values { |entry| entry.decls.map(&:decl) }

  # Each other constant by name, with its type.
  def constants = ours(@environment.constant_decls).transform_values { |entry| entry.decl.type }

  # Each method by name, with its RBS::Definition::Method.
  def definitions
    @definitions ||= @environment.class_decls.keys.select { ours?(_1) }.flat_map do |type|
      own(builder.build_singleton(type), type, ".") + own(builder.build_instance(type), type, "#")
    end.to_h
  end

  private

  def ours?(type) = type.to_s.match?(/\A::SGC\b/)

  def ours(table) = table.select { |type, _| ours?(type) }.transform_keys { |type| type.to_s.delete_prefix("::") }

  # What an interface brings counts as the class's own. The `new` that RBS derives from `initialize` does not.
  def own(definition, type, mark)
    definition.methods.filter_map do |name, method|
      source = method.defs.first
      next if name == :new && source.member&.name != :new
      next unless source.defined_in == type || our_interface?(source.defined_in)

      ["#{type.to_s.delete_prefix("::")}#{mark}#{name}".sub(/#initialize\z/, ".new"), method]
    end
  end

  def our_interface?(type) = type.interface? && ours?(type)
end
