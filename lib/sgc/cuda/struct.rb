# frozen_string_literal: true

module SGC
  module CU
    # The parent of the types that {define} makes. Each is an element type and a Ruby Struct, laid out as in C.
    #
    # @example
    #   Particle = CUStruct.define(:Particle, position: [:float, 3], mass: :float, id: :int64)
    #   particles = CUDeviceArray.from(Particle, [{ position: [0, 1, 2], mass: 1.5, id: 7 }])
    #   particles[0].mass # => 1.5
    class CUStruct < Struct
      class << self
        private :new

        # @param name [Symbol, String] its name in CUDA C++
        # @param fields [Hash{Symbol => Symbol, Class, Array}] an element type, one of CUDA's vector types such as
        #   `:float4`, `:pointer`, or a pair of one of those and a count
        # @return [Class]
        def define(name, **fields)
          layout = Internal::StructLayout.new(name, fields)
          CUStruct.__send__(:new, *fields.keys, keyword_init: true).tap do |type|
            type.define_singleton_method(:layout) { layout }
            type.private_class_method(:layout)
            type.singleton_class.remove_method(:inspect)
            Internal::Native.define_struct(type, layout.size, layout.alignment, layout.fields.map(&:for_extension))
          end
        end

        # @return [Integer] in bytes, with any padding
        def size = layout.size

        # @param name [Symbol]
        # @return [Integer] in bytes
        def offset(name) = layout.field(name).offset

        # @param others [Array<Class>] more types to declare. A struct that several of them hold is declared once.
        # @return [String] its declaration, after the headers that it needs and those of the structs inside it
        def to_cuda(*others) = Internal::StructLayout.declarations([self, *others])

        # @return [String]
        def inspect = equal?(CUStruct) ? super : layout.name
        alias to_s inspect

        private

        def layout = raise(TypeError, "CUStruct itself has no fields; make a type with CUStruct.define")
      end
    end
  end
end
