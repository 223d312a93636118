# frozen_string_literal: true

module RandomOperations
  # Ways for a capture to get one effect on an array. Each yields the array that the work is to go to.
  module GraphShapes
    ALL = %i[straight straight forked through_temporary in_loop in_nested_shapes].freeze

    private

    def capture_in_some_shape(array)
      CUGraph.capture { send(ALL.sample(random: @random), array) { |target| yield target } } # rubocop:disable Style/ExplicitBlockArgument
    end

    def straight(array) = yield array

    def forked(array)
      origin = CUStream.current
      CUStream.create(:NON_BLOCKING) do |side|
        side.wait(origin).with { yield array }
        origin.wait(side)
      end
    end

    def through_temporary(array)
      temporary = CUDeviceArray.new(:int, array.size)
      yield temporary
      array.write(temporary)
      temporary.free
    end

    def in_loop(array)
      flag = CUDeviceArray.fill(:int, 1, 1)
      CUGraph.while(flag) { flag.fill(0).then { yield array } }
      CUGraph.if(flag) { array.fill(0) }
      flag.free
    end

    def in_nested_shapes(array)
      forked(array) { in_loop(array) { through_temporary(array) { |target| forked(target) { yield target } } } }
    end
  end
end
