# frozen_string_literal: true

module SGC
  module Internal
    module Blocks
      # Ruby's own methods, as a block has them. They never run: the compiler writes them out where they are called,
      # once for each kind of value that reaches them. So a test of a kind costs nothing.
      #
      # They stand on the compiler's operators and on these primitives:
      #
      # | Call | Gives |
      # |---|---|
      # | `__pure(type, name, *values)` | What that function of `device/*.cuh` gives |
      # | `__effect(type, name, *values)` | The same, for one that must be called, and that takes the element first |
      # | `__kind(value)` | A key of {KINDS}, or `:object` |
      # | `__same?(a, b)` | Whether the two are one constant |
      # | `__parts(value)`, `__size(value)` | The parts of a composite value, and their number |
      # | `__slice(array, first, last)`, `__exclusive?(range)`, `__complex(real, imaginary)` | |
      # | `__array(pointer, shape, strides, layout)`, `__struct(bytes, fields)` | |
      # | `__at(bytes, offset, type)`, `__field(bytes, offset)` | A pointer to that type, and one to a field's bytes |
      # | `__replaced(list)` | Refuses later uses of the program's variables that hold this array field |
      # | `__enumerator(receiver, name, *arguments)` | |
      # | `__known(integer, what)` | The Integer as a constant |
      # | `__element(pointer)`, `__local?(pointer)`, `__load(pointer, offset)`, `__store(pointer, offset, value)` | |
      # | `__storage(space, type, shape)` | A new array in shared or local memory |
      # | `__divisible([number])` | Lets an Integer divide it, though it is an Integer on some paths |
      # | `__checks?` | False under `check: false` |
      # | `__refuse(message, value, error)` | Refuses, with the value's kind for `%s`. A possible nil raises instead. |
      #
      # `raise` takes an Integer as a third argument, for `%<detail>d`.
      module Core
        %w[basics numbers integers floats complexes enumerables enumerators ranges tuples compounds arrays threads
           functions maths].each { require_relative "core/#{_1}" }

        KINDS = {
          integer: Integers, float: Floats, boolean: Booleans, nil: Nils, symbol: Symbols, complex: Complexes,
          tuple: Tuples, range: Ranges, array: Arrays, tensor: Tensors, thread: Threads, struct: Structs,
          enumerator: Enumerators
        }.freeze
      end
    end
  end
end
