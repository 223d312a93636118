# frozen_string_literal: true

module SGC
  module CU
    # Launches, fills and queued copies that are recorded once and replayed with one call.
    #
    # @example
    #   graph = CUGraph.capture { 100.times { step.call(state, threads: state.size) } }
    #   graph.launch
    class CUGraph
      include Internal::Handle
      extend Internal::NoConstructor

      made_by "CUGraph.capture"

      # @!method self.capture
      #   Records the block's work instead of running it. Scalar arguments are frozen in; memory is kept alive.
      #   Another stream forks from the capture by waiting for its stream, and must be waited for in turn. Arrays can be
      #   made and freed, and other graphs launched. Waits for the device and pageable copies raise.
      #   @yieldparam stream [CUStream] current for the block, and destroyed afterwards
      #   @return [CUGraph]
      #   @raise [CUStreamCaptureUnjoinedError] if the capture's stream has not waited for a fork
      # @!method self.while(flag)
      #   Inside a capture: records the block's work once, as a loop that the device repeats while the flag is set.
      #   @example
      #     CUGraph.capture { CUGraph.while(unfinished) { step.call(state, unfinished, threads: state.size) } }
      #   @param flag [CUDeviceArray] its first element is tested before each round, and is set unless it is zero
      #   @yieldparam stream [CUStream] current for the block, and destroyed afterwards
      #   @return [nil]
      #   @raise [CUNotSupportedError] if the driver is older than CUDA 12.4
      # @!method self.if(flag)
      #   Inside a capture: records work that the device runs once if the flag is set.
      #   @param (see while)
      #   @yieldparam stream [CUStream] current for the block, and destroyed afterwards
      #   @return [nil]
      #   @raise (see while)
      # @!method update
      #   Records again, and patches the graph in place if the steps are alike. If the block raises, the old work stays.
      #   @yieldparam stream [CUStream]
      #   @return [self]
      # @!method destroy
      #   @return [nil]
      # @!method destroyed?
      #   @return [Boolean]

      # Queues a replay. Inside a capture, it records a copy of the graph as it is now.
      #
      # @param stream [CUStream, nil]
      # @return [self]
      # @raise [CUInvalidValueError] if memory that it uses has been freed
      def launch(stream: nil) = native_launch(stream)

      # @return [String] its steps in Graphviz's language
      def to_dot
        steps = native_steps
        nodes = steps.each_with_index.map { |(label), index| %(  step#{index} [label="#{escape(label)}"];\n) }
        edges = steps.each_with_index.flat_map { |(_, after, within), index| edges_to(index, after, within) }
        "digraph {\n  node [shape=box];\n#{nodes.join}#{edges.join}}\n"
      end

      private

      # A dashed edge leads into a body or another graph.
      def edges_to(index, after, within)
        return ["  step#{within} -> step#{index} [style=dashed];\n"] if within && after.empty?

        after.map { |earlier| "  step#{earlier} -> step#{index};\n" }
      end

      def escape(label) = label.gsub(/["\\&\n]/, '"' => '\"', "\\" => "\\\\", "&" => "&amp;", "\n" => '\n')

      def details
        return "destroyed" if destroyed?

        count = native_steps.size
        "#{count} #{count == 1 ? "step" : "steps"}"
      end
    end
  end
end
