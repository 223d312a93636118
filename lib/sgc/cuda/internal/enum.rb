# frozen_string_literal: true

module SGC
  module Internal
    # The class methods of an enum. The class calls `members` with its symbols; of several for one number, the first
    # is the one that results use.
    module Enum
      # The number for one symbol or integer. An unknown integer passes, since a newer driver may know it.
      def self.code(enum, member)
        case member
        when Symbol then enum[member] || refuse(enum, "unknown #{Internal.short_name(enum)} #{member.inspect}")
        when Integer then Native.unsigned(member, Internal.short_name(enum), 32)
        else raise TypeError, "a #{Internal.short_name(enum)} is a Symbol or an Integer, not #{Native.describe(member)}"
        end
      end

      # Every symbol and its number, whether or not the driver knows it.
      def self.table(enum) = enum.instance_variable_get(:@members)

      def self.refuse(enum, problem)
        raise ArgumentError, "#{problem}; the valid ones are #{table(enum).keys.map(&:inspect).join(", ")}"
      end

      # @return [Array<Symbol>]
      def symbols = @members.keys

      # @param member [Symbol, Integer]
      # @return [Integer, Symbol, nil] a symbol's integer, an integer's symbol, or nil
      def [](member)
        case member
        when Symbol then @members[member] || @members[member.upcase]
        when Integer then @members.key(member)
        end
      end

      # @param flags [Array<Symbol, Integer, Array>]
      # @return [Integer] all of them ORed
      def value(*flags)
        flags = flags.flatten
        Enum.refuse(self, "no #{Internal.short_name(self)} given") if flags.empty?

        flags.map { |flag| Enum.code(self, flag) }.reduce(:|)
      end

      private

      def members(table)
        @members = table.freeze
        private_class_method :new, :allocate
      end

      # All symbols, less those from `first` on if the driver is older than `version`.
      def symbols_since(version, first)
        old = CU.available? && CU.driver_version < version
        @members.keys.take_while { |symbol| !old || symbol != first }
      end

      # For the many enums that count up without a gap.
      def numbered(first, names, others = {}) = members(names.each.with_index(first).to_h.merge(others))
    end
  end
end
